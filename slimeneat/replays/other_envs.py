"""Watching a network on another env than volleyball, as that env draws itself."""

import os
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from slimeneat.agents.env_agents import EnvAgent, make_env
from slimeneat.agents.episodes import env_seed
from slimeneat.errors import InputError
from slimeneat.game.serves import Stream
from slimeneat.game.window import Window
from slimeneat.networks.network import NetworkBatch
from slimeneat.replays.saving import check_destination
from slimeneat.replays.video import VIDEO_SUFFIXES, Film, save_video

_PALETTE_FRAMES, _DEFAULT_RATE = 40, 30


def watch(agent: EnvAgent, seed: int, steps: int | None, file: Path | None) -> None:
    """Save the seed's first episode, or show one after another until the window is closed."""
    if file:
        check_destination(file, VIDEO_SUFFIXES)
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # an env that draws with pygame would look for a display
    with make_env(agent.env.id) as plain:
        if "rgb_array" not in plain.metadata.get("render_modes", ()):
            raise InputError(f"{agent.env.id} cannot draw itself: it has no rgb_array render mode")
    with make_env(agent.env.id, render_mode="rgb_array", max_episode_steps=steps or agent.steps) as env:
        height, width, _ = next(_frames(env, agent, seed, 0)).shape
        rate = env.metadata.get("render_fps") or _DEFAULT_RATE

        def first_episode(sparse: bool) -> Iterator[np.ndarray]:
            return islice(_frames(env, agent, seed, 0), _PALETTE_FRAMES if sparse else None)

        if file:
            save_video(Film(first_episode, (width, height), "rgb24", rate), file)
            return
        with closing(Window(f"slimeneat: {agent.env.id}", (width, height))) as window:
            for frame in (frame for number in count() for frame in _frames(env, agent, seed, number)):
                window.paint(frame)
                window.flip(rate)
                if window.closed:
                    return


def _frames(env: gymnasium.Env[Any, Any], agent: EnvAgent, seed: int, number: int) -> Iterator[np.ndarray]:
    network, (observation, _) = NetworkBatch(agent.genome)[0], env.reset(seed=env_seed((Stream.PUBLIC, seed, number)))
    over = False
    while not over:
        yield _picture(env)
        observation, _, terminated, truncated, _ = env.step(agent.env.actions(network.activate([observation]))[0])
        over = terminated or truncated
    yield _picture(env)


def _picture(env: gymnasium.Env[Any, Any]) -> np.ndarray:
    try:
        return np.ascontiguousarray(env.render(), np.uint8)
    except gymnasium.error.DependencyNotInstalled as error:
        raise InputError(f"the env cannot draw itself: {error}") from None
