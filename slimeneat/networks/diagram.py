"""Where to draw a network's nodes and edges, for the viewer and the report alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slimeneat.networks.compiler import compile_genomes, gene_rows
from slimeneat.networks.genomes import Genomes, is_delayed, source_of, target_of


class Diagram(NamedTuple):
    """Node `i` is compiled slot `i`: the inputs, then every node that can reach an output."""

    inputs: int
    outputs: np.ndarray
    labels: list[str]
    position: np.ndarray  # (nodes, 2), within the unit square; inputs on the left, outputs on the right
    source: np.ndarray  # per edge, weakest first, like the next three
    target: np.ndarray
    weight: np.ndarray
    delayed: np.ndarray


def diagram(genome: Genomes, input_names: Sequence[str], output_names: Sequence[str]) -> Diagram:
    (node_rows,), (edge_rows,) = gene_rows(genome)
    ids = [*range(genome.inputs), *target_of(genome.genes["innovation"][node_rows[node_rows >= 0]]).tolist()]
    edges = genome.genes[edge_rows[edge_rows >= 0]]
    edges = edges[np.abs(edges["weight"]).argsort()]
    slot = {node: index for index, node in enumerate(ids)}
    source = np.array([slot[node] for node in source_of(edges["innovation"]).tolist()], int)
    target = np.array([slot[node] for node in target_of(edges["innovation"]).tolist()], int)
    delayed = is_delayed(edges["innovation"])
    (outputs,) = compile_genomes(genome).outputs
    output_names = output_names if any(output_names) else [f"output {index}" for index in range(genome.outputs)]
    names = [*(input_names or map(str, range(genome.inputs))), *output_names]
    labels = [names[node] if node < len(names) else str(node) for node in ids]

    column = (np.arange(len(ids)) >= genome.inputs).astype(int)
    incoming = _groups(target, len(ids))
    for node in range(genome.inputs, len(ids)):  # slots are in evaluation order
        column[node] += column[source[incoming[node][~delayed[incoming[node]]]]].max(initial=0)
    column[outputs] = np.delete(column, outputs).max() + 1
    column = np.unique(column, return_inverse=True)[1]
    position = np.c_[column / column.max(), _heights(column, outputs, [source[edges] for edges in incoming])]
    return Diagram(genome.inputs, outputs, labels, position, source, target, edges["weight"], delayed)


def _groups(keys: np.ndarray, count: int) -> list[np.ndarray]:
    """Return, for each of `range(count)`, where `keys` has it."""
    return np.split(keys.argsort(kind="stable"), np.bincount(keys, minlength=count).cumsum()[:-1])


def _heights(column: np.ndarray, outputs: np.ndarray, sources: list[np.ndarray]) -> np.ndarray:
    """Spread each column evenly, in the order of its nodes' sources' mean height, which untangles most edges."""
    height = np.full(len(column), 0.5)
    last = column.max()
    for number, nodes in enumerate([*_groups(column, last + 1)[:-1], outputs]):
        shift = 0.5
        if 0 < number < last:
            pull = [(height[sources[node]].sum() + 0.5) / (len(sources[node]) + 1) for node in nodes]
            nodes = nodes[np.argsort(pull, kind="stable")]
            shift = 0.2 + 0.6 * (number * 0.618 % 1)  # so rows never line up
        height[nodes] = (np.arange(len(nodes)) + shift) / len(nodes)
    return height
