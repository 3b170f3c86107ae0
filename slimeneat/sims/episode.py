"""An episode of any Sim as a tree of batches, and the functions of it that every back end runs.

A back end stores each leaf of the tree as a row, so storage follows from the fields of the Sim's state.
"""

import functools
import math
from collections.abc import Callable, Sequence
from itertools import count, pairwise
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from slimeneat.compute.ops import Batch, clip, rint, where
from slimeneat.compute.tracing import MachineCode, compile_traced, unflatten
from slimeneat.sims.base import ActionSpace, LogEntry, Sim
from slimeneat.sims.results import Rollouts

_UNBOUNDED = np.float64(1e30)


class Episode(NamedTuple):
    running: Batch  # 1 until it terminates, then 0; first, so that `run_traced` tells whether any episode goes on
    reward: Batch  # of the last step
    score: Batch
    steps: Batch
    actions: tuple[tuple[Batch, ...], ...]  # per player, with room for the scores that they are decoded from
    state: Any
    log: LogEntry


def start(sim: Sim, randoms: tuple[Batch, ...]) -> Episode:
    actions = ((0.0,) * spaces.flatdim(sim.action_space),) * len(sim.players)
    return Episode(1.0, 0.0, 0.0, 0.0, actions, sim.reset(randoms), LogEntry(0.0, 0.0, sim.blank_log_values))


def advance(sim: Sim, episode: Episode, logging: bool = False) -> Episode:
    """Play one step with the episode's actions."""
    is_discrete = isinstance(sim.action_space, spaces.Discrete)
    actions = tuple(action[0] if is_discrete else action for action in episode.actions)
    state, reward, terminated = sim.step(episode.state, actions)
    reward = where(episode.running > 0.0, reward, 0.0)
    return episode._replace(
        running=where(terminated, 0.0, episode.running),
        reward=reward,
        score=episode.score + reward,
        steps=episode.steps + episode.running,
        state=state,
        log=sim.log(episode.log, episode.state, state) if logging else episode.log,
    )


def features(sim: Sim, episode: Episode, player: int, names: Sequence[str]) -> tuple[Batch, ...]:
    return sim.features(sim.observe(episode.state, player), names)


def results(sim: Sim, episode: Episode) -> Rollouts:
    return Rollouts(episode.score, episode.steps, sim.statistics(episode.state))


def log_entry(sim: Sim, episode: Episode) -> LogEntry:
    return episode.log


def scene(sim: Sim, episode: Episode, player: int) -> Any:
    return sim.scene(episode.state, player)


def decode(space: ActionSpace, scores: Sequence[Batch]) -> tuple[Batch, ...]:
    """Turn a network's scores into the numbers of an action.

    Discrete takes the largest score, MultiDiscrete the largest of each group, and MultiBinary each above 0. For a
    Box, ±1 spans a bounded range.
    """
    if isinstance(space, spaces.MultiBinary):
        return tuple(score > 0.0 for score in scores)
    if isinstance(space, spaces.Discrete):
        return (_largest(scores, int(space.start)),)
    if isinstance(space, spaces.MultiDiscrete):
        groups = pairwise([0, *space.nvec.cumsum().tolist()])
        return tuple(_largest(scores[a:b], int(first)) for (a, b), first in zip(groups, space.start.flat, strict=True))
    lows, highs = _toward(space.low, np.inf), _toward(space.high, -np.inf)
    actions = []
    for score, low, high in zip(scores, lows, highs, strict=True):
        if math.isfinite(high - low):
            score = (low + high) / 2 + (high - low) / 2 * score
        score = clip(score, low, high)
        actions.append(score if space.dtype.kind == "f" else rint(score))
    return tuple(actions)


def _largest(scores: Sequence[Batch], first: int) -> Batch:
    best, action = scores[0], float(first)
    for index, score in enumerate(scores[1:], start=1):
        best, action = where(score > best, (score, float(first + index)), (best, action))
    return action + 0.0 * best  # a batch even when there is one choice


def _toward(bounds: np.ndarray, direction: float) -> list[float]:
    """Round bounds to float32 in one direction, so that no action falls outside a float64 space.

    Many envs write the largest float for "unbounded", which becomes infinity here.
    """
    rounded = np.where(np.abs(bounds) > _UNBOUNDED, np.copysign(np.inf, bounds), bounds).astype(np.float32)
    is_outside = np.isfinite(rounded) & (rounded < bounds if direction > 0 else rounded > bounds)
    return np.where(is_outside, np.nextafter(rounded, np.float32(direction)), rounded).ravel().tolist()


@functools.cache
def layout(sim: Sim) -> Episode:
    """Return an episode whose leaves are their own row numbers."""
    return unflatten(start(sim, sim.example_randoms), count())


@functools.cache
def machine_code(function: Callable[..., Any], sim: Sim, *arguments: Any) -> MachineCode:
    """Compile `function(sim, episode, *arguments)` for CPU kernels, or `start`, which reads random numbers."""
    template = (0.0,) * len(sim.random_ranges) if function is start else layout(sim)
    return compile_traced(lambda tree: function(sim, tree, *arguments), template, in_place=function is advance)
