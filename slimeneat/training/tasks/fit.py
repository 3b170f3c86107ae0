"""The task of fitting a table: search on training rows, choose on validation rows, and report on test rows."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from slimeneat.backends.base import Backend
from slimeneat.errors import InputError, require
from slimeneat.evolution.generation import skeleton
from slimeneat.evolution.learners.leave_one_out import LeaveOneOutRidge
from slimeneat.evolution.learners.ridge import with_readout
from slimeneat.evolution.settings import NetworkSettings
from slimeneat.files import write_text
from slimeneat.training.checkpoints import Champion, Checkpoint
from slimeneat.training.config import LIMITS, RunConfig, configure
from slimeneat.training.runs import SAMPLE_FILE
from slimeneat.training.tables.examples import Roles, prepare
from slimeneat.training.tables.final import backprop_refit, ridge_refit
from slimeneat.training.tables.scores import scores
from slimeneat.training.tables.table import Conventions, Table, Words
from slimeneat.training.tasks.base import Scored, Task
from slimeneat.training.tasks.recipes import SETTLE, backprop_recipe, table_recipe

_SAMPLE_ROWS = 400
_SEARCH_ROWS = 8192  # evolution learns little more from judging each genome on more


class FitConfig(RunConfig, Conventions):
    may_change_on_resume = (*LIMITS, "data")  # the file may have moved; its rows are checked

    kind: Literal["fit"] = "fit"
    data: str  # a CSV file, or the name of a built-in set
    target: str | None = None
    method: Literal["ridge", "backprop"] = "ridge"
    start: Literal["minimal", "skeleton"] = "minimal"
    task: Literal["auto", "classify", "regress"] = "auto"
    ignore: Words = ()
    categorical: Words = ()
    keep: Words = ()

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.method == "ridge" and self.start != "minimal":
            raise ValueError("with the ridge method, start should be 'minimal'")
        return self

    @property
    def score_name(self) -> str:
        return "minus the error on validation rows"


class FitTask(Task[FitConfig]):
    """Fitness is −log error on training rows. The fittest genome is champion if it has the least validation error.

    `finish` fits the champion's weights again: to all but the test rows, for `scores`, and then to every row.
    """

    def __init__(self, config: FitConfig, backend: Backend, table: Table, parts: Sequence[np.ndarray] | None) -> None:
        roles = Roles(config.target or "label", config.task, config.ignore, config.categorical, config.keep)
        settle = SETTLE if config.method == "ridge" else 1
        self.encoding, self.rows, self.parts, self.notes = prepare(table, roles, settle, config.seed, parts)
        training, validation, _ = self.parts
        self._searched = self.rows.take(training[:_SEARCH_ROWS])
        self._validation = self.rows.take(validation[:_SEARCH_ROWS])
        self._digest = hashlib.sha256(np.ascontiguousarray(self.rows.inputs).data)
        self._digest.update(np.ascontiguousarray(self.rows.targets).data)
        self.scores: dict[str, Any] = {}

        inputs, outputs = self.rows.inputs.shape[2], len(self.rows.targets)
        if "population" not in config.model_fields_set:  # a new run, whose settings depend on its rows
            recipe = table_recipe(inputs, len(self._searched))
            if config.method == "backprop":
                recipe = backprop_recipe(config.start, inputs, outputs, len(self._searched))
            config = configure(FitConfig, recipe, config.model_dump(exclude_unset=True))
        super().__init__(config, backend, skeleton(inputs, 0 if config.method == "ridge" else outputs, config.network))
        self.blank_champion = skeleton(inputs, outputs, NetworkSettings())
        self.file_sections = self.encoding.file_sections()
        if config.method == "ridge":
            self.learner = LeaveOneOutRidge(self._searched, SETTLE, backend)
        else:
            require("torch")
            from slimeneat.evolution.learners.backprop import Backprop

            self.learner = Backprop(self.rows.take(training), self._searched, backend)

    def first_memory(self) -> dict[str, Any]:
        return {"rows": self._digest.hexdigest(), "graph": self.template}  # the champion's, before any readout

    def check(self, checkpoint: Checkpoint) -> None:
        if checkpoint.state.memory.get("rows") != self._digest.hexdigest():
            raise InputError(f"{self.config.data} does not hold the rows that {checkpoint.path.parent} began on")
        super().check(checkpoint)

    def fitness(self, candidates: np.ndarray) -> np.ndarray:
        self.steps += len(candidates)
        return -np.log(candidates + 1e-3)

    def validate(self, champion: Champion, scored: Scored) -> tuple[Champion, float]:
        network = graph = scored.genomes.take([scored.fitness.argmax()])
        if isinstance(self.learner, LeaveOneOutRidge):
            network = with_readout(graph, self.learner.readout(graph))
        score = -float(self._validation.bounded_error(self._validation.predictions(network, self.encoding.settle)))
        if champion.score is None or score > champion.score:
            champion = Champion(network, self.generation.number + 1, score)
            self.memory["graph"] = graph
        return champion, score

    def finish(self, champion: Champion) -> Champion:
        training, validation, test = self.parts
        seen = self.rows.take(np.random.default_rng(self.config.seed).permutation(np.append(training, validation)))
        settle, target = self.encoding.settle, self.encoding.target
        if self.config.method == "ridge":
            refit = ridge_refit(self.memory["graph"], settle, self._searched, self._validation, seen)
        else:
            refit = backprop_refit(champion.genome, self._validation, self.backend, self.config.seed)
        network = refit.fitted_to(seen)
        if len(test):
            for name, rows in {"train": seen, "test": self.rows.take(test)}.items():
                self.scores[name] = scores(rows.predictions(network, settle), rows, seen, target)
            network = refit.fitted_to(self.rows)
        if target.classes:
            target = target.model_copy(update={"temperature": refit.temperature})
            self.encoding = self.encoding.model_copy(update={"target": target})
            self.file_sections = self.encoding.file_sections()
        return champion._replace(genome=network)

    def write_extra_files(self, folder: Path) -> None:
        """Keep some rows of data with two numeric inputs, for a report to draw."""
        if [column.categories for column in self.encoding.columns] == [None, None] and self.template.inputs == 2:
            sample = self._searched.take(slice(_SAMPLE_ROWS))
            rows = {"inputs": sample.inputs[0].tolist(), "targets": sample.targets.tolist()}
            write_text(folder / SAMPLE_FILE, json.dumps(rows))
