"""The ridge readout: evolution shapes the hidden graph, and one batched solve fits every genome's outputs."""

from typing import Any

import numpy as np

from slimeneat.backends.base import Backend
from slimeneat.compute.ops import array_library
from slimeneat.evolution.generation import Generation
from slimeneat.evolution.learners import Learner
from slimeneat.evolution.learners.readout import Readout
from slimeneat.networks.activations import IDENTITY, LIMIT
from slimeneat.networks.compiler import Networks, compile_genomes, gene_rows
from slimeneat.networks.genomes import (
    GENE,
    Genomes,
    edge_genes,
    edge_innovation,
    is_delayed,
    node_genes,
    node_innovation,
    source_of,
    target_of,
)
from slimeneat.networks.rows import Rows


def solve(features: Any, targets: Any, penalty: float) -> tuple[Any, Any]:
    """Regress (outputs, rows) targets on each of a batch of (features, rows), which is an array or a tensor.

    Returns weights of shape (batch, outputs, features) and intercepts of shape (batch, outputs, 1). A weight's penalty
    grows with its feature's variance, which keeps the system well conditioned even for huge, identical features.
    """
    library = array_library(features)  # numpy and torch agree on all that follows
    count = features.shape[-1]
    targets = library.asarray(targets, device=features.device)
    centre, level = features.mean(-1)[..., None], targets.mean(-1)[..., None]
    centred = features - centre
    ridge = penalty * library.eye(features.shape[-2], dtype=features.dtype, device=features.device)
    gram = centred @ centred.mT / count
    weights = library.linalg.solve(gram + ridge * (1 + gram), centred @ (targets - level).mT / count).mT
    return weights, level - weights @ centre


class Ridge(Learner):
    """Its genomes have no outputs. The readout sees the inputs and every node after `settle` steps."""

    def __init__(self, rows: Rows, settle: int, penalty: float, backend: Backend) -> None:
        self._rows = rows
        self._settle = settle
        self._penalty = penalty
        self._backend = backend

    def ask(self, generation: Generation) -> np.ndarray:
        return self.predictions(super().ask(generation))

    def predictions(self, genomes: Genomes) -> np.ndarray:
        """Return each genome's predictions with its readout fitted, as (genomes, outputs, rows)."""
        networks = exposed(genomes)
        predictions = np.empty((networks.size, *self._rows.targets.shape))

        def work(start: int, stop: int) -> None:
            *_, predictions[start:stop] = self._solved(networks.take(np.arange(start, stop)))

        self._backend.run_in_chunks(work, networks.size, networks.outputs.shape[1] * self._rows.targets.shape[1])
        return predictions

    def with_readout(self, genome: Genomes) -> Genomes:
        (weights,), (intercepts,), _ = self._solved(exposed(genome))
        return with_readout(genome, Readout(weights, intercepts))

    def _solved(self, networks: Networks) -> tuple[np.ndarray, ...]:
        """Return weights, intercepts and predictions."""
        features = self._backend.evaluate(networks, self._rows, self._settle)
        weights, intercepts = solve(features, self._rows.targets, self._penalty)
        return tuple(map(self._backend.to_numpy, (weights, intercepts, weights @ features + intercepts)))


def exposed(genomes: Genomes, with_inputs: bool = True) -> Networks:
    """Compile the networks with every node as an output, after any inputs."""
    counts = genomes.inputs + genomes.count(genomes.node_mask)[:, None]
    slots = np.arange(0 if with_inputs else genomes.inputs, counts.max(), dtype=np.int32)
    return compile_genomes(genomes)._replace(outputs=np.where(slots < counts, slots, -1))


def with_readout(genome: Genomes | None, readout: Readout) -> Genomes:
    """Add a readout of `exposed(genome)` as ordinary output nodes. With no genome, it reads only the inputs."""
    count, features = readout.weights.shape
    inputs = genome.inputs if genome else features
    genes, node_ids = _with_room(genome, count) if genome else (np.empty(0, GENE), np.empty(0, np.int64))
    outputs = inputs + np.arange(count)
    biases = readout.intercepts[:, 0].clip(-LIMIT, LIMIT)
    nodes = node_genes(outputs, genes["depth"].max(initial=0) + 1, biases, IDENTITY)
    sources = np.concatenate((np.arange(inputs), node_ids))
    edges = edge_genes(sources, outputs[:, None], readout.weights.clip(-LIMIT, LIMIT))
    return Genomes.single(inputs, count, genes, nodes, edges)


def _with_room(genome: Genomes, outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """Move the nodes' ids up, past those of new outputs. Returns the genes, and those ids in compiled order."""

    def moved(ids: np.ndarray) -> np.ndarray:
        return ids + outputs * (ids >= genome.inputs)

    genes, old = genome.copy().genes, genome.genes["innovation"]
    edges = edge_innovation(moved(source_of(old)), moved(target_of(old)), is_delayed(old))
    genes["innovation"] = np.where(genome.node_mask, node_innovation(moved(target_of(old))), edges)
    (node_rows,), _ = gene_rows(genome)
    return genes, target_of(genes["innovation"][node_rows[node_rows >= 0]])
