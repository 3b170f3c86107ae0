"""Train a preset from several seeds, and score each champion on games that neither trained nor chose it.

python benchmarks/learning.py [PRESET] [--seeds 0 1 2 3 4] [--seconds S] [--device cuda] [--config FILE]
"""

import argparse
import statistics
import tempfile
import time

from timing import header, row

from slimeneat import evaluate, train

MARKS = (0, 1, 1.377)  # the last is the best on slimevolleygym's leaderboard


def run(seed, **arguments):
    """The clock runs from the first generation, so it counts saving but not compiling."""
    champions, started = [], []

    def observe(now):
        if not started:
            started.append(time.perf_counter() - now.seconds)
        if not champions or now.fitness != champions[-1][1].fitness:
            champions.append((time.perf_counter() - started[0], now))

    with tempfile.TemporaryDirectory() as folder:
        result = train(seed=seed, out=folder, callback=observe, **arguments)
        seconds = time.perf_counter() - started[0]
    return result, result.metrics.steps / seconds, [*champions, (seconds, result)]


def seconds_to_pass(score, champions, seed):
    passed = (at for at, then in champions if evaluate(then.network, seed=seed).mean > score)
    return next((f"{at:.1f} s" for at in passed), "never")


def main(seeds, **arguments):
    print(arguments)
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
        trained, rate, champions = run(seed, **arguments)
        result, genome = evaluate(trained.network, seed=seed), trained.network.genome
        size = f"{genome.hidden_counts()[0]}, {genome.edge_counts()[0]}"
        passed = (seconds_to_pass(score, champions, seed) for score in MARKS)
        score = f"{result.mean:.2f} ± {result.ci95:.2f}"
        row(seed, score, f"{result.clean_400:.1%}", *passed, trained.generations, size, f"{rate / 1e6:.3g} M")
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
    parser.add_argument("--config")
    main(**vars(parser.parse_args()))
