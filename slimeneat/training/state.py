"""What a resumable run holds between generations, and the step from one to the next. A subclass supplies the task."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Self

import numpy as np
from pydantic import Field

from slimeneat.compute.device import Backend
from slimeneat.errors import InputError
from slimeneat.files import Model, validate, write_text
from slimeneat.networks.files import CHAMPION_FILE, document_from_genome, dump_document, genome_from_document
from slimeneat.networks.genomes import Genomes
from slimeneat.training.checkpoints import Count, load_checkpoint, save_checkpoint
from slimeneat.training.config import AnyConfig
from slimeneat.training.evolution.generation import Generation, Outcome
from slimeneat.training.runs import CHECKPOINT_FILE, CONFIG_FILE


class Metrics(NamedTuple):
    """A row of metrics.csv. docs/training.md describes the columns."""

    generation: int
    seconds: float
    steps: int
    steps_per_second: int
    best_fitness: float
    mean_fitness: float
    fresh_score: float | None
    champion_score: float | None
    species: int
    hidden: float
    edges: float


class Champion(NamedTuple):
    genome: Genomes
    generation: int = 0
    score: float | None = None  # on the games that chose it, so a little flattering; None until it has played


class Verdict(NamedTuple):
    champion: Champion
    fresh_score: float | None = None  # the fittest genome's, on games that did not choose it
    steps: int = 0


class Record(Model):
    """The run's part of a checkpoint's header."""

    kind: str = "volleyball"
    config: dict[str, Any]
    opponent: dict[str, Any] | None = None
    champion: dict[str, Any]
    champion_generation: Count
    champion_score: float | None
    seconds: float = Field(ge=0)
    steps: int = Field(ge=0, lt=2**63)


@dataclass(frozen=True, kw_only=True)
class State(ABC, Generic[AnyConfig]):
    KIND: ClassVar[str]

    config: AnyConfig
    generation: Generation  # bred but not yet played, so its number is also how many are done
    champion: Champion
    seconds: float = 0.0
    steps: int = 0

    @abstractmethod
    def play(self, backend: Backend) -> tuple[Self, np.ndarray, int]:
        """The state after anything that the generation learns, its candidates' fitness, and the steps played."""

    @abstractmethod
    def judge(self, outcome: Outcome, backend: Backend) -> Verdict:
        """Who is champion, now that the generation has played."""

    def succeeded_by(self, outcome: Outcome) -> Self:
        return replace(self, generation=outcome.next)

    def advance(self, backend: Backend) -> tuple[Self, Metrics]:
        """Play one generation and breed the next. Only the timings depend on anything but the state."""
        started = time.perf_counter()
        return self.conclude(self.play(backend), backend, started)

    def conclude(self, results: tuple[Self, np.ndarray, int], backend: Backend, started: float) -> tuple[Self, Metrics]:
        """The rest of `advance`, for a generation that began at `started` and whose `play` gave `results`."""
        played, fitness, steps = results
        outcome, genomes = played.generation.breed(fitness, self.config), played.generation.genomes
        verdict, following = played.judge(outcome, backend), played.succeeded_by(outcome)
        steps, seconds = steps + verdict.steps, time.perf_counter() - started
        state = replace(following, champion=verdict.champion, seconds=self.seconds + seconds, steps=self.steps + steps)
        return state, Metrics(
            generation=state.generation.number,
            seconds=state.seconds,
            steps=state.steps,
            steps_per_second=round(steps / seconds),
            best_fitness=float(outcome.fitness.max()),
            mean_fitness=float(outcome.fitness.mean()),
            fresh_score=verdict.fresh_score,
            champion_score=state.champion.score,
            species=len(self.generation.species),
            hidden=float(genomes.hidden_counts().mean()),
            edges=float(genomes.edge_counts().mean()),
        )

    @abstractmethod
    def rehearse(self, backend: Backend) -> None:
        """Call the kernels, so that compiling does not count as training."""

    @property
    def is_finished(self) -> bool:
        seconds, generations = self.config.seconds, self.config.generations
        return bool(seconds and self.seconds >= seconds) or bool(generations and self.generation.number >= generations)

    def describe_end(self) -> str:
        return "This run has reached its limit; --seconds or a higher --generations takes it further."

    def describe_score(self) -> str:
        return f"score {self.champion.score:+.2f}"

    def champion_document(self) -> dict[str, Any]:
        return {**document_from_genome(self.champion.genome), "about": {"generation": self.champion.generation}}

    def save(self, folder: Path) -> None:
        self._save(folder, {})

    def _save(self, folder: Path, others: dict[str, Genomes | None], opponent: dict[str, Any] | None = None) -> None:
        """The checkpoint holds everything; the other two files are copies for people."""
        record = Record(
            kind=self.KIND,
            config=self.config.model_dump(),
            opponent=opponent,
            champion=self.champion_document(),
            champion_generation=self.champion.generation,
            champion_score=self.champion.score,
            seconds=self.seconds,
            steps=self.steps,
        )
        save_checkpoint(folder / CHECKPOINT_FILE, self.generation, record.model_dump(), others)
        write_text(folder / CONFIG_FILE, self.config.to_toml())
        if self.champion.score is not None:
            write_text(folder / CHAMPION_FILE, dump_document(record.champion))


class Saved(NamedTuple):
    """A checkpoint that has been read, but not yet given to its kind of state."""

    path: Path
    generation: Generation
    record: Record
    others: dict[str, Genomes]

    @staticmethod
    def read(folder: Path) -> Saved:
        path = folder / CHECKPOINT_FILE
        generation, header, others = load_checkpoint(path)
        return Saved(path, generation, validate(Record, header, path), others)

    def fields(self, model: type[AnyConfig]) -> dict[str, Any]:
        """Those that every `State` has."""
        record, genomes = self.record, self.generation.genomes
        genome = genome_from_document(record.champion, self.path)
        if (genome.inputs, genome.outputs) != (genomes.inputs, genomes.outputs):
            raise self.damaged("its population does not match its champion")
        if (record.champion_score is None) != (self.generation.number == 0):
            raise self.damaged("its champion's score does not match its generation")
        return {
            "config": validate(model, record.config, self.path),
            "generation": self.generation,
            "champion": Champion(genome, record.champion_generation, record.champion_score),
            "seconds": record.seconds,
            "steps": record.steps,
        }

    def damaged(self, reason: str) -> InputError:
        return InputError(f"{self.path} is damaged: {reason}")
