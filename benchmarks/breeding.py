"""Milliseconds to breed and speciate one generation, beside neat-python: python benchmarks/breeding.py

Both start from 12 inputs fully connected to 3 outputs, with the same mutation rates and random fitness, and both steer
their threshold toward the same number of species. Each figure is the median of the last ten generations.
"""

import random
import resource
import statistics
import time

import neat
import numpy as np
from timing import header, row

from slimeneat.evolution.generation import Generation, skeleton
from slimeneat.evolution.settings import Evolution
from slimeneat.studies.compare.arms import neat_config

GENERATIONS = 40
NEAT_SETTINGS = {
    "num_inputs": 12,
    "num_outputs": 3,
    "feed_forward": True,
    "conn_add_prob": 0.3,
    "node_add_prob": 0.05,
    "node_delete_prob": 0.01,
    "enabled_mutate_rate": 0,
    "survival_threshold": 0.2,
    "min_species_size": 1,
    **{f"{name}_mutate_rate": 0.8 for name in ("weight", "bias")},
    **{f"{name}_replace_rate": 0.05 for name in ("weight", "bias")},
}


def summary(records):
    return [statistics.median(column) for column in zip(*records[-10:], strict=True)]


def ours(size, species):
    settings, rng, records = Evolution(species={"target": species}), np.random.default_rng(0), []
    generation = Generation.first(skeleton(12, 3, settings.network), 1.0, size, 0)
    for _ in range(GENERATIONS):
        fitness, started = rng.random(size), time.perf_counter()
        generation, _ = generation.breed(fitness, settings)
        records.append((time.perf_counter() - started, len(generation.species), generation.genomes.sizes.mean()))
    return summary(records)


def theirs(size, species):
    config = neat_config(pop_size=size, compatibility_threshold=1e6 if species == 1 else 1.0, **NEAT_SETTINGS)
    random.seed(0)
    run, records = neat.Population(config), []
    for number in range(GENERATIONS):
        for genome in run.population.values():
            genome.fitness = random.random()
        started = time.perf_counter()
        run.population = run.reproduction.reproduce(config, run.species, size, number)
        run.species.speciate(config, run.population, number)
        seconds, count = time.perf_counter() - started, len(run.species.species)
        records.append(
            (seconds, count, statistics.mean(len(g.nodes) + len(g.connections) for g in run.population.values()))
        )
        config.species_set_config.compatibility_threshold *= (count / species) ** 0.2
    return summary(records)


def describe(seconds, species, genes):
    return f"{seconds * 1000:.1f} ms ({species:.0f} species, {genes:.0f} genes)"


header("Genomes", "slimeneat", "neat-python", "Ratio")
for size, species in ((150, 8), (1000, 1), (1000, 10), (1000, 45)):
    mine, peer = ours(size, species), theirs(size, species)
    row(f"{size:,}", describe(*mine), describe(*peer), f"{peer[0] / mine[0]:.0f}×")
for size, species in ((10_000, 1), (10_000, 45)):
    row(f"{size:,}", describe(*ours(size, species)), "", "")
print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
