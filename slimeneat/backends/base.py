"""The Backend interface."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from slimeneat.compute.processes import Workers
from slimeneat.compute.threads import core_count
from slimeneat.networks.compiler import Networks
from slimeneat.networks.rows import Rows
from slimeneat.sims.base import Sim
from slimeneat.sims.policy import Policy
from slimeneat.sims.results import Rollouts


@dataclass(frozen=True)
class Backend(ABC):
    """Rolls out episodes of any Sim, and evaluates networks on rows of data."""

    threads: int | None = None  # on this machine's CPU; None takes every core
    device: str = "cpu"  # as torch names it

    @abstractmethod
    def rollout(
        self, sim: Sim, policies: Sequence[Policy], randoms: np.ndarray, steps: int, log_capacity: int = 0
    ) -> Rollouts:
        """Play every episode with each network of the first policy.

        Args:
            sim: The game.
            policies: One per player. A second one is a lone network, which all the first one's networks meet.
            randoms: Each episode's random numbers, as `seeding.random_table` gives them.
            steps: The step at which an episode is cut.
            log_capacity: How many of each episode's first log entries to keep.
        """

    @abstractmethod
    def evaluate(self, networks: Networks, rows: Rows, settle: int) -> Any:
        """Return what `Rows.outputs` does, as this back end's kind of array."""

    @abstractmethod
    def run_in_chunks(self, work: Callable[[int, int], None], count: int, floats_each: int) -> None:
        """Call `work(start, stop)` over `range(count)`, in chunks that suit items of `floats_each` numbers."""

    def to_numpy(self, array: Any) -> np.ndarray:
        return array

    @property
    def cores(self) -> int:
        """How many CPU cores it may use."""
        return self.threads or core_count()

    def map(
        self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], workers: Workers | None = None
    ) -> Generator[Any, None, None]:
        """Run plain Python, such as a user's env, on each tuple of arguments: here, or else in `workers`."""
        if workers:
            return workers.map(function, calls, self.cores)
        return (function(*arguments) for arguments in calls)

    def shares(self, count: int) -> list[np.ndarray]:
        """Split `range(count)` into a piece for each call that `map` runs at once, when it has no `workers`."""
        return [np.arange(count)]
