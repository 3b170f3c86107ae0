"""A gradient estimate for the weights, from two mirrored probes of every genome.

Innovation numbers let genomes of different shapes pool their evidence: a gene moves by what all its carriers found.
"""

import numpy as np

from slimeneat.networks.activations import LIMIT
from slimeneat.networks.genomes import Genomes
from slimeneat.training.evolution.selection import ranks
from slimeneat.training.evolution.settings import WeightStepSettings


def probes(genomes: Genomes, directions: np.ndarray, settings: WeightStepSettings) -> Genomes:
    """Every genome moved along its direction, then every genome moved against it."""
    both = Genomes.joined([genomes, genomes])
    both.genes["weight"] += settings.noise * np.concatenate((directions, -directions))
    return both


def step_weights(
    genomes: Genomes, directions: np.ndarray, fitness: np.ndarray, settings: WeightStepSettings
) -> Genomes:
    """`fitness` is that of the probes."""
    along, against = ranks(fitness).reshape(2, -1)
    _, pool = np.unique(genomes.genes["innovation"], return_inverse=True)
    # Divided by the whole population, not by the carriers: a gene that few have tried takes a small step.
    gradient = np.bincount(pool, (along - against)[genomes.owner] * directions)[pool] / len(genomes)

    stepped = genomes.copy()
    weight, velocity = stepped.genes["weight"], stepped.genes["velocity"]
    velocity[:] = settings.momentum * velocity + (1 - settings.momentum) * gradient
    weight[:] = (weight * (1 - settings.decay) + settings.rate * settings.noise * velocity).clip(-LIMIT, LIMIT)
    return stepped
