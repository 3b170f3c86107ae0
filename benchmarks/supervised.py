"""The supervised track's figures.

    python benchmarks/supervised.py parity | generalisation
    python benchmarks/supervised.py ridge | minimal | skeleton [SECONDS [SET ...]]

The second form fits the built-in sets, by ridge or by backprop from either start, beside a support vector machine.
"""

import multiprocessing
import statistics
import sys
from functools import partial

import numpy as np
from timing import header, row

from slimeneat.backends.cpu import CPU, CpuBackend
from slimeneat.training.tables.datasets import DATASETS, generate
from slimeneat.training.tasks.fit import fit_table
from slimeneat.training.tasks.parity import solve

SEEDS = range(5)


def spread(values, style):
    return f"{statistics.median(values):{style}} ({min(values):{style}}–{max(values):{style}})"


def tables(*cases):
    header("Task", "Solved", "Seconds", "Generations", "Hidden units", "Right on unseen rows")
    for name, task, seconds, shrink in cases:
        results = [solve(task | {"seed": seed, "seconds": seconds, "shrink": shrink}, CPU) for seed in SEEDS]
        columns = {key: [result[key] for result in results] for key in results[0]}
        costs = spread(columns["seconds"], ".2f"), spread(columns["generations"], "d"), spread(columns["hidden"], "d")
        unseen = ", ".join(f"{share:.1%}" for share in columns.get("test_accuracy", []))
        row(name, f"{sum(columns['solved'])}/{len(SEEDS)}", *costs, unseen)


def parity():
    tables(
        ("7 bits", {"bits": 7}, 3, False),
        ("7 bits, `--shrink --seconds 3`", {"bits": 7}, 3, True),
        ("10 bits", {"bits": 10}, 60, False),
        ("12 bits", {"bits": 12}, 300, False),
        ("7 bits, `--table inverted`", {"bits": 7, "table": "inverted"}, 60, False),
        ("6 bits, `--table random`", {"bits": 6, "table": "random"}, 60, False),
    )


def generalisation():
    tables(
        ("8 bits, `--holdout 0.25`", {"bits": 8, "holdout": 0.25}, 60, False),
        ("8 bits, `--holdout 0.75`", {"bits": 8, "holdout": 0.75}, 60, False),
        ("8 bits, `--sequence`", {"bits": 8, "sequence": True}, 20, False),
        ("8 bits, `--sequence --shrink --seconds 5`", {"bits": 8, "sequence": True}, 5, True),
    )


def svm_accuracy(name, seed, parts_used):
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    points, labels, parts = generate(name, seed)
    known, grid = np.concatenate(parts[:parts_used]), {"C": np.logspace(-1, 3, 5), "gamma": np.logspace(-2, 0.5, 6)}
    return GridSearchCV(SVC(), grid).fit(points[known], labels[known]).score(points[parts[2]], labels[parts[2]])


def fit_on_one_core(name, method, start, seconds, seed):
    result = fit_table(
        {"data": name, "method": method, "start": start, "seconds": seconds, "seed": seed}, CpuBackend(1)
    ).result
    return result["test"]["accuracy"], result["hidden"]


def sets(method, start, seconds=10, *names):
    """Each fit gets one core, and two run at a time."""
    names = names or DATASETS
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        jobs = [(name, method, start, float(seconds), seed) for name in names for seed in SEEDS]
        results = iter(pool.starmap(fit_on_one_core, jobs, chunksize=1))
    header("Set", "Test accuracy", "Hidden units", "SVM", "SVM, also on the validation rows")
    for name in names:
        accuracy, hidden = zip(*(next(results) for _ in SEEDS), strict=True)
        peers = (spread([svm_accuracy(name, seed, used) for seed in SEEDS], ".3f") for used in (1, 2))
        row(name, spread(accuracy, ".3f"), spread(hidden, "d"), *peers)


STUDIES = {
    "parity": parity,
    "generalisation": generalisation,
    "ridge": partial(sets, "ridge", "minimal"),
    "minimal": partial(sets, "backprop", "minimal"),
    "skeleton": partial(sets, "backprop", "skeleton"),
}
if __name__ == "__main__":
    STUDIES[sys.argv[1]](*sys.argv[2:])
