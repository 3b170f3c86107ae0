"""The loop that every supervised method shares."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from slimeneat.networks.genomes import Genomes
from slimeneat.training.evolution.generation import Generation
from slimeneat.training.evolution.settings import Evolution

_FADE = 0.99


class Method(Protocol):
    def fit(self, genomes: Genomes) -> tuple[Genomes, np.ndarray]:
        """The genomes that children inherit, and their (genomes, outputs, rows) predictions on the training rows."""


class Step(NamedTuple):
    generation: Generation  # after fitting
    predictions: np.ndarray
    fitness: np.ndarray  # before the size penalty
    seconds: float  # since the search began, without compiling


def search(
    method: Method,
    fitness_of: Callable[[np.ndarray], np.ndarray],
    template: Genomes,
    settings: Evolution,
    seed: int,
    wants_growth: Callable[[], bool] = lambda: False,
) -> Iterator[Step]:
    """Generations without end. While `wants_growth`, the size penalty fades, so that it cannot trap the search."""
    generation = Generation.first(template, settings.network.weight_spread, settings.population.size, seed)
    method.fit(generation.genomes.take([0]))  # a rehearsal of the kernels, so that compiling is not timed
    generation.breed(np.zeros(settings.population.size), settings)
    started = time.perf_counter()
    while True:
        genomes, predictions = method.fit(generation.genomes)
        generation, fitness = replace(generation, genomes=genomes), fitness_of(predictions)
        yield Step(generation, predictions, fitness, time.perf_counter() - started)
        generation = generation.breed(fitness, settings).next
        if wants_growth():
            faded = settings.population.model_copy(update={"size_penalty": _FADE * settings.population.size_penalty})
            settings = settings.model_copy(update={"population": faded})
