"""A ridge readout that judges each genome by how well it predicts each row from all the others."""

from typing import Any

import numpy as np

from slimeneat.backends.base import Backend
from slimeneat.compute.ops import array_library
from slimeneat.evolution.generation import Generation
from slimeneat.evolution.learners import Learner
from slimeneat.evolution.learners.readout import Batch, Components, Readout
from slimeneat.evolution.learners.ridge import exposed
from slimeneat.networks.compiler import Networks
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.rows import Rows

UNIT_PENALTY = 0.1


class LeaveOneOutRidge(Learner):
    """Its genomes have no outputs, and its candidates are their leave-one-out errors.

    The readout sees the inputs and every node. All genomes share the inputs, so their part is solved once, and each
    genome solves only for what its nodes add. That is exact, and its cost grows with the inputs, not their square.
    """

    def __init__(self, rows: Rows, settle: int, backend: Backend) -> None:
        self._rows = rows
        self._settle = settle
        self._backend = backend
        self._inputs = Components([Batch(rows.inputs[0].T, rows.targets)])
        self.input_penalty = self._inputs.ridge_penalty()
        self._shrinkage = (self._inputs.squares + self.input_penalty) ** -0.5
        # The ridge on the inputs alone predicts `targets @ basis.T @ basis`.
        shrunk = self._inputs.scores(rows.inputs[0].T) * self._shrinkage[:, None]
        self._basis = np.vstack((shrunk, np.full(len(rows), len(rows) ** -0.5)))
        self._residuals = rows.targets - rows.targets @ self._basis.T @ self._basis
        self._leverage = np.square(self._basis).sum(axis=0)

    def ask(self, generation: Generation) -> np.ndarray:
        networks = exposed(super().ask(generation), with_inputs=False)
        errors = np.empty(networks.size)

        def work(start: int, stop: int) -> None:
            _, misses = self._solved(networks.take(np.arange(start, stop)))
            errors[start:stop] = self._rows.bounded_error(self._rows.targets - misses)

        floats = (networks.outputs.shape[1] + len(self._residuals)) * len(self._rows)
        self._backend.run_in_chunks(work, networks.size, floats)
        return errors

    def readout(self, genome: Genomes) -> Readout:
        """Return one genome's readout of its inputs and then its nodes."""
        networks = exposed(genome, with_inputs=False)
        (weights,), _ = self._solved(networks)
        rest = self._rows.targets - weights @ self._rows.outputs(networks, self._settle)[0]
        of_inputs = self._inputs.readout(rest @ self._basis[:-1].T * self._shrinkage, rest.mean(axis=1, keepdims=True))
        return Readout(np.hstack((of_inputs.weights, weights)), of_inputs.intercepts)

    def _solved(self, networks: Networks) -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes' weights, and each row's residual under the readout that the other rows give."""
        nodes = self._backend.evaluate(networks, self._rows, self._settle)
        library = array_library(nodes)  # numpy and torch agree on all that follows

        def shared(array: np.ndarray) -> Any:
            return library.asarray(array, device=nodes.device)

        basis, residuals = shared(self._basis), shared(self._residuals)
        flat = nodes.reshape(-1, nodes.shape[-1])  # one large product is quicker than one for each genome
        novel = nodes - (flat @ basis.mT @ basis).reshape(nodes.shape)  # what the inputs do not already give
        inverse = library.linalg.inv(novel @ nodes.mT + shared(UNIT_PENALTY * np.eye(nodes.shape[1])))
        weights = residuals @ nodes.mT @ inverse
        leverage = shared(self._leverage) + (inverse @ novel * novel).sum(-2)
        misses = (residuals - weights @ novel) / (1 - leverage)[:, None]
        return self._backend.to_numpy(weights), self._backend.to_numpy(misses)
