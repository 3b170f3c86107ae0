"""Adam on the weights of a whole population, for learners that have a gradient from the CPU kernels."""

import numpy as np

from slimeneat.networks.compiler import gene_rows, with_compiled_weights
from slimeneat.networks.genomes import Genomes

_MEAN_RATE, _SQUARE_RATE, _EPSILON = 0.1, 0.005, 1e-6


class Adam:
    """`weights` and gradients have a row per genome: its compiled nodes' biases, then its compiled edges' weights.

    When `pooled`, a gene moves by the sum of what all its carriers found.
    """

    def __init__(self, genomes: Genomes, pooled: bool = True) -> None:
        self._genomes = genomes
        rows = np.hstack(gene_rows(genomes))
        pool = np.unique(genomes.genes["innovation"], return_inverse=True)[1][rows] if pooled else rows
        self._pool = np.where(rows < 0, pool.max() + 1, pool)  # padding has a pool of its own
        self._mean, self._square = np.zeros((2, self._pool.max() + 1), np.float32)
        self._steps = 0
        self.weights = genomes.genes["weight"][rows]

    def ascend(self, gradient: np.ndarray, rate: float) -> None:
        pooled = np.bincount(self._pool.ravel(), gradient.ravel(), len(self._mean)).astype(np.float32)
        self._steps += 1
        # The mean is left biased toward 0, which warms a fresh optimiser up.
        self._mean += _MEAN_RATE * (pooled - self._mean)
        self._square += _SQUARE_RATE * (pooled * pooled - self._square)
        size = rate * (1 - (1 - _SQUARE_RATE) ** self._steps) ** 0.5
        self.weights += (size * self._mean / (np.sqrt(self._square) + _EPSILON)).take(self._pool)

    def write_to(self, nodes: np.ndarray, edges: np.ndarray) -> None:
        """Bring the genomes' compiled arrays up to date."""
        nodes["bias"], edges["weight"] = self.weights[:, : nodes.shape[1]], self.weights[:, nodes.shape[1] :]

    def genomes(self) -> Genomes:
        return with_compiled_weights(self._genomes, self.weights)
