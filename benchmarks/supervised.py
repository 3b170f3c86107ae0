"""The supervised track's figures.

    python benchmarks/supervised.py parity | generalisation | small-spiral
    python benchmarks/supervised.py ridge | minimal | skeleton [SECONDS [SET ...]]

The second form fits the built-in sets, by ridge or by backprop from either start, beside a support vector machine.
"""

import multiprocessing
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from timing import header, row

import slimeneat
from slimeneat.backends.cpu import CPU
from slimeneat.training.tables.datasets import DATASETS, generate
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


def svm_accuracy(name, seed):
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    points, labels, parts = generate(name, seed)
    known, grid = np.concatenate(parts[:2]), {"C": np.logspace(-1, 3, 5), "gamma": np.logspace(-2, 0.5, 6)}
    return GridSearchCV(SVC(), grid).fit(points[known], labels[known]).score(points[parts[2]], labels[parts[2]])


def fit_on_one_core(name, method, start, seconds, seed):
    result = slimeneat.fit(name, method=method, start=start, seconds=seconds, seed=seed, threads=1).result
    return result["test"]["accuracy"], result["hidden"]


def sets(method, start, seconds=10, *names):
    """Each fit gets one core, and two run at a time."""
    names = names or DATASETS
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        jobs = [(name, method, start, float(seconds), seed) for name in names for seed in SEEDS]
        results = iter(pool.starmap(fit_on_one_core, jobs, chunksize=1))
    header("Set", "Test accuracy", "Hidden units", "SVM")
    for name in names:
        accuracy, hidden = zip(*(next(results) for _ in SEEDS), strict=True)
        peer = [svm_accuracy(name, seed) for seed in SEEDS]
        row(name, spread(accuracy, ".3f"), spread(hidden, "d"), spread(peer, ".3f"))


def small_spiral():
    """Fit a CSV file of 200 rows with the default limit, and score the saved model on 5,000 other points."""
    header("Method", "Accuracy on new points", "Its own estimate")
    for method in ("ridge", "backprop"):
        scores, estimates = [], []
        for seed in SEEDS:
            points, labels, (rows, _, unseen) = generate("spiral", seed)
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, "spiral.csv")
                np.savetxt(file, np.c_[points, labels][rows], "%g", ",", header="x,y,arm", comments="")
                model, result = slimeneat.fit(file, "arm", method=method, seed=seed)
            scores.append((model.predict(points[unseen]) == labels[unseen]).mean())
            estimates.append(result["test"]["accuracy"])
        row(method, spread(scores, ".3f"), spread(estimates, ".3f"))


STUDIES = {
    "parity": parity,
    "generalisation": generalisation,
    "small-spiral": small_spiral,
    "ridge": partial(sets, "ridge", "minimal"),
    "minimal": partial(sets, "backprop", "minimal"),
    "skeleton": partial(sets, "backprop", "skeleton"),
}
if __name__ == "__main__":
    STUDIES[sys.argv[1]](*sys.argv[2:])
