"""Crossover, with genes aligned by innovation number."""

import numpy as np

from slimeneat.networks.genomes import Genomes


def cross(genomes: Genomes, fitter: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> Genomes:
    """Child `i` has the structure of `fitter[i]`; each gene that `other[i]` shares comes from either, evenly."""
    children = genomes.take(fitter)
    genes, owner = children.genes, children.owner
    rows = np.flatnonzero((fitter != other)[owner] & rng.integers(2, size=len(genes), dtype=np.bool_))
    donor_rows, shared = genomes.locate(other[owner[rows]], genes["innovation"][rows])
    rows, donated = rows[shared], genomes.genes.take(donor_rows[shared])
    donated["depth"] = genes["depth"][rows]  # depths are what keeps the fitter parent's edges free of loops
    genes.put(rows, donated)
    return children
