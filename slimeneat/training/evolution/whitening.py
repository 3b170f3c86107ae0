"""Probes that allow for correlated inputs, which makes the weight step closer to a natural gradient.

Plain noise on a node's weights mostly moves its sum along the few directions in which the inputs vary together. Noise
whose covariance is the inverse of the inputs' second moments tries every direction about equally.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slimeneat.networks.genomes import Genomes, source_of

_RIDGE = 0.25  # a direction in which the inputs never vary gets twice the plain noise, and no more
_MOST_ROOTS = 4096


@dataclass(frozen=True)
class Whitener:
    moments: np.ndarray  # the mean of x·xᵀ, where x is a 1 for the bias and then the inputs

    @staticmethod
    def of(inputs: np.ndarray) -> "Whitener":
        """From a sample of shape (rows, inputs)."""
        sample = np.column_stack((np.ones(len(inputs)), inputs))
        return Whitener(np.einsum("ri,rj->ij", sample, sample) / len(sample))

    def whiten(self, genomes: Genomes, directions: np.ndarray) -> None:
        """Mix, in place, the columns of each node's bias and edges from inputs. Edges between nodes are left alone."""
        source = source_of(genomes.genes["innovation"])
        starts = np.flatnonzero(genomes.node_mask)
        # A node's genes are in order of source: its own gene, which has source −1, and then its edges from inputs.
        stops = starts + np.add.reduceat(source < genomes.inputs, starts, dtype=np.int64)
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            directions[:, start:stop] = directions[:, start:stop] @ self._inverse_root(source[start:stop])

    def _inverse_root(self, sources: np.ndarray) -> np.ndarray:
        key = sources.tobytes()
        if key not in self._known_roots:
            if len(self._known_roots) >= _MOST_ROOTS:  # most belong to nodes that have died out
                self._known_roots.clear()
            values, vectors = np.linalg.eigh(self.moments[np.ix_(sources + 1, sources + 1)])
            self._known_roots[key] = ((vectors / np.sqrt(values + _RIDGE)) @ vectors.T).astype(np.float32)
        return self._known_roots[key]

    @cached_property
    def _known_roots(self) -> dict[bytes, np.ndarray]:
        return {}
