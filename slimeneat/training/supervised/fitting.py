"""Fitting a table: search on training rows, choose on validation rows, report on test rows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from slimeneat.compute.device import CPU, Backend
from slimeneat.errors import InputError, check_choice, require
from slimeneat.networks.genomes import Genomes
from slimeneat.training.evolution.founders import skeleton
from slimeneat.training.evolution.settings import Evolution
from slimeneat.training.supervised.datasets import generate
from slimeneat.training.supervised.encoding import Encoding
from slimeneat.training.supervised.predictor import Predictor
from slimeneat.training.supervised.recipes import SETTLE, backprop_recipe, ridge_recipe
from slimeneat.training.supervised.responses import predictions
from slimeneat.training.supervised.ridge import Ridge
from slimeneat.training.supervised.rows import Rows
from slimeneat.training.supervised.search import Step, search
from slimeneat.training.supervised.tables import Table, as_table
from slimeneat.training.supervised.trials import Candidate, Trial

if TYPE_CHECKING:
    from slimeneat.training.supervised.backprop import Backprop

MIN_ROWS, MAX_CELLS = 10, 30_000_000
_STARTS = {"ridge": ("minimal",), "backprop": ("minimal", "skeleton")}
_SAMPLE_ROWS = 400
_SEARCH_ROWS = 8192  # evolution learns little more from judging each genome on more


@dataclass(frozen=True)
class Problem:
    table: Table
    target: str
    task: str = "auto"
    categorical: Collection[str] = ()
    parts: Sequence[np.ndarray] | None = None  # training, validation and test rows; unset, a random 60, 20 and 20%

    @staticmethod
    def built_in(name: str, seed: int) -> Problem:
        points, labels, parts = generate(name, seed)
        return Problem(Table({"x": points[:, 0], "y": points[:, 1], "label": labels}, name), "label", parts=parts)

    def split(self, seed: int) -> Sequence[np.ndarray]:
        count = len(self.table)
        if count < MIN_ROWS:
            raise InputError(f"{self.table.origin} has {count} rows; fitting needs at least {MIN_ROWS}")
        return self.parts or np.split(np.random.default_rng(seed).permutation(count), [count * 3 // 5, count * 4 // 5])


@dataclass(frozen=True)
class Fit:
    model: Predictor
    result: dict[str, Any]


def fit_problem(
    problem: Problem, trial: Trial, method: str = "ridge", start: str = "minimal", backend: Backend = CPU
) -> Fit:
    check_choice("method", method, _STARTS)
    check_choice(f"with the {method} method, start", start, _STARTS[method])
    check_choice("task", problem.task, ("auto", "classify", "regress"))
    parts, settle = problem.split(trial.seed), SETTLE if method == "ridge" else 1
    encoding = Encoding.learn(problem.table, problem.target, parts[0], settle, problem.task, problem.categorical)
    if len(problem.table) * sum(column.width for column in encoding.columns) > MAX_CELLS:
        raise InputError(f"{problem.table.origin} has more than {MAX_CELLS:,} rows × inputs")
    rows = encoding.rows(problem.table)
    searched, validation = rows.take(parts[0][:_SEARCH_ROWS]), rows.take(parts[1][:_SEARCH_ROWS])
    fitter, settings, template = _plan(method, start, searched, rows.take(parts[0]), trial.seed, backend)

    def nominate(step: Step, _: Candidate | None) -> Candidate:
        genomes = step.generation.genomes
        best = (step.fitness - settings.population.size_penalty * genomes.complexity()).argmax()
        network = fitter.network(genomes.take([best]))
        return Candidate((float(_error(validation, predictions(network, validation, settle))),), network)

    steps = search(fitter, lambda outputs: -np.log(_error(searched, outputs) + 1e-3), template, settings, trial.seed)
    task = {"kind": "fit", "data": problem.table.origin, "target": problem.target, "method": method}
    config = {"task": task, **settings.model_dump(exclude_none=True)}
    on_a_plane = [column.categories for column in encoding.columns] == [None, None]
    sample = rows.take(parts[0][:_SAMPLE_ROWS]) if on_a_plane else None
    champion, last = trial.run(
        steps, nominate, lambda network: Predictor(network, encoding).document(), config, sample=sample
    )
    model = Predictor(champion.network, encoding)
    result = {
        "task": "classify" if rows.classify else "regress",
        **{
            name: _score(model, rows.take(part))
            for name, part in zip(("train", "validation", "test"), parts, strict=True)
        },
        "hidden": int(model.network.hidden_counts()[0]),
        "edges": int(model.network.edge_counts()[0]),
        "generations": last.generation,
        "seconds": last.seconds,
    }
    trial.conclude(result)
    return Fit(model, result)


def _error(rows: Rows, outputs: np.ndarray) -> np.ndarray:
    """For classes it is bounded, so that one confident mistake cannot outweigh many right rows."""
    return rows.error(outputs.clip(-1, 1) if rows.classify else outputs)


def _plan(
    method: str, start: str, searched: Rows, training: Rows, seed: int, backend: Backend
) -> tuple[Ridge | Backprop, Evolution, Genomes]:
    """Fitness is −log error, so a penalty near 1/rows per weight weighs size as an information criterion does."""
    inputs, outputs, size_penalty = searched.inputs.shape[2], len(searched.targets), 2 / len(searched) + 1e-3
    if method == "ridge":
        settings = ridge_recipe(size_penalty, size=60, add_unit=0.2)
        ridge = Ridge(searched, SETTLE, 0.01 / len(searched), backend, training)
        return ridge, settings, skeleton(inputs, 0, settings.network)
    require("torch", "torch")
    from slimeneat.training.supervised.backprop import Backprop

    settings = backprop_recipe(start, inputs, outputs, size_penalty / 6)  # a gene takes generations to pay off
    return Backprop(training, searched, seed, backend), settings, skeleton(inputs, outputs, settings.network)


def _score(model: Predictor, rows: Rows) -> dict[str, Any]:
    outputs = predictions(model.network, rows, model.encoding.settle)
    if rows.classify:
        return {"rows": len(rows), "accuracy": 1 - float(rows.wrong(outputs))}
    error, variance = float(rows.error(outputs)), float(rows.targets.var())
    return {
        "rows": len(rows),
        "rmse": error**0.5 * model.encoding.target.scale,
        "r2": 1 - error / variance if variance else None,
    }


def fit(
    inputs: Any,
    targets: Any,
    *,
    method: str = "ridge",
    task: str = "auto",
    seed: int = 0,
    seconds: float = 20.0,
    generations: int | None = None,
    out: str | PathLike[str] | None = None,
    backend: Backend = CPU,
) -> Fit:
    """Fit a 2-D array, or a mapping or data frame of columns, to one target per row."""
    table = as_table(inputs)
    name = "target"
    while name in table.columns:
        name += "_"
    table = replace(table, columns=as_table({**table.columns, name: targets}).columns)
    trial = Trial(seed, seconds, generations, Path(out) if out else None)
    return fit_problem(Problem(table, name, task), trial, method, backend=backend)
