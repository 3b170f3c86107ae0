"""Compiled networks in batched torch: one matrix product per level, for every network and row at once.

Values have shape (slots, networks, rows), which keeps each level's slots contiguous.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from slimeneat.networks.activations import activate, leak_into
from slimeneat.networks.compiler import Networks
from slimeneat.networks.levels import arrange


class Level(NamedTuple):
    reads: slice
    writes: slice
    matrix: Tensor  # (networks, written slots, read slots)
    bias: Tensor  # (written slots, networks, 1), like the next two
    activation: Tensor
    leak: Tensor

    def sums(self, values: Tensor) -> Tensor:
        """Has shape (networks, written slots, rows)."""
        return torch.bmm(self.matrix, values[self.reads].transpose(0, 1))


def fire(
    sums: Tensor, previous: Tensor, bias: Tensor, activation: Tensor, leak: Tensor | None, kinds: tuple[int, ...]
) -> Tensor:
    """The new values of one level, whose activations are all among `kinds`."""
    total = sums.transpose(0, 1) + bias
    fresh = activate(kinds[0], total)
    for kind in kinds[1:]:
        fresh = torch.where(activation == kind, activate(kind, total), fresh)
    return fresh if leak is None else leak_into(previous, fresh, leak)


class TorchNetworks:
    """Differentiable in `weight` and `bias`, which are laid out like the compiler's edges and nodes."""

    def __init__(self, networks: Networks, device: torch.device | str = "cpu") -> None:
        def tensor(array: np.ndarray) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(array)).to(device)

        bounds, slot, edge_target = arrange(networks)
        self.inputs, self.size, self.slots = networks.inputs, networks.size, int(bounds[-1])
        self.weight, self.bias = tensor(networks.edges["weight"].copy()), tensor(networks.nodes["bias"].copy())
        self.output_slots = tensor(np.take_along_axis(slot, networks.outputs, axis=1).T[..., None])

        owner, edge = np.nonzero(edge_target >= 0)
        target, source = slot[owner, edge_target[owner, edge]], slot[owner, networks.edges["source"][owner, edge]]
        self._edges, self._cells = (tensor(owner), tensor(edge)), (tensor(owner), tensor(target), tensor(source))
        self._ranges = _read_and_written(bounds, target, source)

        owner, node = np.nonzero(np.arange(networks.nodes.shape[1]) < networks.node_count[:, None])
        genes = networks.nodes[owner, node]
        self._nodes, self._places = (
            (tensor(owner), tensor(node)),
            (tensor(slot[owner, self.inputs + node]), tensor(owner)),
        )
        self._activation, self._leak = (self._by_slot(tensor(genes[field].copy())) for field in ("activation", "leak"))
        self.kinds, self._leaks = tuple(np.unique(genes["activation"]).tolist()), bool(genes["leak"].any())

    def zeros(self, rows: int) -> Tensor:
        """The values before the first step."""
        return self.weight.new_zeros((self.slots, self.size, rows))

    def levels(self) -> list[Level]:
        """The levels under the present weights and biases."""
        dense = self.weight.new_zeros((self.size, self.slots, self.slots))
        dense = dense.index_put(self._cells, self.weight[self._edges])
        per_node = self._by_slot(self.bias[self._nodes]), self._activation, self._leak
        return [
            Level(reads, writes, dense[:, writes, reads].contiguous(), *(part[writes].clone() for part in per_node))
            for reads, writes in self._ranges
        ]

    def step(self, values: Tensor, inputs: Tensor, levels: list[Level] | None = None) -> Tensor:
        """`inputs` has shape (inputs, networks, rows). Pass `levels` to share them between steps."""
        values = torch.cat((inputs, values[self.inputs :]))
        for level in levels or self.levels():
            leak = level.leak if self._leaks else None
            fresh = fire(level.sums(values), values[level.writes], level.bias, level.activation, leak, self.kinds)
            values = torch.cat((values[: level.writes.start], fresh, values[level.writes.stop :]))
        return values

    def respond(self, inputs: Tensor, settle: int) -> Tensor:
        """From rest, hold each of (moments, rows, inputs) for `settle` steps. Gives (networks, outputs, all rows)."""
        values, levels, recorded = self.zeros(inputs.shape[1]), self.levels(), []
        for moment in inputs:
            for _ in range(settle):
                values = self.step(values, moment.T[:, None].expand(-1, self.size, -1), levels)
            recorded.append(self.outputs(values))
        return torch.cat(recorded, dim=2).transpose(0, 1)

    def outputs(self, values: Tensor) -> Tensor:
        """Has shape (outputs, networks, rows)."""
        return values.take_along_dim(self.output_slots, dim=0)

    def _by_slot(self, per_node: Tensor) -> Tensor:
        return per_node.new_zeros((self.slots, self.size)).index_put(self._places, per_node)[..., None]


def _read_and_written(bounds: np.ndarray, target: np.ndarray, source: np.ndarray) -> list[tuple[slice, slice]]:
    """For each level, the span of slots that any of its edges reads, and its own."""
    level = np.searchsorted(bounds, target, side="right") - 1
    low, high = bounds[:-1] - 1, np.zeros(len(bounds) - 1, np.int64)
    np.minimum.at(low, level, source)
    np.maximum.at(high, level, source)
    spans = zip(
        low.tolist(), (np.maximum(low, high) + 1).tolist(), bounds[:-1].tolist(), bounds[1:].tolist(), strict=True
    )
    return [(slice(first, last), slice(start, stop)) for first, last, start, stop in spans]
