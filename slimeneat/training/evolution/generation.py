"""One generation, and the pure function that breeds the next.

All randomness is drawn from the seed and the generation's number, so a saved generation needs no generator state.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slimeneat.errors import InputError
from slimeneat.networks.genomes import Genomes, target_of
from slimeneat.training.evolution.brood import Brood
from slimeneat.training.evolution.crossover import cross
from slimeneat.training.evolution.founders import MAX_POPULATION_GENES, found
from slimeneat.training.evolution.mutation import mutate
from slimeneat.training.evolution.selection import select
from slimeneat.training.evolution.settings import Evolution
from slimeneat.training.evolution.species import Species, speciate
from slimeneat.training.evolution.weight_step import probes, step_weights
from slimeneat.training.evolution.whitening import Whitener

NO_PARENT = -1
_FOUNDING, _PROBING, _BREEDING, _TASK = range(4)


class Guide(NamedTuple):
    """Breed several drafts of each child, and keep the one that `rate` puts highest."""

    rate: Callable[[Genomes], np.ndarray]
    drafts: int


class Outcome(NamedTuple):
    next: Generation
    fitness: np.ndarray  # per genome, after the size penalty
    genomes: Genomes  # after any weight step
    leading: np.ndarray  # the fittest member of each species, best first

    @property
    def leaders(self) -> Genomes:
        return self.genomes.take(self.leading)


@dataclass(frozen=True)
class Generation:
    seed: int
    number: int
    genomes: Genomes
    species: Species
    founder: np.ndarray  # each genome's ancestor in generation 0, through the fitter parents
    parents: np.ndarray  # (size, 2) ids, the fitter first; a clone names its parent twice
    next_node: int
    whitener: Whitener | None = None  # for the probes; the task supplies it, and a checkpoint does not hold it

    @staticmethod
    def first(template: Genomes, spread: float, size: int, seed: int) -> Generation:
        genomes = found(template, size, spread, np.random.default_rng([seed, 0, _FOUNDING]))
        next_node = int(target_of(template.genes["innovation"]).max()) + 1
        return Generation(
            seed, 0, genomes, Species.one(size), np.arange(size), np.full((size, 2), NO_PARENT), next_node
        )

    @property
    def ids(self) -> np.ndarray:
        """Unique in the run: generation · size + position."""
        return self.number * len(self.genomes) + np.arange(len(self.genomes))

    def candidates(self, settings: Evolution) -> Genomes:
        """What needs a fitness: the genomes or, under the weight step, pairs of probes of each."""
        if settings.weight_step.enabled:
            return probes(self.genomes, self._directions(settings), settings.weight_step)
        return self.genomes

    def breed(self, fitness: np.ndarray, settings: Evolution, guide: Guide | None = None) -> Outcome:
        """`fitness` is that of the candidates; higher is better."""
        genomes, rng = self.genomes, self._random(_BREEDING)
        if settings.weight_step.enabled:
            genomes = step_weights(genomes, self._directions(settings), fitness, settings.weight_step)
            fitness = fitness.reshape(-1, len(genomes)).mean(axis=0)
        fitness = fitness - settings.population.size_penalty * self.genomes.complexity()

        matings = select(fitness, self.species, settings, rng)
        mutable = ~matings.is_elite & (settings.mutation.after_crossover | (matings.fitter == matings.other))
        drafts = guide.drafts if guide else 1
        brood = Brood(settings, mutable.repeat(drafts), self.next_node, rng)
        children = mutate(brood, cross(genomes, matings.fitter.repeat(drafts), matings.other.repeat(drafts), rng))
        if guide:
            best = guide.rate(children).reshape(-1, drafts).argmax(axis=1)
            children = children.take(drafts * np.arange(len(best)) + best)
        elders = genomes.take(matings.leaders[matings.surviving])
        species = speciate(children, elders, matings.surviving, matings.species, settings.species)

        founder, parents = self.founder[matings.fitter], self.ids[np.stack((matings.fitter, matings.other), axis=1)]
        following = Generation(
            self.seed, self.number + 1, children, species, founder, parents, brood.next_node, self.whitener
        )
        best_first = np.argsort(-fitness[matings.leaders], kind="stable")
        return Outcome(following, fitness, genomes, matings.leaders[best_first])

    def task_random(self) -> np.random.Generator:
        """For whatever the task draws in this generation."""
        return self._random(_TASK)

    def _directions(self, settings: Evolution) -> np.ndarray:
        """The same at every call, so they need not be kept between probing and breeding."""
        pairs, genes = settings.pairs_per_genome, len(self.genomes.genes)
        if pairs > 1 and pairs * genes > MAX_POPULATION_GENES:
            raise InputError(f"weight_step.pairs × the genes of a genome should be at most {MAX_POPULATION_GENES:,}")
        directions = self._random(_PROBING).standard_normal((pairs, genes), np.float32)
        if self.whitener:
            self.whitener.whiten(self.genomes, directions)
        return directions

    def _random(self, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.number, purpose])
