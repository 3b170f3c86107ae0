"""Networks as users hold them: alone or as a batch, remembering their state between calls."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from slimeneat.compute.lanes import WIDTH, block_count
from slimeneat.errors import InputError, require
from slimeneat.files import check_new_file, write_text
from slimeneat.networks.compiler import compile_genomes
from slimeneat.networks.files import document_from_genome, dump_document, genome_from_document, read_network_document
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.simd import step_rows

if TYPE_CHECKING:
    from slimeneat.networks.torch_networks import NetworkModule

_DOUBLE, _FLOAT = np.dtype(np.float64), np.dtype(np.float32)


class _Stateful:
    """Compiled networks, and their activations."""

    def __init__(self, inputs: int, *arrays: Any) -> None:
        """`arrays` are the fields of `Networks` after its count of inputs."""
        self._arrays = arrays
        self.inputs = inputs
        self.outputs = arrays[-1].shape[1]
        self._rows = 0

    def reset(self) -> None:
        """Set every node to 0. The next call may have any number of rows."""
        self._rows = 0

    def _step(self, tables: np.ndarray) -> np.ndarray:
        """Turn (networks or 1, rows, inputs) into (networks, rows, outputs)."""
        node_count, nodes, edges, slots = self._arrays
        count, rows = len(nodes), tables.shape[1]
        if not self._rows:  # aligning these would cost more than it saves
            self._activations = np.zeros((count, block_count(rows), self.inputs + nodes.shape[1], WIDTH), _FLOAT)
            self._rows = rows
        elif self._rows != rows:
            raise InputError(f"the network holds the state of {self._rows} rows, not {rows}; call reset() first")
        outputs = np.empty((count, rows, self.outputs), _FLOAT)
        if not step_rows(tables, self._activations, node_count, nodes, edges, slots, outputs):
            raise InputError("the inputs hold NaN or infinity")
        return outputs


class Network(_Stateful):
    """Member `index` of a batch, with a state of its own. `sections` is what its file holds beside the graph."""

    def __init__(self, batch: NetworkBatch, index: int, sections: dict[str, Any] | None = None) -> None:
        node_count, nodes, edges, outputs = batch._arrays
        own = slice(index, index + 1)
        super().__init__(batch.inputs, node_count[own], nodes[own], edges[own], outputs[own])
        self._genomes = batch.genomes
        self._index = index
        self._sections = sections or {}

    @property
    def genome(self) -> Genomes:
        return self._genomes.take([self._index])

    def __repr__(self) -> str:
        hidden, edges = self.genome.hidden_counts()[0], self.genome.edge_counts()[0]
        return f"<Network: {self.inputs} inputs, {hidden} hidden, {self.outputs} outputs, {edges} edges>"

    def activate(self, inputs: ArrayLike) -> np.ndarray:
        """Take one step. `inputs` is one row, or (rows, inputs) of independent rows, and the outputs match."""
        given = np.ascontiguousarray(inputs, _DOUBLE)
        if given.ndim > 2 or given.shape[-1] != self.inputs or not given.size:
            raise InputError(f"expected shape ({self.inputs},) or (rows, {self.inputs}), but got {given.shape}")
        return self._step(given[None])[0] if given.ndim == 2 else self._step(given[None, None])[0, 0]

    def document(self) -> dict[str, Any]:
        """Return what its file would hold."""
        return document_from_genome(self.genome) | self._sections

    def save(self, file: str | PathLike[str]) -> None:
        """Write the network to `file`, which must not exist yet."""
        check_new_file(Path(file))
        write_text(Path(file), dump_document(self.document()))

    def to_torch(self) -> NetworkModule:
        """Return a trainable `torch.nn.Module` that computes the same."""
        require("torch", "torch")
        from slimeneat.networks.torch_networks import NetworkModule

        return NetworkModule(self.genome)


class NetworkBatch(_Stateful):
    """A sequence of networks that can also be stepped all at once."""

    def __init__(self, genomes: Genomes) -> None:
        self.genomes = genomes
        super().__init__(*compile_genomes(genomes))

    def __len__(self) -> int:
        return len(self.genomes)

    def __getitem__(self, index: int) -> Network:
        return Network(self, range(len(self))[operator.index(index)])

    def __iter__(self) -> Iterator[Network]:
        return (Network(self, index) for index in range(len(self)))

    def activate(self, inputs: ArrayLike) -> np.ndarray:
        """Step every network. Gives (networks, rows, outputs).

        `inputs` is (rows, inputs), which all the networks see, or (networks, rows, inputs).
        """
        given = np.ascontiguousarray(inputs, _DOUBLE)
        fits = given.ndim >= 2 and given.shape[:-2] in ((), (len(self),)) and given.shape[-1] == self.inputs
        if not (fits and given.size):
            shapes = f"(rows, {self.inputs}) or ({len(self)}, rows, {self.inputs})"
            raise InputError(f"expected shape {shapes}, but got {given.shape}")
        return self._step(given if given.ndim == 3 else given[None])


def load_network(file: str | PathLike[str]) -> Network:
    """Read a network from `file`: a network file, a layered file, a neat-python export or a run folder."""
    document = read_network_document(Path(file))
    kept = ("player",) if "layers" in document else ("player", "model", "env", "about")
    sections = {name: document[name] for name in kept if name in document}
    return Network(NetworkBatch(genome_from_document(document, file)), 0, sections)
