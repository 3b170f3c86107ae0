"""Train a preset from several seeds, and score each champion on games that neither trained nor chose it.

python benchmarks/learning.py [PRESET] [--seeds 0 1 2 3 4] [--seconds S] [--device cuda] [--backend torch]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from timing import header, row

from slimeneat.agents.agent import NetworkAgent
from slimeneat.agents.evaluation import evaluate
from slimeneat.compute.device import choose_backend
from slimeneat.training.trainer import train
from slimeneat.training.volleyball.config import build_config
from slimeneat.training.volleyball.state import VolleyballState

MARKS = (0, 1, 1.377)  # the last is the best on slimevolleygym's leaderboard


def run(preset, seed, seconds, backend):
    """The clock runs from the first generation, so it counts saving but not compiling."""
    champions, started = {}, []

    def observe(state, metrics):
        if not started:
            started.append(time.perf_counter() - metrics.seconds)
        champions.setdefault(state.champion.generation, (time.perf_counter() - started[0], state.player))

    with tempfile.TemporaryDirectory() as folder:
        config = build_config(preset, device=backend.device, seed=seed, seconds=seconds)
        state = train(VolleyballState.initial(config), Path(folder), backend, observe)
        rate = state.steps / (time.perf_counter() - started[0])
        return state, rate, evaluate(folder, seed=seed), champions.values()


def seconds_to_pass(score, champions, seed):
    passed = (at for at, player in champions if evaluate(NetworkAgent(player), seed=seed).mean > score)
    return next((f"{at:.1f} s" for at in passed), "never")


def main(preset, seeds, seconds, backend):
    print(preset, "on", backend)
    header(
        "Seed",
        "Score",
        "No drop in 400",
        *(f"Above {mark}" for mark in MARKS),
        "Generations",
        "Hidden, edges",
        "Steps/s",
    )
    results = []
    for seed in seeds:
        state, rate, result, champions = run(preset, seed, seconds, backend)
        genome = state.champion.genome
        size = f"{genome.hidden_counts()[0]}, {genome.edge_counts()[0]}"
        passed = (seconds_to_pass(score, champions, seed) for score in MARKS)
        score = f"{result.mean:.2f} ± {result.ci95:.2f}"
        row(seed, score, f"{result.clean_400:.1%}", *passed, state.generation.number, size, f"{rate / 1e6:.3g} M")
        results.append((result.mean, result.clean_400, rate))
    score, clean, rate = map(statistics.median, zip(*results, strict=True))
    row("median", f"{score:.2f}", f"{clean:.1%}", *[""] * (len(MARKS) + 2), f"{rate / 1e6:.3g} M")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset", nargs="?", default="default")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--backend")
    options = parser.parse_args()
    main(options.preset, options.seeds, options.seconds, choose_backend(options.device, options.backend))
