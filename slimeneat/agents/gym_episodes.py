"""Episodes of a Gymnasium env, for many networks in lockstep."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import gymnasium
import numpy as np

from slimeneat.backends.base import Backend
from slimeneat.errors import InputError
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.network import NetworkBatch
from slimeneat.sims.gym_env import GymEnv
from slimeneat.sims.results import Rollouts

Key = tuple[int, ...]  # the stream, seed and number that decide an episode's start
# Takes actions and a mask of the episodes that go on. Returns observations, rewards and a mask of those that are over.
Step = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
MOST_SINGLE_ENVS, _MOST_VECTOR_ENVS = 256, 4096
_MARGIN = 1e-3


class EarlyStop(NamedTuple):
    """Cut every episode at the step where `winners` networks have finished with a mean return of `goal` or more."""

    goal: float
    winners: int


class _Piece(NamedTuple):
    steps: np.ndarray  # (networks, episodes), like the next
    returns: np.ndarray
    history: list[np.ndarray]  # with an early stop, the returns after each step


def env_seed(key: Key) -> int:
    return int(np.random.SeedSequence([int(part) for part in key]).generate_state(1)[0])


def play_gym_episodes(
    env: GymEnv, genomes: Genomes, keys: Sequence[Key], steps: int, backend: Backend, stop: EarlyStop | None = None
) -> Rollouts:
    """Play each key's episode with each network. The results do not depend on how the work is shared out."""
    # A vector env's starts depend on the position in it, so its pieces must be the same on any cluster.
    per_worker = -(-len(genomes) * len(keys) // backend.workers)
    at_once = _MOST_VECTOR_ENVS if env.has_vector_env else min(MOST_SINGLE_ENVS, per_worker)
    height = max(1, at_once // len(keys))
    width = len(keys) if stop else at_once
    cells = [
        (slice(row, row + height), slice(column, column + width))
        for row in range(0, len(genomes), height)
        for column in range(0, len(keys), width)
    ]
    calls = ((env, genomes.take(range(len(genomes))[rows]), keys[columns], steps, stop) for rows, columns in cells)
    pieces = backend.map(_play_piece, calls)
    cut = _stopping_step(pieces, stop) if stop else steps
    returns, lengths = np.empty((2, len(genomes), len(keys)))
    for cell, piece in zip(cells, pieces, strict=True):
        returns[cell] = piece.history[cut - 1] if cut < len(piece.history) else piece.returns
        lengths[cell] = piece.steps
    if stop:  # a network that was cut short must not outrank those that finished
        excess = returns.mean(axis=1) - (stop.goal - _MARGIN * max(1, abs(stop.goal)))
        returns -= np.where((lengths > cut).any(axis=1), excess.clip(min=0), 0)[:, None]
    return Rollouts(returns, lengths.clip(max=cut))


def _stopping_step(pieces: list[_Piece], stop: EarlyStop) -> int:
    """Return the step at which the whole population stops. A piece, by its own winners, never stops sooner."""
    finishes = np.concatenate([piece.steps.max(axis=1)[piece.returns.mean(axis=1) >= stop.goal] for piece in pieces])
    if len(finishes) < stop.winners:
        return max(len(piece.history) for piece in pieces)
    return int(np.sort(finishes)[stop.winners - 1])


def _play_piece(env: GymEnv, genomes: Genomes, keys: Sequence[Key], steps: int, stop: EarlyStop | None) -> _Piece:
    networks = NetworkBatch(genomes)
    shape = len(genomes), len(keys)
    piece = _Piece(np.zeros(shape, np.int64), np.zeros(shape), [])
    live = np.ones(shape, np.bool_)
    seeds = [env_seed(key) for key in keys] * len(genomes)
    with (_vector_env if env.has_vector_env else _single_envs)(env, steps, seeds) as (observations, step):
        for _ in range(steps):
            try:
                outputs = networks.activate(np.where(live[..., None], observations.reshape(*shape, -1), 0))
            except InputError:
                raise InputError(f"{env.id} gave an observation with NaN or infinity") from None
            observations, rewards, over = step(env.actions(outputs.reshape(live.size, -1)), live.ravel())
            np.add(piece.returns, rewards.reshape(shape), out=piece.returns, where=live)
            np.add(piece.steps, live, out=piece.steps)
            if stop:
                piece.history.append(piece.returns.copy())
            if np.count_nonzero(ended := live & over.reshape(shape)):
                live ^= ended
                finished = piece.returns[~live.any(axis=1)].mean(axis=1)
                if not live.any() or (stop and (finished >= stop.goal).sum() >= stop.winners):
                    break
    piece.steps[live] = steps  # cut short, so not among the finishers
    return piece


@contextmanager
def _vector_env(env: GymEnv, steps: int, seeds: list[int]) -> Iterator[tuple[np.ndarray, Step]]:
    """Start the env's own vector env, which steps finished episodes too."""

    def step(actions: np.ndarray, _: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        observations, rewards, terminated, truncated, _info = vector.step(actions)
        return observations, np.asarray(rewards), np.logical_or(terminated, truncated)

    with closing(gymnasium.make_vec(env.id, len(seeds), "vector_entry_point", max_episode_steps=steps)) as vector:
        yield vector.reset(seed=seeds[0])[0], step


@contextmanager
def _single_envs(env: GymEnv, steps: int, seeds: list[int]) -> Iterator[tuple[np.ndarray, Step]]:
    """Start an env per episode. Gymnasium's SyncVectorEnv would spend most of its time on those that have finished."""

    def step(actions: np.ndarray, live: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rewards = np.zeros(len(live))
        over = np.zeros(len(live), np.bool_)
        for index in np.flatnonzero(live).tolist():
            observations[index], rewards[index], terminated, truncated, _ = instances[index].step(actions[index])
            over[index] = terminated or truncated
        return observations, rewards, over

    instances = env.instances(len(seeds), steps)
    observations = np.array([each.reset(seed=seed)[0] for each, seed in zip(instances, seeds, strict=True)], float)
    yield observations, step
