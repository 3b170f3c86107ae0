"""Mutations that add and remove nodes and edges. Each changes the given members of a brood once."""

import numpy as np

from slimeneat.networks.activations import LIMIT
from slimeneat.networks.genomes import (
    MAX_GENES,
    NO_NODE,
    Genomes,
    edge_genes,
    edge_innovation,
    is_delayed,
    is_node,
    joined_genes,
    node_genes,
    node_innovation,
    source_of,
    target_of,
)
from slimeneat.training.evolution.brood import Brood

_EDGE_ATTEMPTS = 24
_UNIT_INPUTS = 16  # the most that a new unit reads


def remove_node(brood: Brood, genomes: Genomes, members: np.ndarray) -> Genomes:
    members, rows = brood.pick(genomes, members[genomes.count(genomes.node_mask)[members] > 1], genomes.hidden_mask)
    innovation = genomes.genes["innovation"]
    doomed = genomes.spread(members, target_of(innovation[rows]), NO_NODE)
    return genomes.without((target_of(innovation) == doomed) | (source_of(innovation) == doomed))


def remove_edge(brood: Brood, genomes: Genomes, members: np.ndarray) -> Genomes:
    doomed = np.zeros(len(genomes.genes), np.bool_)
    doomed[brood.pick(genomes, members, ~genomes.node_mask)[1]] = True
    return genomes.without(doomed)


def add_node(brood: Brood, genomes: Genomes, members: np.ndarray) -> Genomes:
    members, rows = brood.pick(genomes, members[genomes.sizes[members] < MAX_GENES - 2], genomes.enabled_edge_mask)
    split = genomes.genes["innovation"][rows]
    low = np.where(is_delayed(split), 0, _depths(genomes, members, source_of(split)))
    high = _depths(genomes, members, target_of(split))
    depth = (low + (high - low) * brood.rng.uniform(0.25, 0.75, len(rows))).astype(np.float32)
    fits = (low < depth) & (depth < high)
    members, rows, split, depth = members[fits], rows[fits], split[fits], depth[fits]

    # Children that split the same edge get the same node, so that their genes align later.
    distinct, which = np.unique(split, return_inverse=True)
    ids = brood.new_ids(len(distinct))[which]
    genomes.genes["enabled"][rows] = brood.rates.silent_nodes
    new_genes = (
        node_genes(ids, depth, activation=brood.rng.choice(brood.activations, len(distinct))[which]),
        edge_genes(source_of(split), ids, 1.0, is_delayed(split)),
        edge_genes(ids, target_of(split), 0.0 if brood.rates.silent_nodes else genomes.genes["weight"][rows]),
    )
    return genomes.with_genes(np.tile(members, 3), joined_genes(*new_genes))


def add_unit(brood: Brood, genomes: Genomes, members: np.ndarray) -> Genomes:
    room = MAX_GENES - _UNIT_INPUTS - genomes.outputs - 2 * brood.rates.unit_links
    members, rng = members[genomes.sizes[members] < room], brood.rng
    ids, spread = brood.new_ids(len(members)), brood.network.weight_spread
    sources = rng.random((len(members), genomes.inputs)).argsort(axis=1)[:, :_UNIT_INPUTS]
    depth, activation = rng.uniform(0.25, 0.75, len(ids)), rng.choice(brood.activations, len(ids))
    nodes = node_genes(ids, depth, rng.normal(0, spread, len(ids)), activation)
    edges = edge_genes(sources, ids[:, None], rng.normal(0, spread, sources.shape))
    owners, genes = [members, members.repeat(sources.shape[1])], [nodes, edges]
    if brood.rates.unit_links:
        linked, links = _links(brood, genomes, members, nodes)
        owners, genes = [*owners, linked], [*genes, links]
    return _with_units(brood, genomes, members, np.concatenate(owners), joined_genes(*genes))


