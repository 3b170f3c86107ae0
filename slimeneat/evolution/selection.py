"""Who breeds: stagnation, fitness sharing, elitism and the choice of parents."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slimeneat.evolution.settings import Evolution
from slimeneat.evolution.species import Species


class Matings(NamedTuple):
    species: Species  # with this generation's records entered
    surviving: np.ndarray  # indices of the species that have children
    leaders: np.ndarray  # the fittest member of every species
    fitter: np.ndarray  # each child's parents, who are the same for a clone
    other: np.ndarray
    is_elite: np.ndarray


def ranks(values: np.ndarray) -> np.ndarray:
    """Return ranks scaled into (0, 1). Ties share their mean rank."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right")) / (2 * len(values))


def select(fitness: np.ndarray, species: Species, settings: Evolution, rng: np.random.Generator) -> Matings:
    """Share out the offspring between species, and choose each child's parents."""
    population = settings.population
    sizes = species.sizes()
    # By species, then fittest first. Ties are drawn by lot, so that a plateau is crossed by drift.
    order = np.lexsort((rng.random(len(fitness)), -fitness, species.index))
    first = sizes.cumsum() - sizes
    leaders = order[first]
    species = _with_records(species, fitness[leaders])
    share = np.bincount(species.index, ranks(fitness)) / sizes
    offspring = _apportion(share * _may_breed(species, fitness[leaders], settings), len(fitness))

    home = np.arange(len(species)).repeat(offspring)
    birth_order = np.arange(len(home)) - (offspring.cumsum() - offspring)[home]
    # An only child is an elite in the best species alone: elsewhere it would leave its species nothing to try.
    room = offspring - (np.arange(len(species)) != fitness[leaders].argmax())
    is_elite = birth_order < np.minimum(np.minimum(sizes, room), population.elites)[home]

    pool = np.ceil(population.survival * sizes).astype(np.int64)
    one = order[first[home] + np.where(is_elite, birth_order, rng.integers(pool[home]))]
    abroad = np.where(rng.random(len(home)) < population.interspecies, rng.permutation(home), home)
    mate = order[first[abroad] + rng.integers(pool[abroad])]
    mate = np.where(is_elite | (rng.random(len(home)) >= population.crossover), one, mate)
    swap = fitness[mate] > fitness[one]
    fitter, other = np.where(swap, (mate, one), (one, mate))
    return Matings(species, np.flatnonzero(offspring), leaders, fitter, other, is_elite)


def _with_records(species: Species, best: np.ndarray) -> Species:
    stale = np.where(best > species.best_fitness, 0, species.stale + 1)
    return replace(species, best_fitness=np.maximum(best, species.best_fitness), stale=stale)


def _may_breed(species: Species, best: np.ndarray, settings: Evolution) -> np.ndarray:
    allowed = species.stale < settings.species.stagnation
    allowed[np.argsort(-best, kind="stable")[: settings.species.protected]] = True
    return allowed


def _apportion(shares: np.ndarray, total: int) -> np.ndarray:
    """Return whole numbers in proportion to `shares` that sum to exactly `total`, by largest remainder."""
    exact = shares * (total / shares.sum())
    whole = exact.astype(np.int64)
    whole[np.argsort(whole - exact, kind="stable")[: total - whole.sum()]] += 1
    return whole
