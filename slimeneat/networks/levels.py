"""Compiled networks regrouped into levels, whose nodes can all be updated at once."""

from typing import NamedTuple

import numpy as np

from slimeneat.compute.jit import kernel
from slimeneat.networks.compiler import Networks

_LEAST_WIDTH = 2  # torch.compile would treat a size of 1 as a new case
_BUCKET_RATIO, _BUCKET_SLACK = 2, 16


class Levels(NamedTuple):
    """A new numbering of slots in which level `k` of every network is `bounds[k]:bounds[k + 1]`."""

    bounds: np.ndarray
    slot: np.ndarray  # (networks, old slots): the new slot
    edge_target: np.ndarray  # (networks, edges): the old slot that each edge leads to, or −1 for padding


def arrange(networks: Networks) -> Levels:
    level, place = np.zeros((2, networks.size, networks.slots), np.int64)
    widths = np.zeros((networks.size, networks.nodes.shape[1] + 1), np.int64)
    edge_target = np.full(networks.edges.shape, -1, np.int64)
    _assign(*networks[:4], level, place, widths, edge_target)
    widest = widths.max(axis=0)[1 : level.max() + 1].clip(min=_LEAST_WIDTH)
    starts = np.concatenate(([0, networks.inputs], networks.inputs + widest.cumsum()))
    place[:, : networks.inputs] = np.arange(networks.inputs)
    return Levels(starts[1:], starts[level] + place, edge_target)


def buckets(networks: Networks) -> list[np.ndarray]:
    """Groups of networks of like size, so that one large network does not pad all the others."""
    order = np.argsort(networks.node_count, kind="stable")
    sizes, groups = networks.node_count[order], []
    while len(order):
        count = np.searchsorted(sizes, _BUCKET_RATIO * sizes[0] + _BUCKET_SLACK, side="right")
        groups.append(order[:count])
        order, sizes = order[count:], sizes[count:]
    return groups


@kernel
def _assign(
    inputs: int,
    node_count: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    level: np.ndarray,
    place: np.ndarray,
    widths: np.ndarray,
    edge_target: np.ndarray,
) -> None:
    """A node comes after those whose new value it reads, and no later than those whose old value it reads."""
    for i in range(len(nodes)):
        start = 0
        for position in range(node_count[i]):
            slot, stop = inputs + position, int(nodes[i, position].stop)
            own = max(level[i, slot], 1)
            for edge in range(start, stop):
                if edges[i, edge].source < slot:
                    own = max(own, level[i, edges[i, edge].source] + 1)
            for edge in range(start, stop):
                edge_target[i, edge] = slot
                if edges[i, edge].source > slot:
                    level[i, edges[i, edge].source] = max(level[i, edges[i, edge].source], own)
            level[i, slot], place[i, slot] = own, widths[i, own]
            widths[i, own] += 1
            start = stop
