"""Fitting a table: search on training rows, choose on validation rows, report on test rows."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from slimeneat.backends.base import Backend
from slimeneat.backends.cpu import CPU
from slimeneat.errors import InputError, refuse_unused, require
from slimeneat.evolution.generation import skeleton
from slimeneat.evolution.learners.ridge import Ridge
from slimeneat.evolution.settings import NetworkSettings
from slimeneat.files import write_text
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.rows import Rows
from slimeneat.training.checkpoints import Champion, Checkpoint
from slimeneat.training.config import LIMITS, RunConfig, configure
from slimeneat.training.runs import SAMPLE_FILE
from slimeneat.training.tables.datasets import DATASETS, generate
from slimeneat.training.tables.model import Encoding, Predictor
from slimeneat.training.tables.table import Table, as_table, read_csv
from slimeneat.training.tasks.base import Scored, Task
from slimeneat.training.tasks.recipes import SETTLE, backprop_recipe, ridge_recipe
from slimeneat.training.trainer import Folder, run_task

MIN_ROWS, MAX_CELLS = 10, 30_000_000
Data = tuple[Table, Sequence[np.ndarray] | None]  # a table, and perhaps its parts
_PART_NAMES = ("train", "validation", "test")
_SAMPLE_ROWS = 400
_SEARCH_ROWS = 8192  # evolution learns little more from judging each genome on more


class FitConfig(RunConfig):
    may_change_on_resume = (*LIMITS, "data")  # the file may have moved; its rows are checked

    kind: Literal["fit"] = "fit"
    data: str  # a CSV file, or the name of a built-in set
    target: str | None = None
    method: Literal["ridge", "backprop"] = "ridge"
    start: Literal["minimal", "skeleton"] = "minimal"
    task: Literal["auto", "classify", "regress"] = "auto"
    ignore: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    decimal: Literal[".", ","] = "."

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.method == "ridge" and self.start != "minimal":
            raise ValueError("with the ridge method, start should be 'minimal'")
        return self

    @property
    def score_name(self) -> str:
        return "minus the error on validation rows"


class Fit(NamedTuple):
    model: Predictor
    result: dict[str, Any]


class FitTask(Task[FitConfig]):
    """Fitness is −log error on training rows. The fittest genome is champion if it has the least validation error.

    `parts` are the indices of the training, validation and test rows. By default they are a random 60, 20 and 20%.
    """

    def __init__(self, config: FitConfig, backend: Backend, table: Table, parts: Sequence[np.ndarray] | None) -> None:
        count = len(table)
        if count < MIN_ROWS:
            raise InputError(f"{table.origin} has {count} rows; fitting needs at least {MIN_ROWS}")
        shuffled = np.random.default_rng(config.seed).permutation(count)
        self.parts = parts or np.split(shuffled, [count * 3 // 5, count * 4 // 5])
        training, validation, _ = self.parts
        settle = SETTLE if config.method == "ridge" else 1
        target = config.target or "label"
        self.encoding = Encoding.learn(table, target, training, settle, config.task, config.categorical)
        if count * sum(column.width for column in self.encoding.columns) > MAX_CELLS:
            raise InputError(f"{table.origin} has more than {MAX_CELLS:,} rows × inputs")
        self.rows = self.encoding.rows(table)
        self.training = self.rows.take(training)
        self._searched = self.rows.take(training[:_SEARCH_ROWS])
        self._validation = self.rows.take(validation[:_SEARCH_ROWS])
        self._digest = hashlib.sha256(self.rows.inputs.data)
        self._digest.update(np.ascontiguousarray(self.rows.targets).data)

        inputs, outputs = self.rows.inputs.shape[2], len(self.rows.targets)
        if "population" not in config.model_fields_set:  # a new run, whose settings depend on its rows
            # A penalty near 1/rows per weight weighs size against −log error as an information criterion does.
            size_penalty = 2 / len(self._searched) + 1e-3
            recipe = ridge_recipe(size_penalty, size=60, add_unit=0.2)
            if config.method == "backprop":  # whose genes take generations to pay off
                recipe = backprop_recipe(config.start, inputs, outputs, size_penalty / 6)
            config = configure(FitConfig, recipe, config.model_dump(exclude_unset=True))
        super().__init__(config, backend, skeleton(inputs, 0 if config.method == "ridge" else outputs, config.network))
        self.blank_champion = skeleton(inputs, outputs, NetworkSettings())
        self.file_sections = self.encoding.file_sections()
        if config.method == "ridge":
            self.learner = Ridge(self._searched, SETTLE, 0.01 / len(self._searched), backend)
        else:
            require("torch")
            from slimeneat.evolution.learners.backprop import Backprop

            self.learner = Backprop(self.training, self._searched, backend)

    def first_memory(self) -> dict[str, Any]:
        return {"rows": self._digest.hexdigest()}

    def check(self, checkpoint: Checkpoint) -> None:
        if checkpoint.state.memory.get("rows") != self._digest.hexdigest():
            raise InputError(f"{self.config.data} does not hold the rows that {checkpoint.path.parent} began on")
        super().check(checkpoint)

    def fitness(self, candidates: np.ndarray) -> np.ndarray:
        self.steps += len(candidates)
        return -np.log(_error(self._searched, candidates) + 1e-3)

    def validate(self, champion: Champion, scored: Scored) -> tuple[Champion, float]:
        network = scored.genomes.take([scored.fitness.argmax()])
        if isinstance(self.learner, Ridge):
            network = self.learner.with_readout(network, self.training)
        score = -float(_error(self._validation, self._validation.predictions(network, self.encoding.settle)))
        if champion.score is None or score > champion.score:
            champion = Champion(network, self.generation.number + 1, score)
        return champion, score

    def write_extra_files(self, folder: Path) -> None:
        """Keep some rows of data with two numeric inputs, for a report to draw."""
        if [column.categories for column in self.encoding.columns] == [None, None]:
            sample = self.training.take(np.arange(min(len(self.training), _SAMPLE_ROWS)))
            rows = {"inputs": sample.inputs[0].tolist(), "targets": sample.targets.tolist()}
            write_text(folder / SAMPLE_FILE, json.dumps(rows))

    def score(self, network: Genomes, part: np.ndarray) -> dict[str, Any]:
        rows = self.rows.take(part)
        outputs = rows.predictions(network, self.encoding.settle)
        if rows.classify:
            return {"rows": len(rows), "accuracy": 1 - float(rows.wrong(outputs))}
        error = float(rows.error(outputs))
        r2 = 1 - error / variance if (variance := float(rows.targets.var())) else None
        return {"rows": len(rows), "rmse": error**0.5 * self.encoding.target.scale, "r2": r2}


def _error(rows: Rows, outputs: np.ndarray) -> np.ndarray:
    """Return the error. For classes it is bounded, so that one confident mistake cannot outweigh many rows."""
    return rows.error(outputs.clip(-1, 1) if rows.classify else outputs)


def _load(config: FitConfig) -> Data:
    """Return the config's table, and its three parts if it is a built-in set."""
    if config.data in DATASETS:
        refuse_unused(["decimal"] if config.decimal != "." else [], f"the built-in set {config.data}")
        points, labels, parts = generate(config.data, config.seed)
        return Table({"x": points[:, 0], "y": points[:, 1], "label": labels}, config.data).without(config.ignore), parts
    if config.target is None:
        raise InputError(f"name the column to predict with --target; only {', '.join(DATASETS)} need none")
    return read_csv(Path(config.data), config.decimal).without(config.ignore), None


