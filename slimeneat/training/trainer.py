"""Starting, continuing and saving a run of any task."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from slimeneat.compute.device import CPU, Backend
from slimeneat.errors import InputError
from slimeneat.files import validate
from slimeneat.training.config import LIMITS, RunConfig, merged, read_config_table
from slimeneat.training.run_log import RunLog
from slimeneat.training.runs import CHECKPOINT_FILE, CONFIG_FILE, claim, create_run
from slimeneat.training.state import Metrics, Saved, State

_SAVE_EVERY = 2.0  # seconds of work that a kill can cost

AnyState = TypeVar("AnyState", bound=State[Any])
Observer = Callable[[AnyState, Metrics], object]  # a result of True stops the run
Steps = Generator[tuple[AnyState, Metrics], None, None]


def train(
    state: AnyState, folder: Path | None, backend: Backend = CPU, observe: Observer[AnyState] | None = None
) -> AnyState:
    """Train in a new run folder, or in memory. Any exception, Ctrl-C included, saves the last whole generation."""
    if folder is None:
        return _run(state, _generations(state, backend), observe)
    create_run(folder, state.save)
    with claim(folder):
        return _run(state, _recorded(state, folder, backend), observe)


def resume(
    folder: Path,
    restore: Callable[[Saved], AnyState],
    backend: Backend = CPU,
    observe: Observer[AnyState] | None = None,
    *,
    seconds: float | None = None,
    generations: int | None = None,
) -> AnyState:
    """Go on for `seconds` more, or to a total of `generations`, or else to the run's own limit."""
    if not (folder / CHECKPOINT_FILE).exists():
        raise InputError(f"{folder} is not a run folder: it has no {CHECKPOINT_FILE}")
    with claim(folder):
        state = restore(Saved.read(folder))
        _refuse_edited_config(folder / CONFIG_FILE, state.config)
        if seconds is not None or generations is not None:
            limits = {"seconds": seconds and state.seconds + seconds, "generations": generations}
            state = replace(state, config=validate(type(state.config), state.config.model_dump() | limits, "config"))
        return _run(state, _recorded(state, folder, backend), observe)


def _refuse_edited_config(path: Path, config: RunConfig) -> None:
    """Resuming would ignore the edit and then overwrite it. A setting that the file leaves out is not an edit."""
    if path.exists():
        on_disk = validate(type(config), merged(config.model_dump(), read_config_table(path)), path)
        for key in type(config).model_fields:
            if key not in LIMITS and getattr(on_disk, key) != getattr(config, key):
                raise InputError(f"{path}: {key!r} was edited, but a run's settings are fixed; start a new run with it")


def _run(state: AnyState, steps: Steps[AnyState], observe: Observer[AnyState] | None) -> AnyState:
    with closing(steps):
        for state, metrics in steps:
            if observe and observe(state, metrics) is True:
                break
    return state


def _generations(state: AnyState, backend: Backend) -> Steps[AnyState]:
    if not state.is_finished:
        state.rehearse(backend)
    while not state.is_finished:
        state, metrics = state.advance(backend)
        yield state, metrics


def _recorded(state: AnyState, folder: Path, backend: Backend) -> Steps[AnyState]:
    log, saved_at = RunLog(folder, Metrics._fields, state.generation.number), float("-inf")

    def save() -> None:
        log.flush(state.generation.number)
        state.save(folder)

    try:
        for following, metrics in _generations(state, backend):
            crowned = following.champion is not state.champion
            log.add(state.generation, metrics, following.champion_document if crowned else None)
            state = following
            yield state, metrics
            if time.monotonic() - saved_at > _SAVE_EVERY:
                save()
                saved_at = time.monotonic()
    finally:
        save()
