"""Episodes of any Gymnasium env, for many networks in lockstep."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from slimeneat.agents.env_agents import make_env, open_env
from slimeneat.compute.cluster import Cluster
from slimeneat.errors import InputError
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.network import NetworkBatch

Key = tuple[int, ...]  # the stream, seed and number that decide an episode's start
_SINGLE_LANES, _VECTOR_LANES = 256, 4096  # the most episodes at once
_MARGIN = 1e-3
_idle_envs: dict[tuple[str, int], list[gymnasium.Env[Any, Any]]] = {}  # making one can cost more than an episode


class Race(NamedTuple):
    """Cut every episode at the step where `winners` networks have finished with a mean return of `goal` or more."""

    goal: float
    winners: int


class _Played(NamedTuple):
    steps: np.ndarray  # (networks, episodes), like the next
    returns: np.ndarray
    history: list[np.ndarray]  # in a race, the returns after each step


def env_seed(key: Key) -> int:
    return int(np.random.SeedSequence([int(part) for part in key]).generate_state(1)[0])


def play_episodes(
    env_id: str, genomes: Genomes, keys: Sequence[Key], steps: int, cluster: Cluster | None, race: Race | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The return and the length of each network's episodes. Neither depends on how the work is shared out."""
    # A vector env's starts depend on the lane, so its pieces must be the same on any cluster.
    vectorised = open_env(env_id).is_vectorised
    lanes = _VECTOR_LANES if vectorised else _SINGLE_LANES
    if cluster and not vectorised:
        lanes = min(lanes, -(-len(genomes) * len(keys) // cluster.cores))
    team, span = max(1, lanes // len(keys)), len(keys) if race else lanes
    corners = [(row, column) for row in range(0, len(genomes), team) for column in range(0, len(keys), span)]
    calls = (
        (env_id, genomes.take(range(len(genomes))[row : row + team]), keys[column : column + span], steps, race)
        for row, column in corners
    )
    pieces = cluster.map(_play, calls) if cluster else [_play(*call) for call in calls]
    cut = _finish_line(pieces, race) if race else steps
    returns, lengths = np.empty((len(genomes), len(keys))), np.empty((len(genomes), len(keys)), np.int64)
    for (row, column), piece in zip(corners, pieces, strict=True):
        cells = slice(row, row + team), slice(column, column + span)
        returns[cells] = piece.history[cut - 1] if cut < len(piece.history) else piece.returns
        lengths[cells] = piece.steps
    if race:  # a network that was cut short must not outrank those that finished
        excess = returns.mean(axis=1) - (race.goal - _MARGIN * max(1, abs(race.goal)))
        returns -= np.where((lengths > cut).any(axis=1), excess.clip(min=0), 0)[:, None]
    return returns, lengths.clip(max=cut)


def _finish_line(pieces: list[_Played], race: Race) -> int:
    """A piece stops at its own finish line, which is never before the whole population's."""
    finishes = np.sort(np.concatenate([piece.steps.max(axis=1)[_has_won(piece.returns, race)] for piece in pieces]))
    return int(finishes[race.winners - 1] if len(finishes) >= race.winners else max(len(p.history) for p in pieces))


def _has_won(returns: np.ndarray, race: Race) -> np.ndarray:
    return returns.mean(axis=1) >= race.goal


def _play(env_id: str, genomes: Genomes, keys: Sequence[Key], steps: int, race: Race | None) -> _Played:
    facts, networks, shape = open_env(env_id), NetworkBatch(genomes), (len(genomes), len(keys))
    played, live = _Played(np.zeros(shape, np.int64), np.zeros(shape), []), np.ones(shape, np.bool_)
    seeds = [env_seed(key) for key in keys] * len(genomes)
    with closing((_VectorLanes if facts.is_vectorised else _SingleLanes)(env_id, steps, seeds)) as lanes:
        for _ in range(steps):
            try:
                outputs = networks.activate(np.where(live[..., None], lanes.observations.reshape(*shape, -1), 0))
            except InputError:
                raise InputError(f"{env_id} gave an observation with NaN or infinity") from None
            rewards, over = lanes.step(facts.actions(outputs.reshape(live.size, -1)), live.ravel())
            np.add(played.returns, rewards.reshape(shape), out=played.returns, where=live)
            np.add(played.steps, live, out=played.steps)
            if race:
                played.history.append(played.returns.copy())
            if np.count_nonzero(ended := live & over.reshape(shape)):
                live ^= ended
                if not live.any() or (race and _winners(played, live, race) >= race.winners):
                    break
    played.steps[live] = steps  # cut short, so not among the finishers
    return played


def _winners(played: _Played, live: np.ndarray, race: Race) -> int:
    return int(np.count_nonzero(_has_won(played.returns, race) & ~live.any(axis=1)))


class _VectorLanes:
    """The env's own vector env, which steps finished episodes too."""

    def __init__(self, env_id: str, steps: int, seeds: list[int]) -> None:
        self._env = gymnasium.make_vec(env_id, len(seeds), "vector_entry_point", max_episode_steps=steps)
        self.observations: np.ndarray = self._env.reset(seed=seeds[0])[0]

    def step(self, actions: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.observations, rewards, terminated, truncated, _info = self._env.step(actions)
        return np.asarray(rewards), np.logical_or(terminated, truncated)

    def close(self) -> None:
        self._env.close()


class _SingleLanes:
    """An env per episode. Gymnasium's SyncVectorEnv would spend most of its time on those that have finished."""

    def __init__(self, env_id: str, steps: int, seeds: list[int]) -> None:
        self._idle = _idle_envs.setdefault((env_id, steps), [])
        self._envs = [self._idle.pop() if self._idle else make_env(env_id, max_episode_steps=steps) for _ in seeds]
        self.observations = np.array(
            [env.reset(seed=seed)[0] for env, seed in zip(self._envs, seeds, strict=True)], float
        )

    def step(self, actions: np.ndarray, live: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rewards, over = np.zeros(len(live)), np.zeros(len(live), np.bool_)
        for lane in np.flatnonzero(live).tolist():
            self.observations[lane], rewards[lane], terminated, truncated, _ = self._envs[lane].step(actions[lane])
            over[lane] = terminated or truncated
        return rewards, over

    def close(self) -> None:
        self._idle += self._envs
