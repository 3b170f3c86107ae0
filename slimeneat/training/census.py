"""A summary of one generation's species, lines of descent and edges, which reports are drawn from."""

import numpy as np

from slimeneat.files import Model
from slimeneat.networks.genomes import Genomes
from slimeneat.training.evolution.generation import Generation

_LINES, _FOUNDERS, _EDGES = 6, 200, 5000  # the most of each that a census keeps


class Census(Model):
    """Edges are named by innovation number."""

    generation: int
    inputs: int
    outputs: int
    size: int
    species: dict[int, int]  # members by species id
    founders_alive: int
    founders: dict[int, int]  # descendants by founder, largest line first
    lines: dict[int, list[int]]  # for the largest lines, the edges that most of their members have
    edges: dict[int, int]  # carriers of each enabled edge
    in_degrees: list[int]  # how many nodes have 0, 1, 2, … enabled edges coming in


def is_due(generation: int) -> bool:
    return generation % (1 if generation <= 100 else 10 if generation <= 1000 else 50) == 0


def take_census(generation: Generation) -> Census:
    genomes = generation.genomes
    founders = _commonest(generation.founder, _FOUNDERS)
    innovation, line = (
        part[genomes.enabled_edge_mask] for part in (genomes.genes["innovation"], generation.founder[genomes.owner])
    )
    lines = {
        founder: [
            edge for edge, count in _commonest(innovation[line == founder], _EDGES).items() if 2 * count > members
        ]
        for founder, members in list(founders.items())[:_LINES]
    }
    return Census(
        generation=generation.number + 1,
        inputs=genomes.inputs,
        outputs=genomes.outputs,
        size=len(genomes),
        species=dict(zip(generation.species.ids.tolist(), generation.species.sizes().tolist(), strict=True)),
        founders_alive=len(np.unique(generation.founder)),
        founders=founders,
        lines=lines,
        edges=_commonest(innovation, _EDGES),
        in_degrees=np.bincount(_in_degrees(genomes)).tolist(),
    )


def _commonest(values: np.ndarray, most: int) -> dict[int, int]:
    distinct, counts = np.unique(values, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:most]
    return dict(zip(distinct[order].tolist(), counts[order].tolist(), strict=True))


def _in_degrees(genomes: Genomes) -> np.ndarray:
    """A node's edges directly follow its gene."""
    return np.add.reduceat(genomes.enabled_edge_mask, np.flatnonzero(genomes.node_mask), dtype=np.int64)
