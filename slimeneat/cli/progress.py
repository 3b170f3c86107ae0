"""A run's progress on standard error: one live line in a terminal, and a line every few seconds in a log."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from slimeneat.compute.device import Backend
from slimeneat.training.volleyball.generations import Metrics
from slimeneat.training.volleyball.state import State
from slimeneat.training.volleyball.trainer import Observer

_LIVE_EVERY, _LOG_EVERY, _RATE_WINDOW = 0.2, 5.0, 20


@contextmanager
def progress(backend: Backend) -> Iterator[Observer]:
    console, shown_at = Console(stderr=True), float("-inf")
    recent: deque[Metrics] = deque(maxlen=_RATE_WINDOW)
    live = Live(console=console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)

    def observe(state: State, metrics: Metrics) -> None:
        nonlocal shown_at
        recent.append(metrics)
        if state.is_finished or time.monotonic() - shown_at > (_LIVE_EVERY if console.is_interactive else _LOG_EVERY):
            line, shown_at = Text(f"{_describe(state, recent[0], metrics)} | {backend}"), time.monotonic()
            if console.is_interactive:
                live.start()
                live.update(line, refresh=True)
            else:
                console.print(line, soft_wrap=True)

    try:
        yield observe
    finally:
        live.stop()


def _describe(state: State, earlier: Metrics, now: Metrics) -> str:
    config, seconds, generations = state.config, now.seconds - earlier.seconds, now.generation - earlier.generation
    rate = (now.steps - earlier.steps) / seconds if generations else now.steps_per_second
    pace = seconds / generations if generations else now.seconds / now.generation
    left = min(
        config.seconds - now.seconds if config.seconds else float("inf"),
        (config.generations - now.generation) * pace if config.generations else float("inf"),
    )
    score = (
        f"no drop {now.champion_score:.0%}" if config.fitness.goal == "survival" else f"score {now.champion_score:+.2f}"
    )
    return (
        f"gen {now.generation} | {score} | {now.species} species | {now.hidden:.0f} hidden, {now.edges:.0f} edges"
        f" | {rate / 1e6:.3g}M steps/s | {max(left, 0):.0f} s left"
    )
