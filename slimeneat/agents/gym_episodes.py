"""Episodes of a Gymnasium env, for many networks, on every core."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

import gymnasium
import numpy as np

from slimeneat.backends.base import Backend
from slimeneat.errors import InputError
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.network import Network, NetworkBatch
from slimeneat.sims.gym_env import GymEnv
from slimeneat.sims.results import Rollouts

Key = tuple[int, ...]  # the stream, seed and number that decide an episode's start
_MOST_VECTOR_ENVS = 4096
_SECONDS_PER_PIECE = 1.0  # at most, unless one episode is longer
_PIECES_PER_WORKER = 4
_envs_in_use: dict[object, GymEnv] = {}  # in a worker, by token, so that one instance plays all of a run's pieces


class Watch(NamedTuple):
    """How a caller follows a long call, and may end it early. Episodes that were not finished have 0 steps."""

    seconds: float = math.inf  # after which to stop
    is_enough: Callable[[Rollouts], bool] = lambda _: False  # takes the results so far, after each piece


def env_seed(key: Key) -> int:
    return int(np.random.SeedSequence([int(part) for part in key]).generate_state(1)[0])


def progress_of(so_far: Rollouts) -> str:
    return f"{np.count_nonzero(so_far.steps):,} of {so_far.steps.size:,} episodes"


def play_gym_episodes(
    env: GymEnv, genomes: Genomes, keys: Sequence[Key], steps: int, backend: Backend, watch: Watch | None = None
) -> Rollouts:
    """Play each key's episode with each network. The results do not depend on how the work is shared out."""
    watch = watch or Watch()
    began = time.time()
    deadline = began + watch.seconds
    seeds = [env_seed(key) for key in keys]
    if env.has_vector_env:  # whose starts depend on the position in it, so its pieces must be the same anywhere
        at_once = _MOST_VECTOR_ENVS
    else:
        share = len(genomes) * len(seeds) // (_PIECES_PER_WORKER * backend.cores)
        at_once = max(1, min(share, int(_SECONDS_PER_PIECE / (steps * env.seconds_per_step))))
    height = max(1, at_once // len(seeds))
    cells = [
        (slice(row, row + height), slice(column, column + at_once))
        for row in range(0, len(genomes), height)
        for column in range(0, len(seeds), at_once)
    ]
    members = range(len(genomes))
    calls = [(env, genomes.take(members[rows]), seeds[columns], steps, deadline) for rows, columns in cells]
    results = Rollouts(*np.zeros((2, len(genomes), len(seeds))))
    with closing(backend.map(_play_piece, calls, env.workers)) as pieces:
        for cell, piece in zip(cells, pieces, strict=True):
            results.score[cell] = piece.score
            results.steps[cell] = piece.steps
            if watch.is_enough(results) or not piece.steps.all():
                break
    env.seconds_per_step = max(time.time() - began, 1e-6) * backend.cores / max(results.steps.sum(), 1)
    return results


def _play_piece(env: GymEnv, genomes: Genomes, seeds: list[int], steps: int, deadline: float) -> Rollouts:
    if env.token not in _envs_in_use:
        _envs_in_use.clear()
    env = _envs_in_use.setdefault(env.token, env)
    networks = NetworkBatch.of(genomes)
    if env.has_vector_env:
        return _play_in_lockstep(env, networks, seeds, steps, deadline)
    results = [[_play_episode(env, network, seed, steps, deadline) for seed in seeds] for network in networks]
    return Rollouts(*np.moveaxis(np.array(results, np.float64), 2, 0))


def _play_episode(env: GymEnv, network: Network, seed: int, steps: int, deadline: float) -> tuple[float, int]:
    instance = env.instance
    network.reset()
    observation, _ = instance.reset(seed=seed)
    total = 0.0
    for step in range(1, steps + 1):
        action = env.actions(_outputs(env, network, env.inputs(observation)[None]))[0]
        observation, reward, terminated, truncated, _ = instance.step(action)
        total += float(reward)
        if terminated or truncated:
            return total, step
        if time.time() > deadline:
            return total, 0
    return total, steps


def _play_in_lockstep(env: GymEnv, networks: NetworkBatch, seeds: list[int], steps: int, deadline: float) -> Rollouts:
    """Play in the env's own vector form, which steps finished episodes too."""
    shape = len(networks), len(seeds)
    results = Rollouts(*np.zeros((2, *shape)))
    live = np.ones(shape, np.bool_)
    with closing(gymnasium.make_vec(env.spec, live.size, "vector_entry_point", max_episode_steps=steps)) as vector:
        observations, _ = vector.reset(seed=seeds[0])
        for _ in range(steps):
            outputs = _outputs(env, networks, np.where(live[..., None], observations.reshape(*shape, -1), 0))
            observations, rewards, terminated, truncated, _ = vector.step(env.actions(outputs.reshape(live.size, -1)))
            np.add(results.score, np.reshape(rewards, shape), out=results.score, where=live)
            np.add(results.steps, live, out=results.steps)
            live &= ~np.logical_or(terminated, truncated).reshape(shape)
            if not live.any():
                break
            if time.time() > deadline:
                results.steps[live] = 0
                break
    return results


def _outputs(env: GymEnv, networks: Network | NetworkBatch, inputs: np.ndarray) -> np.ndarray:
    try:
        return networks.activate(inputs)
    except InputError as error:
        raise InputError(f"a network cannot take an observation of {env.id}: {error}") from None
