"""A run folder: claimed by one process at a time, never overwritten, and whole after a kill at any moment."""

from __future__ import annotations

import csv
import io
import itertools
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from slimeneat.errors import InputError

CHECKPOINT_FILE, CONFIG_FILE, METRICS_FILE = "checkpoint.npz", "config.toml", "metrics.csv"
RESULT_FILE = "result.json"
_LOCK_FILE, _LEFTOVERS = ".lock", ".partial-*"


def unused_folder(parent: Path = Path("runs")) -> Path:
    return next(path for number in itertools.count(1) if not (path := parent / str(number)).exists())


def create_run(folder: Path, fill: Callable[[Path], None]) -> None:
    """Have `fill` write a new run's first files. A new folder appears only once they are all there."""
    if folder.exists():
        _check_vacant(folder)
        with claim(folder):
            _check_vacant(folder)
            fill(folder)
    else:
        staging = folder.with_name(f".partial-{uuid.uuid4().hex[:8]}")
        staging.mkdir(parents=True)
        fill(staging)
        staging.rename(folder)  # fails if another run got there first


def _check_vacant(folder: Path) -> None:
    if (folder / CHECKPOINT_FILE).exists():
        raise InputError(f"{folder} already holds a run; continue it with --resume, or choose another --out")
    if any(path.name != _LOCK_FILE and not path.match(_LEFTOVERS) for path in folder.iterdir()):
        raise InputError(f"{folder} is not empty; choose another --out")


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, which the operating system frees if this process dies."""
    lock = FileLock(folder / _LOCK_FILE, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{folder} is in use by another run") from None
    try:
        for leftover in folder.glob(_LEFTOVERS):
            if leftover.is_file():
                leftover.unlink()
        yield
    finally:
        lock.release()


class MetricsLog:
    """A CSV file with a row per generation. Rows reach the disk before the checkpoint that covers them."""

    def __init__(self, path: Path, columns: Sequence[str], generations: int) -> None:
        """Rows past `generations` come from a run that died before its next checkpoint, and will be replaced."""
        self._path, self._pending = path, {0: columns}
        self._written = (-1, 0)  # the last generation and byte, set together so that Ctrl-C cannot part them
        if path.exists():
            with path.open("rb") as file:
                lines = itertools.takewhile(lambda line: line.endswith(b"\n"), itertools.islice(file, generations + 1))
                size = sum(map(len, lines))
            self._written = (generations if size else -1, size)

    def add(self, generation: int, row: Sequence[Any]) -> None:
        self._pending[generation] = [f"{value:.6g}" if isinstance(value, float) else value for value in row]

    def flush(self, generation: int) -> None:
        last, size = self._written
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            row for n, row in self._pending.items() if last < n <= generation
        )
        with self._path.open("ab") as file:
            file.truncate(size)
            size += file.write(text.getvalue().encode())
            file.flush()
            os.fsync(file.fileno())
        self._written = (generation, size)
        self._pending = {}
