"""Mutation of a whole brood at once."""

import numpy as np

from slimeneat.networks.activations import LIMIT
from slimeneat.networks.genomes import NO_NODE, Genomes, source_of, target_of
from slimeneat.training.evolution import structure
from slimeneat.training.evolution.brood import Brood

_LEAK_POWER, _MAX_LEAK, _SCALE_POWER = 0.2, 0.99, 0.5


def mutate(brood: Brood, genomes: Genomes) -> Genomes:
    """May change `genomes` in place."""
    rates = brood.rates
    _nudge_weights(brood, genomes)
    _vary_nodes(brood, genomes)
    for end, rate in ((target_of, rates.scale_node), (source_of, rates.scale_source)):
        for members in brood.rounds(rate):
            _scale_together(brood, genomes, members, end(genomes.genes["innovation"]))
    for change, rate in (
        (structure.remove_node, rates.remove_node),
        (structure.remove_edge, rates.remove_edge),
        (structure.add_node, rates.add_node),
        (structure.add_unit, rates.add_unit),
        (structure.copy_node, rates.copy_node),
        (structure.add_edge, rates.add_edge),
    ):
        for members in brood.rounds(rate):
            genomes = change(brood, genomes, members)
    return genomes


def _nudge_weights(brood: Brood, genomes: Genomes) -> None:
    rates = brood.rates
    if not (rates.weight_rate or rates.redraw_rate):
        return
    weight = genomes.genes["weight"]
    luck = brood.rng.random(len(weight), np.float32) + ~brood.mutable[genomes.owner]
    noise = brood.rng.standard_normal(len(weight), np.float32)
    power = _powers(brood, rates.weight_power)
    nudged = weight + noise * power[genomes.owner] * (luck < min(1, rates.redraw_rate + rates.weight_rate))
    weight[:] = np.where(luck < rates.redraw_rate, noise * brood.network.weight_spread, nudged).clip(-LIMIT, LIMIT)


def _vary_nodes(brood: Brood, genomes: Genomes) -> None:
    genes = genomes.genes
    if len(brood.activations) > 1:
        rows = brood.some_of(genomes, genomes.hidden_mask, brood.rates.activation_rate)
        genes["activation"][rows] = brood.rng.choice(brood.activations, len(rows))
    if brood.rates.leak_rate:
        rows = brood.some_of(genomes, genomes.node_mask, brood.rates.leak_rate)
        genes["leak"][rows] = (genes["leak"][rows] + brood.rng.normal(0, _LEAK_POWER, len(rows))).clip(0, _MAX_LEAK)


def _scale_together(brood: Brood, genomes: Genomes, members: np.ndarray, node_of_gene: np.ndarray) -> None:
    """Pick an edge, and scale by one factor all the genes that share its node."""
    members, rows = brood.pick(genomes, members, genomes.enabled_edge_mask)
    scaled = np.flatnonzero(node_of_gene == genomes.spread(members, node_of_gene[rows], NO_NODE))
    factor = np.exp(_powers(brood, _SCALE_POWER) * brood.rng.normal(size=len(genomes)))
    weight = genomes.genes["weight"]
    weight[scaled] = (weight[scaled] * factor[genomes.owner[scaled]]).clip(-LIMIT, LIMIT)


def _powers(brood: Brood, largest: float) -> np.ndarray:
    """A step size for each child, so that one generation tries both coarse and fine changes."""
    return largest * brood.rates.power_range ** -brood.rng.random(len(brood.mutable), np.float32)