def _links(brood: Brood, genomes: Genomes, members: np.ndarray, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Owners and edges: from random shallower hidden nodes to each member's unit, and from it to deeper ones."""
    unit_of = genomes.spread(members, np.arange(len(members)), -1)
    rows = np.flatnonzero(genomes.hidden_mask & (unit_of >= 0))
    rows = rows[genomes.genes["depth"][rows] != units["depth"][unit_of[rows]]]
    deeper = genomes.genes["depth"][rows] > units["depth"][unit_of[rows]]
    group = 2 * unit_of[rows] + deeper
    order = np.lexsort((brood.rng.random(len(rows)), group))
    chosen = order[np.arange(len(rows)) - np.searchsorted(group[order], group[order]) < brood.rates.unit_links]
    rows, deeper = rows[chosen], deeper[chosen]
    unit, other = target_of(units["innovation"][unit_of[rows]]), target_of(genomes.genes["innovation"][rows])
    weight = brood.rng.normal(0, np.where(deeper, brood.rates.new_edge_spread, brood.network.weight_spread))
    return genomes.owner[rows], edge_genes(np.where(deeper, unit, other), np.where(deeper, other, unit), weight)


def copy_node(brood: Brood, genomes: Genomes, members: np.ndarray) -> Genomes:
    """The copy draws the same boundary as the original, but somewhere else."""
    roomy = members[2 * genomes.sizes[members] < MAX_GENES - genomes.outputs]
    members, rows = brood.pick(genomes, roomy, genomes.hidden_mask)
    target = target_of(genomes.genes["innovation"])
    copied = target == genomes.spread(members, target[rows], NO_NODE)
    genes, owner = genomes.genes.compress(copied), genomes.owner[copied]
    genes["innovation"] += node_innovation(
        genomes.spread(members, brood.new_ids(len(members)) - target[rows], 0)[copied]
    )
    nodes = is_node(genes["innovation"])
    reach = np.sqrt(np.bincount(owner, genes["weight"] ** 2 * ~nodes, len(genomes))[members])
    genes["weight"][nodes] = (genes["weight"][nodes] + reach * brood.rng.normal(size=len(members))).clip(-LIMIT, LIMIT)
    return _with_units(brood, genomes, members, owner, genes)


def _with_units(brood: Brood, genomes: Genomes, members: np.ndarray, owner: np.ndarray, genes: np.ndarray) -> Genomes:
    """Add `genes`, which hold one new node per member, and an edge from that node to each output."""
    if genomes.outputs:
        nodes = genes[is_node(genes["innovation"])].repeat(genomes.outputs)
        owners, outputs = members.repeat(genomes.outputs), genomes.inputs + np.arange(len(nodes)) % genomes.outputs
        weight = brood.rng.normal(0, brood.rates.new_edge_spread, len(nodes))
        too_deep = nodes["depth"] >= _depths(genomes, owners, outputs)
        genes = joined_genes(genes, edge_genes(target_of(nodes["innovation"]), outputs, weight, too_deep))
        owner = np.concatenate((owner, owners))
    return genomes.with_genes(owner, genes)


def add_edge(brood: Brood, genomes: Genomes, members: np.ndarray) -> Genomes:
    members = members[genomes.sizes[members] < MAX_GENES]
    source, target, delayed, allowed = _propose_edges(brood, genomes, members)
    rows, present = genomes.locate(members.repeat(_EDGE_ATTEMPTS), edge_innovation(source, target, delayed).ravel())
    enabled = present & (genomes.genes["enabled"].take(rows, mode="clip") != 0)
    allowed &= ~enabled.reshape(allowed.shape)
    lucky = np.flatnonzero(allowed.any(axis=1))
    chosen = lucky * _EDGE_ATTEMPTS + allowed.argmax(axis=1)[lucky]

    genomes.genes["enabled"][rows[chosen[present[chosen]]]] = True
    new = chosen[~present[chosen]]
    weight = brood.rng.normal(0, brood.rates.new_edge_spread, len(new))
    genes = edge_genes(source.take(new), target.take(new), weight, delayed.take(new))
    return genomes.with_genes(members[new // _EDGE_ATTEMPTS], genes)


def _propose_edges(brood: Brood, genomes: Genomes, members: np.ndarray) -> tuple[np.ndarray, ...]:
    """Random (members, attempts) sources, targets and delays, and which of them the depths allow."""
    nodes, counts = genomes.genes.compress(genomes.node_mask), genomes.count(genomes.node_mask)
    first, counts = (counts.cumsum() - counts)[members, None], counts[members, None]
    luck = brood.rng.random((2, len(members), _EDGE_ATTEMPTS))
    targets = first + (luck[0] * counts).astype(np.int64)
    draw = (luck[1] * (genomes.inputs + counts)).astype(np.int64)
    is_input, sources = draw < genomes.inputs, first + (draw - genomes.inputs).clip(min=0)
    ids, depths = target_of(nodes["innovation"]), nodes["depth"]
    rise = depths[targets] - np.where(is_input, 0, depths[sources])
    delayed = (brood.rng.random((len(members), 1)) < brood.rates.delayed).repeat(_EDGE_ATTEMPTS, axis=1)
    allowed = delayed | ((rise > 0) & (brood.rates.skip_layers | (rise <= 1)))
    return np.where(is_input, draw, ids[sources]), ids[targets], delayed, allowed


def _depths(genomes: Genomes, members: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    rows, has_gene = genomes.locate(members, node_innovation(nodes))
    return np.where(has_gene, genomes.genes["depth"][rows], 0)
