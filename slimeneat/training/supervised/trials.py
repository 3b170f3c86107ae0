"""Running a search to its limit, keeping its best network, and writing its run folder."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from slimeneat.errors import InputError
from slimeneat.files import write_text
from slimeneat.networks.files import CHAMPION_FILE, dump_document
from slimeneat.networks.genomes import Genomes
from slimeneat.training.run_log import RunLog
from slimeneat.training.runs import CONFIG_FILE, RESULT_FILE, SAMPLE_FILE, claim, create_run
from slimeneat.training.supervised.rows import Rows
from slimeneat.training.supervised.search import Step


class Candidate(NamedTuple):
    rank: tuple[float, ...]  # lower is better; the first number is shown as its error
    network: Genomes


class Metrics(NamedTuple):
    generation: int
    seconds: float
    evaluations: int
    best_fitness: float
    mean_fitness: float
    champion_error: float
    species: int
    hidden: float
    edges: float


@dataclass(frozen=True)
class Trial:
    """How a search is run. `generations` lifts the time limit, and makes the result depend on the seed alone."""

    seed: int = 0
    seconds: float = 60.0
    generations: int | None = None
    folder: Path | None = None
    observe: Callable[[Metrics], None] | None = None

    def __post_init__(self) -> None:
        if not self.seconds > 0 or self.seed < 0 or (self.generations is not None and self.generations < 1):
            raise InputError("seconds and generations should be above 0, and the seed at least 0")

    def run(
        self,
        steps: Iterable[Step],
        nominate: Callable[[Step, Candidate | None], Candidate | None],
        describe: Callable[[Genomes], dict[str, Any]],
        config: dict[str, Any],
        is_enough: Callable[[Candidate], bool] = lambda _: False,
        sample: Rows | None = None,
    ) -> tuple[Candidate, Metrics]:
        """`nominate` offers a generation's best to beat the champion; `describe` gives a network's document.

        `sample` is kept for a report to draw.
        """
        champion = None
        with self._recording(config, describe) as record:
            if self.folder and sample:
                rows = {"inputs": sample.inputs[0].tolist(), "targets": sample.targets.tolist()}
                write_text(self.folder / SAMPLE_FILE, json.dumps(rows))
            for step in steps:
                candidate = nominate(step, champion)
                if candidate and (not champion or candidate.rank < champion.rank):
                    champion = candidate
                assert champion
                metrics = _metrics(step, champion)
                record(step, metrics, champion)
                if self.observe:
                    self.observe(metrics)
                over = metrics.generation >= self.generations if self.generations else step.seconds >= self.seconds
                if over or is_enough(champion):
                    return champion, metrics
        raise AssertionError("a search has no end")

    def conclude(self, result: dict[str, Any]) -> None:
        if self.folder:
            write_text(self.folder / RESULT_FILE, json.dumps(result, indent=2) + "\n")

    @contextmanager
    def _recording(
        self, config: dict[str, Any], describe: Callable[[Genomes], dict[str, Any]]
    ) -> Iterator[Callable[[Step, Metrics, Candidate], None]]:
        """Saves every two seconds and on the way out, so Ctrl-C keeps the best network so far."""
        folder = self.folder
        if not folder:
            yield lambda *_: None
            return
        text = tomli_w.dumps({"seed": self.seed, **config})
        create_run(folder, lambda new: write_text(new / CONFIG_FILE, text))
        log, saved_at = RunLog(folder, Metrics._fields, 0), float("-inf")
        latest: tuple[Metrics, Candidate] | None = None

        def save() -> None:
            if latest:
                log.flush(latest[0].generation)
                write_text(folder / CHAMPION_FILE, dump_document(describe(latest[1].network)))

        def record(step: Step, metrics: Metrics, champion: Candidate) -> None:
            nonlocal latest, saved_at
            crowned = not latest or latest[1] is not champion
            log.add(step.generation, metrics, partial(describe, champion.network) if crowned else None)
            latest = metrics, champion
            if metrics.seconds > saved_at + 2:
                save()
                saved_at = metrics.seconds

        with claim(folder):
            try:
                yield record
            finally:
                save()


def _metrics(step: Step, champion: Candidate) -> Metrics:
    generation, done = step.generation, step.generation.number + 1
    return Metrics(
        generation=done,
        seconds=step.seconds,
        evaluations=done * len(generation.genomes),
        best_fitness=float(step.fitness.max()),
        mean_fitness=float(step.fitness.mean()),
        champion_error=float(champion.rank[0]),
        species=len(generation.species),
        hidden=float(generation.genomes.hidden_counts().mean()),
        edges=float(generation.genomes.edge_counts().mean()),
    )
