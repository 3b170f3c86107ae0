"""Watching a network on another env than volleyball, as that env draws itself."""

import os
from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from slimeneat.agents.gym_episodes import env_seed
from slimeneat.envs.window import Window
from slimeneat.errors import InputError
from slimeneat.replays.saving import VIDEO_SUFFIXES, Video, check_destination, save_video
from slimeneat.sims.gym_env import GymEnv
from slimeneat.sims.policy import Policy
from slimeneat.sims.seeding import Stream

_PALETTE_FRAMES = 40


def watch(agent: Policy, seed: int, steps: int | None, file: Path | None) -> None:
    """Save the seed's first episode, or show one after another until the window is closed."""
    if file:
        check_destination(file, VIDEO_SUFFIXES)
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # an env that draws with pygame would look for a display
    if not (rate := agent.env.render_fps):
        raise InputError(f"{agent.env.id} cannot draw itself: it has no rgb_array render mode")
    with GymEnv(agent.env.id).make(render_mode="rgb_array", max_episode_steps=steps or agent.max_steps) as env:
        height, width, _ = next(_frames(env, agent, seed, 0)).shape

        def first_episode(sparse: bool) -> Iterator[np.ndarray]:
            return islice(_frames(env, agent, seed, 0), _PALETTE_FRAMES if sparse else None)

        if file:
            save_video(Video(first_episode, (width, height), "rgb24", rate), file)
            return
        with closing(Window(f"slimeneat: {agent.env.id}", (width, height))) as window:
            for frame in (frame for number in count() for frame in _frames(env, agent, seed, number)):
                window.paint(frame)
                window.flip(rate)
                if window.closed:
                    return


def _frames(env: gymnasium.Env[Any, Any], agent: Policy, seed: int, number: int) -> Iterator[np.ndarray]:
    agent.reset()
    observation, _ = env.reset(seed=env_seed((Stream.PUBLIC, seed, number)))
    over = False
    while not over:
        yield _picture(env)
        observation, _, terminated, truncated, _ = env.step(agent.act(observation))
        over = terminated or truncated
    yield _picture(env)


def _picture(env: gymnasium.Env[Any, Any]) -> np.ndarray:
    try:
        return np.ascontiguousarray(env.render(), np.uint8)
    except gymnasium.error.DependencyNotInstalled as error:
        raise InputError(f"the env cannot draw itself: {error}") from None
