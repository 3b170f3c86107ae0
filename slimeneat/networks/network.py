"""One network that remembers its state between calls."""

from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from slimeneat.compute.lanes import block_count, from_blocks, to_blocks, zeroed_rows
from slimeneat.errors import InputError
from slimeneat.networks.activations import LIMIT
from slimeneat.networks.compiler import Networks, compile_genomes
from slimeneat.networks.files import genome_from_document, read_network_document
from slimeneat.networks.numba_step import step_blocks


class Network:
    """Member `index` of a compiled population."""

    def __init__(self, networks: Networks, index: int = 0) -> None:
        self.inputs, self.outputs = networks.inputs, networks.outputs.shape[1]
        self._program = (networks.inputs, int(networks.node_count[index]), networks.nodes[index], networks.edges[index])
        self._output_slots, self._slots = networks.outputs[index], networks.slots
        self.reset()

    def reset(self) -> None:
        """Set every node to 0. The next call may have any number of rows."""
        self._rows: int | None = None

    def activate(self, inputs: ArrayLike) -> np.ndarray:
        """Take one step, for one row or a batch of independent rows."""
        given = np.asarray(inputs, np.float64)
        if given.ndim not in (1, 2) or given.shape[-1] != self.inputs or not given.size:
            raise InputError(f"expected shape ({self.inputs},) or (rows, {self.inputs}), but got {given.shape}")
        if not np.isfinite(given).all():
            raise InputError("the inputs hold NaN or infinity")
        rows = given.reshape(-1, self.inputs)
        if self._rows is None:
            self._rows, self._values = len(rows), zeroed_rows(block_count(len(rows)), self._slots)
        elif self._rows != len(rows):
            raise InputError(f"the network holds the state of {self._rows} rows, not {len(rows)}; call reset() first")
        self._values[:, : self.inputs] = to_blocks(rows.clip(-LIMIT, LIMIT))
        step_blocks(self._values, *self._program)
        return from_blocks(self._values[:, self._output_slots], len(rows)).reshape(*given.shape[:-1], self.outputs)


def load_network(file: str | PathLike[str]) -> Network:
    """Read a network file or a layered file."""
    return Network(compile_genomes(genome_from_document(read_network_document(Path(file)), file)))
