"""Truth tables, parity above all, fitted by an evolved graph of tanh units and a ridge readout."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from slimeneat.backends.base import Backend
from slimeneat.evolution.generation import skeleton
from slimeneat.evolution.learners.ridge import Ridge
from slimeneat.evolution.settings import NetworkSettings
from slimeneat.networks.rows import Rows, class_targets
from slimeneat.training.checkpoints import Champion, Checkpoint, State
from slimeneat.training.config import RunConfig, configure
from slimeneat.training.tables.encoding import Column, Encoding, Target
from slimeneat.training.tasks.base import Scored, Task
from slimeneat.training.tasks.recipes import FOR_SEQUENCES, SETTLE, ridge_recipe
from slimeneat.training.trainer import run_task

MAX_BITS, MAX_SEQUENCE_BITS = 16, 12
RIDGE_PENALTY, SIZE_PENALTY = 1e-7, 0.15
LONG_SEQUENCES, LONG_LENGTH = 1000, 1000
_FADE = 0.99


class ParityConfig(RunConfig):
    kind: Literal["parity"] = "parity"
    bits: int
    table: Literal["parity", "inverted", "random"] = "parity"  # parity with some inputs flipped; a coin flip per row
    holdout: float = Field(default=0.0, ge=0, le=0.9)  # the share of rows kept from both fitting and selection
    sequence: bool = False  # one bit per step, with the parity so far wanted after each
    shrink: bool = False  # once solved, go on in search of fewer units

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if not 2 <= self.bits <= (MAX_SEQUENCE_BITS if self.sequence else MAX_BITS):
            raise ValueError(f"bits should be from 2 to {MAX_BITS}, or to {MAX_SEQUENCE_BITS} for a sequence")
        if self.sequence and (self.holdout or self.table != "parity"):
            raise ValueError("a sequence is plain parity, and is tested on longer sequences rather than held-out rows")
        return self

    @property
    def score_name(self) -> str:
        return "share of rows right"

    def rows(self) -> tuple[Rows, Rows | None]:
        """Return the rows to fit, and any to test on."""
        rng = np.random.default_rng(self.seed)
        bits = np.arange(2**self.bits)[:, None] >> np.arange(self.bits) & 1
        if self.sequence:
            return _sequences(bits), _sequences(rng.integers(2, size=(LONG_SEQUENCES, LONG_LENGTH)))
        flipped = bits ^ rng.integers(2, size=self.bits) if self.table == "inverted" else bits
        labels = rng.integers(2, size=len(bits)) if self.table == "random" else bits.sum(axis=1) % 2
        whole = Rows(2.0 * flipped[None] - 1, class_targets(labels, 2), classify=True)
        if not self.holdout:
            return whole, None
        held_count = min(max(1, round(self.holdout * len(whole))), len(whole) - 1)
        held, kept = np.split(rng.permutation(len(whole)), [held_count])
        return whole.take(kept), whole.take(held)


def _sequences(bits: np.ndarray) -> Rows:
    return Rows(2.0 * bits.T[..., None] - 1, class_targets(bits.cumsum(axis=1).T % 2, 2), classify=True)


def table_fitness(rows: Rows, predictions: np.ndarray) -> np.ndarray:
    """Score predictions by logs, which keep progress visible when only a few rows are still wrong."""
    return -np.log(rows.error(predictions) + 1e-3) - np.log(rows.wrong(predictions) + 0.02)


class ParityTask(Task[ParityConfig]):
    """The champion has the most rows right, then the fewest units, then the highest fitness.

    Until it has every row right, the size penalty fades, so that it cannot trap the search.
    """

    def __init__(self, config: ParityConfig, backend: Backend, outputs: int = 0) -> None:
        self.rows, self.test_rows = config.rows()
        inputs = self.rows.inputs.shape[2]
        super().__init__(config, backend, skeleton(inputs, outputs, config.network))
        self.blank_champion = skeleton(inputs, 1, NetworkSettings())
        self.settle = 1 if config.sequence else SETTLE
        self.learner = self._ridge = Ridge(self.rows, self.settle, RIDGE_PENALTY, backend)
        if config.sequence:
            self.file_sections = {"about": {"use": "feed −1 or +1 per step; above 0 means odd so far"}}
        else:
            columns = [Column(name=f"x{bit}", centre=0.5, scale=0.5) for bit in range(config.bits)]
            target = Target(name="odd" if config.table == "parity" else "label", classes=[0, 1])
            self.file_sections = Encoding(columns=columns, target=target, settle=SETTLE).file_sections()

    def first_memory(self) -> dict[str, Any]:
        return {"size_penalty": self.config.population.size_penalty, "champion_fitness": 0.0}

    @property
    def size_penalty(self) -> float:
        return self.memory["size_penalty"]

    def fitness(self, candidates: np.ndarray) -> np.ndarray:
        self.steps += len(candidates)
        return table_fitness(self.rows, candidates)

    def validate(self, champion: Champion, scored: Scored) -> tuple[Champion, None]:
        if champion.score != 1:
            self.memory["size_penalty"] *= _FADE
        right = 1 - self.rows.wrong(scored.candidates)
        hidden = scored.genomes.hidden_counts()
        best = np.lexsort((-scored.candidate_fitness, hidden, -right))[0]
        tie_breaks = -hidden[best], float(scored.candidate_fitness[best])
        to_beat = champion.score or 0.0, -champion.genome.hidden_counts()[0], self.memory["champion_fitness"]
        if champion.score is None or (right[best], *tie_breaks) > to_beat:
            network = self._ridge.with_readout(scored.genomes.take([best]))
            right_as_saved = 1 - float(self.rows.wrong(self.rows.predictions(network, self.settle)))
            if champion.score is None or (right_as_saved, *tie_breaks) > to_beat:
                self.memory["champion_fitness"] = float(scored.candidate_fitness[best])
                champion = Champion(network, self.generation.number + 1, right_as_saved)
        return champion, None

    def is_solved(self, state: State) -> bool:
        return state.champion.score == 1 and not self.config.shrink


def solve(settings: Mapping[str, Any], backend: Backend, **run: Any) -> dict[str, Any]:
    """Search until every row is right, or to a limit. `settings` are `ParityConfig`'s, and `run` `run_task`'s."""

    def make_task(checkpoint: Checkpoint | None) -> ParityTask:
        config = configure(ParityConfig, {"seconds": 60}, settings, checkpoint)
        if not checkpoint:
            size_penalty = SIZE_PENALTY / (1 + (1 if config.sequence else config.bits))
            recipe = ridge_recipe(size_penalty, **(FOR_SEQUENCES if config.sequence else {}))
            config = configure(ParityConfig, recipe | {"seconds": 60}, settings)
        return ParityTask(config, backend)

    trainer = run_task(make_task, **run)
    task, champion = trainer.task, trainer.champion
    result = {
        "bits": task.config.bits,
        "solved": champion.score == 1,
        "accuracy": champion.score,
        "hidden": int(champion.genome.hidden_counts()[0]),
        "evaluations": trainer.state.steps,
    }
    if test := task.test_rows:
        result["test_accuracy"] = 1 - float(test.wrong(test.predictions(champion.genome, task.settle)))
    return trainer.conclude(result)
