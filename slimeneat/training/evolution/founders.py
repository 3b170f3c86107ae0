"""The first generation's genomes."""

from itertools import pairwise, product

import numpy as np

from slimeneat.errors import InputError
from slimeneat.networks.activations import ACTIVATIONS
from slimeneat.networks.genomes import MAX_GENES, Genomes, edge_genes, node_genes
from slimeneat.training.evolution.settings import NetworkSettings

MAX_POPULATION_GENES = 50_000_000  # 1.6 GB a copy


def skeleton(inputs: int, outputs: int, settings: NetworkSettings) -> Genomes:
    """The structure that all founders share, with every weight 0."""
    layers = settings.layers(inputs, outputs)
    depth = {node: number for number, layer in enumerate(layers) for node in layer}
    edges = settings.edges
    if edges is None:
        if sum(len(layer) * (len(before) + 1) for before, layer in pairwise(layers)) > MAX_GENES:
            raise InputError(f"the starting network would have more than {MAX_GENES:,} nodes and edges")
        edges = [edge for before, layer in pairwise(layers) for edge in product(before, layer)]
    for source, target in edges:
        if source not in depth or target not in depth or depth[source] >= depth[target]:
            raise InputError(f"network.edges: [{source}, {target}] does not lead from a node to one in a later layer")
    nodes = [node for node in depth if node >= inputs]
    names = [settings.output_activation if node in layers[-1] else settings.activations[0] for node in nodes]
    sources, targets = np.reshape(sorted(set(edges)), (-1, 2)).T
    return Genomes.single(
        inputs,
        outputs,
        node_genes(nodes, [depth[node] for node in nodes], activation=[ACTIVATIONS.index(name) for name in names]),
        edge_genes(sources, targets, weight=0.0),
    )


def fan_in_spread(genomes: Genomes) -> np.ndarray:
    """For each gene, the spread of weights that keeps its node's sum near unit size."""
    node = genomes.node_mask.cumsum()
    return np.bincount(node)[node] ** -0.5


def found(template: Genomes, size: int, spread: float, rng: np.random.Generator) -> Genomes:
    """`size` copies of one genome, with noise of the given spread on their weights."""
    if size * len(template.genes) > MAX_POPULATION_GENES:
        raise InputError(
            f"{size:,} genomes of {len(template.genes):,} genes pass the limit of {MAX_POPULATION_GENES:,}"
        )
    genomes = template.take(np.zeros(size, np.int64))
    genomes.genes["weight"] += spread * rng.standard_normal(len(genomes.genes), np.float32)
    return genomes
