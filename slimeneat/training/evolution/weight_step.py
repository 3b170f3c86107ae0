"""An evolution strategy for the weights: a gradient estimate from mirrored pairs of probes of every genome.

Innovation numbers let genomes of different shapes pool their evidence: a gene moves by what all its carriers found.
`directions` has a row for each of a genome's pairs, and a column for each gene of the population.
"""

import numpy as np

from slimeneat.networks.activations import LIMIT
from slimeneat.networks.genomes import Genomes
from slimeneat.training.evolution.selection import ranks
from slimeneat.training.evolution.settings import WeightStepSettings


def probes(genomes: Genomes, directions: np.ndarray, settings: WeightStepSettings) -> Genomes:
    """The population moved along each row of `directions`, then the population moved against each row."""
    moved = Genomes.joined([genomes] * (2 * len(directions)))
    moved.genes["weight"] += settings.noise * np.concatenate((directions, -directions)).ravel()
    return moved


def step_weights(
    genomes: Genomes, directions: np.ndarray, fitness: np.ndarray, settings: WeightStepSettings
) -> Genomes:
    """`fitness` is that of the probes."""
    along, against = ranks(fitness).reshape(2, len(directions), len(genomes))
    evidence = ((along - against).take(genomes.owner, axis=1) * directions).mean(axis=0)
    _, pool = np.unique(genomes.genes["innovation"], return_inverse=True)
    # Divided by the whole population, not by the carriers: a gene that few have tried takes a small step.
    gradient = np.bincount(pool, evidence)[pool] / len(genomes)

    stepped = genomes.copy()
    weight, velocity = stepped.genes["weight"], stepped.genes["velocity"]
    velocity[:] = settings.momentum * velocity + (1 - settings.momentum) * gradient
    weight[:] = (weight * (1 - settings.decay) + settings.rate * settings.noise * velocity).clip(-LIMIT, LIMIT)
    return stepped