def fit_table(settings: Mapping[str, Any], backend: Backend, data: Data | None = None, **run: Any) -> Fit:
    """Fit `data`, or else what `settings` name. Those are `FitConfig`'s, and `run` is `run_task`'s."""

    def make_task(checkpoint: Checkpoint | None) -> FitTask:
        config = configure(FitConfig, {"seconds": 20}, settings, checkpoint)
        return FitTask(config, backend, *data or _load(config))

    trainer = run_task(make_task, **run)
    task, network = trainer.task, trainer.champion.genome
    result = {
        "task": "classify" if task.rows.classify else "regress",
        **{name: task.score(network, part) for name, part in zip(_PART_NAMES, task.parts, strict=True)},
        "hidden": int(network.hidden_counts()[0]),
        "edges": int(network.edge_counts()[0]),
    }
    return Fit(Predictor(network, task.encoding), trainer.conclude(result))


def fit(
    inputs: Any,
    targets: Any,
    *,
    method: str | None = None,
    task: str | None = None,
    seed: int | None = None,
    seconds: float | None = None,
    generations: int | None = None,
    out: Folder = None,
    resume: Folder = None,
    backend: Backend = CPU,
) -> Fit:
    """Evolve a classifier or regressor, and return it as `model`, with its scores and costs as `result`.

    Args:
        inputs: A 2-D array, or a mapping or data frame of columns.
        targets: One for each row.
        method: "ridge", which is the default, or "backprop".
        task: "classify", "regress", or by default "auto", which goes by the targets.
        seed: Decides the split and the search, and is 0 by default.
        seconds: Stop after this much searching; on resume, this much more. With neither limit, it is 20.
        generations: Stop at this many in all.
        out: A new run folder. Without it, nothing is written.
        resume: A run folder to continue, on the same rows. Only the limits may change.
        backend: Where to evaluate the networks.
    """
    table = as_table(inputs)
    name = "target"
    while name in table.columns:
        name += "_"
    table = replace(table, columns=as_table({**table.columns, name: targets}).columns)
    settings = {"method": method, "task": task, "seed": seed, "seconds": seconds, "generations": generations}
    given = {key: value for key, value in settings.items() if value is not None}
    return fit_table({"data": table.origin, "target": name, **given}, backend, (table, None), out=out, resume=resume)
