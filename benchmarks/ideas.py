"""Ways to beat the baseline, each given one core for the same time: python benchmarks/ideas.py [SECONDS] [SEEDS]

Runs share the machine, one to a core. Scores are on 2,000 games that neither trained nor chose the champion.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from timing import header, row

from slimeneat.agents.agent import NetworkAgent
from slimeneat.agents.evaluation import evaluate
from slimeneat.compute.device import Backend
from slimeneat.training.trainer import train
from slimeneat.training.volleyball.config import build_config
from slimeneat.training.volleyball.state import VolleyballState

SECONDS, SEEDS = map(int, [*sys.argv[1:], *(60, 4)[len(sys.argv) - 1 :]])
FIXED = "mutation.add_unit=0", "mutation.add_edge=0"
ARMS = {
    "`default`": ("default",),
    "… without whitening": ("default", "whiten=false"),
    "… on real points, without shot values": ("default", "fitness.goal=score"),
    "… fixed, no hidden nodes": ("default", *FIXED),
    "… fixed, one layer of 10": ("default", *FIXED, "network.hidden=[10]"),
    "`classic`": ("classic",),
}


def attempt(arm, seed):
    (preset, *assignments), backend = ARMS[arm], Backend(threads=1)
    config = build_config(preset, assignments=assignments, seed=seed, seconds=SECONDS)
    state = train(VolleyballState.initial(config), None, backend)
    score = evaluate(NetworkAgent(state.player), games=2000, seed=seed, backend=backend).mean
    return score, state.champion.genome.hidden_counts()[0], state.champion.genome.edge_counts()[0]


if __name__ == "__main__":
    header("Method", "Mean score", "By seed", "Hidden, edges")
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        for arm in ARMS:
            scores, hidden, edges = np.transpose(list(pool.map(attempt, [arm] * SEEDS, range(SEEDS))))
            by_seed = ", ".join(f"{score:.2f}" for score in scores)
            row(arm, f"{scores.mean():.2f}", by_seed, f"{hidden.mean():.0f}, {edges.mean():.0f}")
