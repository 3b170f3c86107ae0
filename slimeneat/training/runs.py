"""A run folder: claimed by one process at a time, never overwritten, and whole after a kill at any moment."""

from __future__ import annotations

import itertools
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from slimeneat.errors import InputError
from slimeneat.files import blaming

CHECKPOINT_FILE, CONFIG_FILE, METRICS_FILE = "checkpoint.npz", "config.toml", "metrics.csv"
CENSUS_FILE, RESULT_FILE, SAMPLE_FILE = "census.jsonl", "result.json", "sample.json"
TABLE_FILE, PLOT_FILE = "table.md", "plot.png"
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
        try:
            with blaming(folder):
                fill(staging)
                staging.rename(folder)
        except OSError:
            if folder.exists():
                raise InputError(f"another run has just taken {folder}; choose another --out") from None
            raise
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _check_vacant(folder: Path) -> None:
    if (folder / CHECKPOINT_FILE).exists():
        raise InputError(
            f"{folder} already holds a run; continue it with --resume (in Python, resume=), or choose another folder"
        )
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
        for leftover in (*folder.glob(_LEFTOVERS), *folder.glob(f"*/{_LEFTOVERS}")):
            if leftover.is_file():
                leftover.unlink()
        yield
    finally:
        lock.release()
