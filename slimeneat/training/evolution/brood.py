"""What one generation's mutations share."""

from collections.abc import Iterator

import numpy as np

from slimeneat.networks.activations import ACTIVATIONS
from slimeneat.networks.genomes import Genomes
from slimeneat.training.evolution.settings import Evolution


class Brood:
    """Only children marked in `mutable` change. `next_node` is the first node id that the run has not used."""

    def __init__(self, settings: Evolution, mutable: np.ndarray, next_node: int, rng: np.random.Generator) -> None:
        self.rates, self.network = settings.mutation, settings.network
        self.mutable, self.next_node, self.rng = mutable, next_node, rng
        self.activations = np.array([ACTIVATIONS.index(name) for name in self.network.activations])

    def new_ids(self, count: int) -> np.ndarray:
        self.next_node += count
        return np.arange(self.next_node - count, self.next_node)

    def rounds(self, rate: float) -> Iterator[np.ndarray]:
        """Who mutates, in as many rounds as a rate above 1 needs."""
        if rate:
            counts = np.floor(rate + self.rng.random(len(self.mutable))) * self.mutable
            for done in range(int(counts.max())):
                yield (counts > done).nonzero()[0]

    def some_of(self, genomes: Genomes, mask: np.ndarray, chance: float) -> np.ndarray:
        rows = np.flatnonzero(mask & self.mutable[genomes.owner])
        return rows[self.rng.random(len(rows)) < chance]

    def pick(self, genomes: Genomes, members: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The members that have a gene marked in `mask`, and the row of a random one for each."""
        counts = genomes.count(mask)
        members = members[counts[members] > 0]
        return members, mask.nonzero()[0][(counts.cumsum() - counts)[members] + self.rng.integers(counts[members])]
