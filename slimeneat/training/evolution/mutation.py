"""Mutation of a whole brood at once."""

from collections.abc import Iterator

import numpy as np

from slimeneat.networks.activations import ACTIVATIONS, LIMIT
from slimeneat.networks.genomes import (
    MAX_GENES,
    Genomes,
    edge_genes,
    edge_innovation,
    is_delayed,
    node_genes,
    node_innovation,
    source_of,
    target_of,
)
from slimeneat.training.evolution.settings import Evolution

_EDGE_ATTEMPTS = 24
_LEAK_POWER, _MAX_LEAK = 0.2, 0.99


class Mutator:
    """One generation's mutations. Only genomes marked in `mutable` change; `next_node` is the first unused id."""

    def __init__(self, settings: Evolution, mutable: np.ndarray, next_node: int, rng: np.random.Generator) -> None:
        self.rates, self.network = settings.mutation, settings.network
        self.mutable, self.next_node, self.rng = mutable, next_node, rng
        self.activations = np.array([ACTIVATIONS.index(name) for name in self.network.activations])

    def mutate(self, genomes: Genomes) -> Genomes:
        """May change `genomes` in place."""
        self._nudge_weights(genomes)
        self._vary_nodes(genomes)
        for change, rate in (
            (self._remove_node, self.rates.remove_node),
            (self._remove_edge, self.rates.remove_edge),
            (self._add_node, self.rates.add_node),
            (self._add_edge, self.rates.add_edge),
        ):
            for members in self._rounds(rate):
                genomes = change(genomes, members)
        return genomes

    def _rounds(self, rate: float) -> Iterator[np.ndarray]:
        """Who mutates, in as many rounds as a rate above 1 needs."""
        counts = np.floor(rate + self.rng.random(len(self.mutable))) * self.mutable
        for done in range(int(counts.max())):
            yield np.flatnonzero(counts > done)

    def _nudge_weights(self, genomes: Genomes) -> None:
        rates = self.rates
        if not (rates.weight_rate or rates.redraw_rate):
            return
        weight = genomes.genes["weight"]
        luck = self.rng.random(len(weight), np.float32) + ~self.mutable[genomes.owner]
        noise = self.rng.standard_normal(len(weight), np.float32)
        nudged = weight + noise * rates.weight_power * (luck < min(1, rates.redraw_rate + rates.weight_rate))
        weight[:] = np.where(luck < rates.redraw_rate, noise * self.network.weight_spread, nudged).clip(-LIMIT, LIMIT)

    def _vary_nodes(self, genomes: Genomes) -> None:
        genes = genomes.genes
        if len(self.activations) > 1:
            rows = self._some_of(genomes, _hidden_mask(genomes), self.rates.activation_rate)
            genes["activation"][rows] = self.rng.choice(self.activations, len(rows))
        if self.rates.leak_rate:
            rows = self._some_of(genomes, genomes.node_mask, self.rates.leak_rate)
            genes["leak"][rows] = (genes["leak"][rows] + self.rng.normal(0, _LEAK_POWER, len(rows))).clip(0, _MAX_LEAK)

    def _remove_node(self, genomes: Genomes, members: np.ndarray) -> Genomes:
        members, rows = self._pick(genomes, members, _hidden_mask(genomes))
        innovation, doomed = genomes.genes["innovation"], np.full(len(genomes), -2)
        doomed[members] = target_of(innovation[rows])
        doomed = doomed[genomes.owner]
        return genomes.without((target_of(innovation) == doomed) | (source_of(innovation) == doomed))

    def _remove_edge(self, genomes: Genomes, members: np.ndarray) -> Genomes:
        doomed = np.zeros(len(genomes.genes), np.bool_)
        doomed[self._pick(genomes, members, ~genomes.node_mask)[1]] = True
        return genomes.without(doomed)

    def _add_node(self, genomes: Genomes, members: np.ndarray) -> Genomes:
        members, rows = self._pick(genomes, members[genomes.sizes[members] < MAX_GENES - 2], genomes.enabled_edge_mask)
        split = genomes.genes["innovation"][rows]
        low = np.where(is_delayed(split), 0, _depths(genomes, members, source_of(split)))
        high = _depths(genomes, members, target_of(split))
        depth = (low + (high - low) * self.rng.uniform(0.25, 0.75, len(rows))).astype(np.float32)
        fits = (low < depth) & (depth < high)
        members, rows, split, depth = members[fits], rows[fits], split[fits], depth[fits]

        # Children that split the same edge get the same node, so that their genes align later.
        distinct, which = np.unique(split, return_inverse=True)
        ids = self.next_node + which
        self.next_node += len(distinct)
        genomes.genes["enabled"][rows] = self.rates.silent_nodes
        new_genes = (
            node_genes(ids, depth, activation=self.rng.choice(self.activations, len(distinct))[which]),
            edge_genes(source_of(split), ids, 1.0, is_delayed(split)),
            edge_genes(ids, target_of(split), 0.0 if self.rates.silent_nodes else genomes.genes["weight"][rows]),
        )
        return genomes.with_genes(np.tile(members, 3), np.concatenate(new_genes))

    def _add_edge(self, genomes: Genomes, members: np.ndarray) -> Genomes:
        members = members[genomes.sizes[members] < MAX_GENES]
        source, target, delayed, allowed = self._propose_edges(genomes, members)
        rows, present = genomes.locate(members.repeat(_EDGE_ATTEMPTS), edge_innovation(source, target, delayed).ravel())
        enabled = present & (genomes.genes["enabled"].take(rows, mode="clip") != 0)
        allowed &= ~enabled.reshape(allowed.shape)
        lucky = np.flatnonzero(allowed.any(axis=1))
        chosen = lucky * _EDGE_ATTEMPTS + allowed.argmax(axis=1)[lucky]

        genomes.genes["enabled"][rows[chosen[present[chosen]]]] = True
        new = chosen[~present[chosen]]
        weight = self.rng.normal(0, self.rates.new_edge_spread, len(new))
        genes = edge_genes(source.take(new), target.take(new), weight, delayed.take(new))
        return genomes.with_genes(members[new // _EDGE_ATTEMPTS], genes)

    def _propose_edges(self, genomes: Genomes, members: np.ndarray) -> tuple[np.ndarray, ...]:
        """Random (members, attempts) sources, targets and delays, and which of them the depths allow."""
        nodes, counts = genomes.genes.compress(genomes.node_mask), genomes.count(genomes.node_mask)
        first, counts = (counts.cumsum() - counts)[members, None], counts[members, None]
        luck = self.rng.random((2, len(members), _EDGE_ATTEMPTS))
        targets = first + (luck[0] * counts).astype(np.int64)
        draw = (luck[1] * (genomes.inputs + counts)).astype(np.int64)
        is_input, sources = draw < genomes.inputs, first + (draw - genomes.inputs).clip(min=0)
        ids, depths = target_of(nodes["innovation"]), nodes["depth"]
        rise = depths[targets] - np.where(is_input, 0, depths[sources])
        delayed = (self.rng.random((len(members), 1)) < self.rates.delayed).repeat(_EDGE_ATTEMPTS, axis=1)
        allowed = delayed | ((rise > 0) & (self.rates.skip_layers | (rise <= 1)))
        return np.where(is_input, draw, ids[sources]), ids[targets], delayed, allowed

    def _some_of(self, genomes: Genomes, mask: np.ndarray, chance: float) -> np.ndarray:
        rows = np.flatnonzero(mask & self.mutable[genomes.owner])
        return rows[self.rng.random(len(rows)) < chance]

    def _pick(self, genomes: Genomes, members: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The members that have a gene marked in `mask`, and the row of a random one for each."""
        counts = genomes.count(mask)
        members = members[counts[members] > 0]
        return members, np.flatnonzero(mask)[(counts.cumsum() - counts)[members] + self.rng.integers(counts[members])]


def _hidden_mask(genomes: Genomes) -> np.ndarray:
    return genomes.node_mask & (target_of(genomes.genes["innovation"]) >= genomes.inputs + genomes.outputs)


def _depths(genomes: Genomes, members: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    rows, has_gene = genomes.locate(members, node_innovation(nodes))
    return np.where(has_gene, genomes.genes["depth"][rows], 0)
