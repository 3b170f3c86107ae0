"""A run folder: claimed by one process at a time, never overwritten, and whole after a kill at any moment."""

import itertools
import json
import shutil
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from slimeneat.errors import InputError
from slimeneat.files import blaming, settle, waiting_copy, write_text
from slimeneat.networks.files import CHAMPION_FILE

CHECKPOINT_FILE, CONFIG_FILE, METRICS_FILE = "checkpoint.npz", "config.toml", "metrics.csv"
CENSUS_FILE, RESULT_FILE, SAMPLE_FILE = "census.jsonl", "result.json", "sample.json"
TABLE_FILE, PLOT_FILE, CHAMPIONS_FOLDER = "table.md", "plot.png", "champions"
_LOCK_FILE, _LEFTOVERS = ".lock", ".partial-*"


def unused_folder(parent: Path = Path("runs")) -> Path:
    return next(path for number in itertools.count(1) if not (path := parent / str(number)).exists())


def champions_of(folder: Path) -> dict[int, Path]:
    """Return a run's champions by the generation that they came from, oldest first."""
    paths = folder.glob(f"{CHAMPIONS_FOLDER}/*.json")
    return dict(sorted((int(path.stem), path) for path in paths if path.stem.isdecimal()))


def write_result(folder: str | PathLike[str] | None, result: dict[str, Any]) -> None:
    if folder:
        write_text(Path(folder, RESULT_FILE), json.dumps(result, indent=2) + "\n", may_wait=True)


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


def vacate(folder: Path) -> None:
    """Remove the files of a run that has played no generation, so that the folder can be used again."""
    for name in (CONFIG_FILE, CHECKPOINT_FILE, SAMPLE_FILE):
        (folder / name).unlink(missing_ok=True)


def _check_vacant(folder: Path) -> None:
    if (folder / CONFIG_FILE).exists():
        raise InputError(f"{folder} already holds a run; continue it with --resume or resume=, or choose another")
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
        _settle_all(folder)
        lock.release()


def _settle_all(folder: Path) -> None:
    names = CHECKPOINT_FILE, CONFIG_FILE, METRICS_FILE, CENSUS_FILE, RESULT_FILE, CHAMPION_FILE
    for path in (*(folder / name for name in names), *champions_of(folder).values()):
        settle(path)
        if (copy := waiting_copy(path)).exists():
            print(f"{path} is open in another program, so its newest contents are in {copy.name}.", file=sys.stderr)
