"""Starting, continuing and saving a run."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from slimeneat.compute.device import CPU, Backend
from slimeneat.errors import InputError
from slimeneat.files import validate
from slimeneat.training.run_log import RunLog
from slimeneat.training.runs import CHECKPOINT_FILE, CONFIG_FILE, claim, create_run
from slimeneat.training.volleyball.config import LIMITS, Config, read_config_table
from slimeneat.training.volleyball.generations import Metrics, advance
from slimeneat.training.volleyball.state import State

_SAVE_EVERY = 2.0  # seconds of work that a kill can cost

Observer = Callable[[State, Metrics], None]


def train(config: Config, folder: Path, backend: Backend = CPU, observe: Observer | None = None) -> State:
    """Train in a new run folder. Any exception, Ctrl-C included, saves the last whole generation on its way out."""
    create_run(folder, State.initial(config).save)
    return resume(folder, backend, observe)


def resume(
    folder: Path,
    backend: Backend = CPU,
    observe: Observer | None = None,
    *,
    seconds: float | None = None,
    generations: int | None = None,
) -> State:
    """Go on for `seconds` more, or to a total of `generations`, or else to the run's own limit."""
    if not (folder / CHECKPOINT_FILE).exists():
        raise InputError(f"{folder} is not a run folder: it has no {CHECKPOINT_FILE}")
    with claim(folder):
        state = State.load(folder)
        _refuse_edited_config(folder / CONFIG_FILE, state.config)
        if seconds or generations:
            limits = {"seconds": seconds and state.seconds + seconds, "generations": generations}
            state = replace(state, config=validate(Config, state.config.model_dump() | limits, "config"))
        return _run(state, folder, backend, observe)


def _refuse_edited_config(path: Path, config: Config) -> None:
    """Resuming would ignore the edit and then overwrite it."""
    if path.exists():
        on_disk = validate(Config, read_config_table(path), path)
        for key in Config.model_fields:
            if key not in LIMITS and getattr(on_disk, key) != getattr(config, key):
                raise InputError(f"{path}: {key!r} was edited, but a run's settings are fixed; use --config and --init")


def _run(state: State, folder: Path, backend: Backend, observe: Observer | None) -> State:
    log = RunLog(folder, Metrics._fields, state.generation.number)

    def save() -> None:
        log.flush(state.generation.number)
        state.save(folder)

    try:
        if not state.is_finished:
            advance(state, backend)  # a rehearsal, so that compiling does not count as training
        saved_at = time.monotonic()
        while not state.is_finished:
            following, metrics = advance(state, backend)
            crowned = following.champion is not state.champion
            log.add(state.generation, metrics, following.champion.document if crowned else None)
            state = following
            if observe:
                observe(state, metrics)
            if time.monotonic() - saved_at > _SAVE_EVERY or metrics.generation == 1:
                save()
                saved_at = time.monotonic()
    finally:
        save()
    return state
