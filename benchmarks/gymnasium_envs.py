"""Train on Gymnasium envs with the default settings, and score each champion on 100 fresh episodes.

python benchmarks/gymnasium_envs.py ID SECONDS [--seeds 0 1 2 3 4] [--config FILE]

The Box2D envs need: pip install box2d
"""

import argparse
import statistics
import time

from timing import header, row

import slimeneat


def main(env, seconds, seeds, config):
    header("Seed", "Score", "Stopped by", "Seconds", "Generations", "Hidden, edges", "Steps/s")
    results = []
    for seed in seeds:
        started = time.perf_counter()
        run = slimeneat.train(env=env, seconds=seconds, seed=seed, config=config)
        elapsed = time.perf_counter() - started
        result, genome = slimeneat.evaluate(run.network, seed=seed), run.network.genome
        size = f"{genome.hidden_counts()[0]}, {genome.edge_counts()[0]}"
        rate = f"{run.metrics.steps / run.metrics.seconds / 1e3:.0f} k"
        row(
            seed,
            f"{result.mean:.4g} ± {result.ci95:.2g}",
            run.stopped_by,
            f"{elapsed:.1f}",
            run.generations,
            size,
            rate,
        )
        results.append((result.mean, elapsed))
    score, elapsed = map(statistics.median, zip(*results, strict=True))
    row("median", f"{score:.4g}", "", f"{elapsed:.1f}", "", "", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env")
    parser.add_argument("seconds", type=float)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--config")
    main(**vars(parser.parse_args()))
