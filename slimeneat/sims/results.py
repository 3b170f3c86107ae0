"""What playing gives: each episode's result, and a summary of many."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from slimeneat.compute.tracing import flatten, unflatten


class Log(NamedTuple):
    """The entries that a Sim logged, in order of network, episode and time."""

    counts: np.ndarray  # (networks,)
    entries: np.ndarray  # (entries, values)

    @staticmethod
    def packed(table: np.ndarray, counts: np.ndarray) -> Log:
        """Drop the unused places of a (networks, episodes, capacity, values) table. `counts` is per episode."""
        used = np.arange(table.shape[2]) < counts[..., None]
        return Log(used.sum(axis=(1, 2)), table.reshape(used.size, table.shape[3]).compress(used.ravel(), axis=0))


class Rollouts(NamedTuple):
    """The first player's results, as float64 arrays of shape (networks, episodes)."""

    score: np.ndarray  # the sum of its rewards
    steps: np.ndarray
    statistics: Any = ()  # the tree that `Sim.statistics` gives
    log: Any = ()  # a `Log`, if one was asked for

    @staticmethod
    def of_networks(parts: Sequence[Rollouts]) -> Rollouts:
        """Join the results of several groups of networks."""
        return unflatten(parts[0], map(np.concatenate, zip(*map(flatten, parts), strict=True)))

    @staticmethod
    def of_episodes(parts: Sequence[Rollouts]) -> Rollouts:
        """Join the results of several groups of episodes, without their logs."""
        parts = [part._replace(log=()) for part in parts]
        return unflatten(parts[0], map(np.hstack, zip(*map(flatten, parts), strict=True)))


@dataclass(frozen=True)
class Evaluation:
    """An agent's score over many episodes."""

    mean: float
    std: float  # between episodes
    ci95: float  # half the width of the mean's 95% interval
    games: int
    steps: int
    seconds: float

    @staticmethod
    def of(rollouts: Rollouts, seconds: float) -> Evaluation:
        scores = rollouts.score
        std = float(scores.std(ddof=min(1, scores.size - 1)))
        ci95 = 1.96 * std / math.sqrt(scores.size)
        return Evaluation(float(scores.mean()), std, ci95, scores.size, int(rollouts.steps.sum()), seconds)

    def __str__(self) -> str:
        return f"{self.mean:+.3f} ± {self.ci95:.3f} (95% interval, std {self.std:.3f}) over {self._episodes()}"

    def _episodes(self) -> str:
        return f"{self.games:,} episodes"
