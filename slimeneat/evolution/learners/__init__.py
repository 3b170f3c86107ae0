"""Ways to improve a population's weights before it breeds. Children inherit what a learner found."""

from typing import Any

import numpy as np

from slimeneat.evolution.generation import Generation
from slimeneat.networks.genomes import Genomes


class Learner:
    """`ask` gives candidates, a task gives each a fitness, and `tell` gives the genomes that go on to breed.

    This base class learns nothing, which leaves the weights to mutation and crossover.
    """

    def ask(self, generation: Generation) -> Any:
        """Return what needs a fitness: genomes to play or, from a supervised learner, their predictions."""
        self.genomes = generation.genomes
        return self.genomes

    def tell(self, fitness: np.ndarray) -> tuple[Genomes, np.ndarray]:
        """Given the candidates' fitness, return the improved genomes and the fitness of each."""
        return self.genomes, fitness
