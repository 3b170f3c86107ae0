"""What any run records as it goes: a row of metrics per generation, a census now and then, and each new champion."""

import itertools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from slimeneat.files import blaming, write_text
from slimeneat.networks.files import dump_document
from slimeneat.training.census import is_due, take_census
from slimeneat.training.evolution.generation import Generation
from slimeneat.training.runs import CENSUS_FILE, METRICS_FILE

_CHAMPIONS = "champions"


def champions_of(folder: Path) -> dict[int, Path]:
    """A run's champions by the generation that crowned them, oldest first."""
    return dict(sorted((int(path.stem), path) for path in folder.glob(f"{_CHAMPIONS}/*.json") if path.stem.isdecimal()))


class RunLog:
    """Flush before each checkpoint. Records past `generations` come from a run that was killed, and are replaced."""

    def __init__(self, folder: Path, columns: Sequence[str], generations: int) -> None:
        self._folder = folder
        self._metrics, self._census = (_Journal(folder / name, generations) for name in (METRICS_FILE, CENSUS_FILE))
        self._metrics.pending[0] = ",".join(columns)
        self._champions: dict[int, Callable[[], dict[str, Any]]] = {}
        for number, path in champions_of(folder).items():
            if number > generations:
                path.unlink()

    def add(
        self, played: Generation, metrics: Sequence[Any], new_champion: Callable[[], dict[str, Any]] | None
    ) -> None:
        number = played.number + 1
        cells = (
            f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value) for value in metrics
        )
        self._metrics.pending[number] = ",".join(cells)
        if is_due(number):
            self._census.pending[number] = take_census(played).model_dump_json()
        if new_champion:
            self._champions[number] = new_champion

    def flush(self, generation: int) -> None:
        self._metrics.flush(generation)
        self._census.flush(generation)
        for number, document in self._champions.items():
            if number <= generation:
                (self._folder / _CHAMPIONS).mkdir(exist_ok=True)
                write_text(self._folder / _CHAMPIONS / f"{number:06}.json", dump_document(document()))
        self._champions = {}


class _Journal:
    """A file of lines, in which a line's first number is its generation. A header has none, and counts as 0."""

    def __init__(self, path: Path, generations: int) -> None:
        def is_kept(line: bytes) -> bool:
            number = re.search(rb"\d+", line)
            return line.endswith(b"\n") and int(number[0] if number else 0) <= generations

        self._path, size = path, 0
        self.pending: dict[int, str] = {}
        if path.exists():
            with path.open("rb") as file:
                size = sum(map(len, itertools.takewhile(is_kept, file)))
        self._written = (generations if size else -1, size)  # one value, so that Ctrl-C cannot part the two

    def flush(self, generation: int) -> None:
        last, size = self._written
        with blaming(self._path), self._path.open("ab") as file:
            file.truncate(size)
            size += file.write(
                "".join(f"{line}\n" for n, line in self.pending.items() if last < n <= generation).encode()
            )
            file.flush()
            os.fsync(file.fileno())
        self._written, self.pending = (generation, size), {}
