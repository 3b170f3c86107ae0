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
from slimeneat.networks.numba_step import step_rows

if TYPE_CHECKING:
    from slimeneat.networks.torch_module import NetworkModule

Program = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # `Networks` without its count of inputs
_DOUBLE, _FLOAT = np.dtype(np.float64), np.dtype(np.float32)


class _Stepper:
    """Some members of a compiled population, and their state."""

    def __init__(self, inputs: int, program: Program) -> None:
        self.inputs, self.outputs = inputs, program[3].shape[1]
        self._program, self._rows = program, 0

    def reset(self) -> None:
        """Set every node to 0. The next call may have any number of rows."""
        self._rows = 0

    def _step(self, tables: np.ndarray) -> np.ndarray:
        """From (networks or 1, rows, inputs) to (networks, rows, outputs)."""
        (count, nodes), rows = self._program[1].shape, tables.shape[1]
        if not self._rows:
            shape = count, block_count(rows), self.inputs + nodes, WIDTH
            self._rows, self._values = rows, np.zeros(shape, _FLOAT)  # aligning it would cost more than it saves
        elif self._rows != rows:
            raise InputError(f"the network holds the state of {self._rows} rows, not {rows}; call reset() first")
        outputs = np.empty((count, rows, self.outputs), _FLOAT)
        if not step_rows(tables, self._values, *self._program, outputs):
            raise InputError("the inputs hold NaN or infinity")
        return outputs


class Network(_Stepper):
    """Member `index` of a batch, with a state of its own."""

    def __init__(self, batch: NetworkBatch, index: int) -> None:
        (node_count, nodes, edges, outputs), own = batch._program, slice(index, index + 1)
        super().__init__(batch.inputs, (node_count[own], nodes[own], edges[own], outputs[own]))
        self._genomes, self._index = batch.genomes, index
        self._sections: dict[str, Any] = {}  # those of the file that it came from

    @property
    def genome(self) -> Genomes:
        return self._genomes.take([self._index])

    def __repr__(self) -> str:
        hidden, edges = self.genome.hidden_counts()[0], self.genome.edge_counts()[0]
        return f"<Network: {self.inputs} inputs, {hidden} hidden, {self.outputs} outputs, {edges} edges>"

    def activate(self, inputs: ArrayLike) -> np.ndarray:
        """Take one step, for one row or a batch of independent rows."""
        given = np.ascontiguousarray(inputs, _DOUBLE)
        if given.ndim > 2 or given.shape[-1] != self.inputs or not given.size:
            raise InputError(f"expected shape ({self.inputs},) or (rows, {self.inputs}), but got {given.shape}")
        return self._step(given[None])[0] if given.ndim == 2 else self._step(given[None, None])[0, 0]

    def save(self, file: str | PathLike[str]) -> None:
        """Write a new network file."""
        check_new_file(Path(file))
        write_text(Path(file), dump_document(document_from_genome(self.genome) | self._sections))

    def to_torch(self) -> NetworkModule:
        """A trainable `torch.nn.Module` that computes the same."""
        require("torch", "torch")
        from slimeneat.networks.torch_module import NetworkModule

        return NetworkModule(self.genome)


class NetworkBatch(_Stepper):
    """A sequence of networks that can also be stepped all at once."""

    def __init__(self, genomes: Genomes) -> None:
        super().__init__(genomes.inputs, compile_genomes(genomes)[1:])
        self.genomes = genomes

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
        if (
            given.shape[:-2] not in ((), (len(self),))
            or given.shape[-1] != self.inputs
            or given.ndim < 2
            or not given.size
        ):
            shapes = f"(rows, {self.inputs}) or ({len(self)}, rows, {self.inputs})"
            raise InputError(f"expected shape {shapes}, but got {given.shape}")
        return self._step(given if given.ndim == 3 else given[None])


def load_network(file: str | PathLike[str]) -> Network:
    """Read a network file, a layered file, a neat-python export or a run's champion."""
    document = read_network_document(Path(file))
    network = NetworkBatch(genome_from_document(document, file))[0]
    kept = ("player",) if "layers" in document else ("player", "model", "env", "about")
    network._sections = {name: document[name] for name in kept if name in document}
    return network
