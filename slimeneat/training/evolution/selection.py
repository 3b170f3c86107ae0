"""Who breeds: stagnation, fitness sharing, elitism and the choice of parents."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slimeneat.training.evolution.settings import Evolution
from slimeneat.training.evolution.species import Species


class Matings(NamedTuple):
    species: Species  # with this generation's records entered
    surviving: np.ndarray  # indices of the species that have children
    leaders: np.ndarray  # the fittest member of every species
    fitter: np.ndarray  # each child's parents, who are the same for a clone
    other: np.ndarray
    is_elite: np.ndarray


def ranks(values: np.ndarray) -> np.ndarray:
    """Ranks scaled into (0, 1). Ties share their mean rank."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / (2 * len(values))


def select(fitness: np.ndarray, species: Species, settings: Evolution, rng: np.random.Generator) -> Matings:
    population, sizes = settings.population, species.sizes()
    # By species, then fittest first. Ties are drawn by lot, so that a plateau is crossed by drift.
    order = np.lexsort((rng.random(len(fitness)), -fitness, species.index))
    first = sizes.cumsum() - sizes
    leaders = order[first]
    species = _with_records(species, fitness[leaders])
    share = np.bincount(species.index, ranks(fitness)) / sizes
    broods = _apportion(share * _may_breed(species, fitness[leaders], settings), len(fitness))

    home = np.arange(len(species)).repeat(broods)
    birth_order = np.arange(len(home)) - (broods.cumsum() - broods)[home]
    # An only child is an elite in the best species alone: elsewhere it would leave its species nothing to try.
    room = broods - (np.arange(len(species)) != fitness[leaders].argmax())
    is_elite = birth_order < np.minimum(np.minimum(sizes, room), population.elites)[home]

    pool = np.ceil(population.survival * sizes).astype(np.int64)
    one = order[first[home] + np.where(is_elite, birth_order, rng.integers(pool[home]))]
    abroad = np.where(rng.random(len(home)) < population.interspecies, rng.permutation(home), home)
    mate = order[first[abroad] + rng.integers(pool[abroad])]
    mate = np.where(is_elite | (rng.random(len(home)) >= population.crossover), one, mate)
    swap = fitness[mate] > fitness[one]
    return Matings(
        species, np.flatnonzero(broods), leaders, np.where(swap, mate, one), np.where(swap, one, mate), is_elite
    )


def _with_records(species: Species, best: np.ndarray) -> Species:
    stale = np.where(best > species.best_fitness, 0, species.stale + 1)
    return replace(species, best_fitness=np.maximum(best, species.best_fitness), stale=stale)


def _may_breed(species: Species, best: np.ndarray, settings: Evolution) -> np.ndarray:
    allowed = species.stale < settings.species.stagnation
    allowed[np.argsort(-best, kind="stable")[: settings.species.protected]] = True
    return allowed


def _apportion(shares: np.ndarray, total: int) -> np.ndarray:
    """Whole numbers in proportion to `shares` that sum to exactly `total`, by largest remainder."""
    exact = shares * (total / shares.sum())
    whole = exact.astype(np.int64)
    whole[np.argsort(whole - exact, kind="stable")[: total - whole.sum()]] += 1
    return whole
