"""Folding a scaling of the inputs into networks' weights, so that they take the inputs as they come."""

from typing import NamedTuple, Self

import numpy as np

from slimeneat.networks.activations import LIMIT
from slimeneat.networks.genomes import Genomes, source_of


class Scaling(NamedTuple):
    """Turns each input into `(input − centre) / scale`."""

    centre: np.ndarray
    scale: np.ndarray

    def inverse(self) -> Self:
        return self._replace(centre=-self.centre / self.scale, scale=1 / self.scale)

    def folded_into(self, genomes: Genomes) -> Genomes:
        """Return networks that compute from plain inputs what `genomes` do from scaled ones."""
        source = source_of(genomes.genes["innovation"])
        edges = np.flatnonzero((source >= 0) & (source < genomes.inputs))
        weight = genomes.genes["weight"].astype(np.float64)
        weight[edges] /= self.scale[source[edges]]
        shift = weight[edges] * self.centre[source[edges]] * genomes.genes["enabled"][edges]
        nodes = np.flatnonzero(genomes.node_mask)
        weight[nodes] -= np.bincount(genomes.node_mask.cumsum()[edges] - 1, shift, len(nodes))
        folded = genomes.copy()
        folded.genes["weight"] = weight.clip(-LIMIT, LIMIT)
        return folded
