"""The `dx-layered` experiment's two claims, over 20 seeds: python benchmarks/layered_claims.py

The claims: by generation 50, at least 6 of the 8 combinations of 2→4, 2→5 and 3→5 have appeared; and 2→4 is the most
common of the three. The control is the same run with random fitness.
"""

import numpy as np
from timing import header, row

from slimeneat.networks.genomes import edge_innovation
from slimeneat.training.train import game_task
from slimeneat.training.trainer import Trainer

EDGES, SEEDS = ((2, 4), (2, 5), (3, 5)), range(20)


def run(seed, selected):
    trainer = Trainer(game_task({"preset": "dx-layered", "seed": seed}, None))
    generation, rng, seen = trainer.state.generation, np.random.default_rng(seed), set()
    for _ in range(49):
        if selected:
            trainer.step()
            generation = trainer.state.generation
        else:
            generation, _ = generation.breed(rng.random(170), trainer.task.config)
        genomes = generation.genomes
        has = np.array([genomes.count(genomes.genes["innovation"] == edge_innovation(*edge, 0)) for edge in EDGES])
        seen |= set(map(tuple, has.T.tolist()))
    return len(seen), has.mean(axis=1)


header("Fitness", "6 or more combinations", "2→4 most common", *(f"Carry {a}→{b}" for a, b in EDGES))
for name, selected in (("keeping the ball up", True), ("random", False)):
    combinations, shares = map(np.array, zip(*(run(seed, selected) for seed in SEEDS), strict=True))
    leads = shares[:, 0] > shares[:, 1:].max(axis=1)
    errors = 1.96 * shares.std(axis=0, ddof=1) / np.sqrt(len(SEEDS))
    carried = (f"{mean:.0%} ± {error:.0%}" for mean, error in zip(shares.mean(axis=0), errors, strict=True))
    row(name, f"{(combinations >= 6).sum()}/{len(SEEDS)}", f"{leads.sum()}/{len(SEEDS)}", *carried)
