"""A run's progress on standard error: one live line in a terminal, and a line every few seconds in a log."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from slimeneat.compute.device import Backend
from slimeneat.training.state import Metrics, State

_LIVE_EVERY, _LOG_EVERY, _RATE_WINDOW = 0.2, 5.0, 20


class StatusLine:
    def __init__(self, backend: Backend) -> None:
        self._device, self._console, self._shown_at = str(backend), Console(stderr=True), float("-inf")
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)

    def show(self, describe: Callable[[], str], always: bool = False) -> None:
        live = self._console.is_interactive
        if always or time.monotonic() - self._shown_at > (_LIVE_EVERY if live else _LOG_EVERY):
            line = Text(f"{describe()} | {self._device}")
            if live:
                self._live.start()
                self._live.update(line, refresh=True)
            else:
                self._console.print(line, soft_wrap=True)
            self._shown_at = time.monotonic()

    def close(self) -> None:
        self._live.stop()


class Progress(StatusLine):
    """Of `train`."""

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._backend = backend
        self._recent: deque[Metrics] = deque(maxlen=_RATE_WINDOW)

    @property
    def has_begun(self) -> bool:
        return bool(self._recent)

    def update(self, state: State[Any], metrics: Metrics) -> None:
        self._recent.append(metrics)
        if state.KIND == "env" and not self._backend.cluster:
            self._device = "cpu ×1"  # Python envs step on one core, whatever the machine has
        self.show(lambda: _describe(state, self._recent[0], metrics), always=state.is_finished)


def _describe(state: State[Any], earlier: Metrics, now: Metrics) -> str:
    config, seconds, generations = state.config, now.seconds - earlier.seconds, now.generation - earlier.generation
    rate = (now.steps - earlier.steps) / seconds if generations else now.steps_per_second
    pace = seconds / generations if generations else now.seconds / now.generation
    left = min(
        config.seconds - now.seconds if config.seconds else float("inf"),
        (config.generations - now.generation) * pace if config.generations else float("inf"),
    )
    return (
        f"gen {now.generation} | {state.describe_score()} | {now.species} species"
        f" | {now.hidden:.0f} hidden, {now.edges:.0f} edges | {rate / 1e6:.3g}M steps/s | {max(left, 0):.0f} s left"
    )
