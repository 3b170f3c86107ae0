"""The ridge readout: evolution shapes the hidden graph, and one batched solve fits every genome's outputs."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from slimeneat.compute.device import CPU, Backend
from slimeneat.compute.threads import run_in_chunks
from slimeneat.networks.activations import IDENTITY, LIMIT
from slimeneat.networks.compiler import Networks, compile_genomes, gene_rows
from slimeneat.networks.genomes import (
    Genomes,
    edge_genes,
    edge_innovation,
    is_delayed,
    node_genes,
    node_innovation,
    source_of,
    target_of,
)
from slimeneat.training.supervised.responses import responses
from slimeneat.training.supervised.rows import Rows

_FLOATS_AT_ONCE = {"numba": 2**18, "torch": 2**25}  # a core's cache; a share of a GPU


def solve(features: Any, targets: Any, penalty: float) -> tuple[Any, Any]:
    """Ridge regression of (outputs, rows) targets on each of a batch of (features, rows), as arrays or as tensors.

    Returns weights of shape (batch, outputs, features) and intercepts of shape (batch, outputs, 1). A weight's penalty
    grows with its feature's variance, which keeps the system well conditioned even for huge, identical features.
    """
    library = sys.modules[type(features).__module__]  # numpy or torch, which agree on all that follows
    count, centre, level = features.shape[-1], features.mean(-1)[..., None], targets.mean(-1)[..., None]
    centred = features - centre
    ridge = penalty * library.eye(features.shape[-2], dtype=features.dtype, device=features.device)
    gram = centred @ centred.mT / count
    weights = library.linalg.solve(gram + ridge * (1 + gram), centred @ (targets - level).mT / count).mT
    return weights, level - weights @ centre


@dataclass(frozen=True)
class Ridge:
    """Its genomes have no outputs. The readout sees the inputs and every node."""

    rows: Rows
    settle: int
    penalty: float
    backend: Backend = CPU
    all_rows: Rows | None = None  # when the search uses only some, a whole network's readout is fitted to these

    def fit(self, genomes: Genomes) -> tuple[Genomes, np.ndarray]:
        networks, predictions = _exposed(genomes), np.empty((len(genomes), *self.rows.targets.shape))

        def work(start: int, stop: int) -> None:
            predictions[start:stop] = self._solved(networks.take(np.arange(start, stop)), self.rows)[2]

        largest = _FLOATS_AT_ONCE[self.backend.name] // (networks.outputs.shape[1] * self.rows.targets.shape[1])
        if self.backend.name == "torch":  # which has threads of its own
            from slimeneat.compute.torch_runner import thread_limit

            with thread_limit(self.backend.threads):
                for start in range(0, len(genomes), max(largest, 1)):
                    work(start, min(start + max(largest, 1), len(genomes)))
        elif largest >= len(genomes):
            work(0, len(genomes))
        else:
            run_in_chunks(work, len(genomes), largest, self.backend.threads)
        return genomes, predictions

    def network(self, genome: Genomes) -> Genomes:
        """The genome with its readout as ordinary output nodes. Its own nodes move up to make room for their ids."""
        (weights,), (intercepts,), _ = self._solved(_exposed(genome), self.all_rows or self.rows)
        inputs, count, genes = genome.inputs, len(weights), genome.copy().genes

        def moved(ids: np.ndarray) -> np.ndarray:
            return ids + count * (ids >= inputs)

        old = genome.genes["innovation"]
        edges = edge_innovation(moved(source_of(old)), moved(target_of(old)), is_delayed(old))
        genes["innovation"] = np.where(genome.node_mask, node_innovation(moved(target_of(old))), edges)
        node_rows, outputs = gene_rows(genome)[0][0], inputs + np.arange(count)
        sources = np.concatenate((np.arange(inputs), target_of(genes["innovation"][node_rows[node_rows >= 0]])))
        nodes = node_genes(outputs, genes["depth"].max() + 1, intercepts[:, 0].clip(-LIMIT, LIMIT), IDENTITY)
        readout = edge_genes(sources, outputs[:, None], weights.clip(-LIMIT, LIMIT))
        return Genomes.single(inputs, count, genes, nodes, readout)

    def _solved(self, networks: Networks, rows: Rows) -> tuple[np.ndarray, ...]:
        """Weights, intercepts and predictions."""
        features, targets = responses(networks, rows, self.settle, self.backend), rows.targets
        on_torch = self.backend.name == "torch"
        weights, intercepts = solve(features, features.new_tensor(targets) if on_torch else targets, self.penalty)
        results = weights, intercepts, weights @ features + intercepts
        return tuple(part.numpy(force=True) for part in results) if on_torch else results


def _exposed(genomes: Genomes) -> Networks:
    """The networks with every input and node as an output."""
    counts = genomes.inputs + genomes.count(genomes.node_mask)[:, None]
    slots = np.arange(counts.max(), dtype=np.int32)
    return compile_genomes(genomes)._replace(outputs=np.where(slots < counts, slots, -1))
