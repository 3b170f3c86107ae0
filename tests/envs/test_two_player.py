import copy
import functools
import pickle
import types
import warnings

import gymnasium
import numpy as np
import pytest

import slimeneat

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # PettingZoo's test package imports its own deprecated modules
    from pettingzoo.test import max_cycles_test, parallel_api_test, parallel_seed_test


@pytest.mark.parametrize("actions", ["buttons", "discrete"])
@pytest.mark.parametrize("observation", ["state", "relative", "dx", "pixels"])
def test_pettingzoos_checks_pass(observation, actions):
    form = {"observation": observation, "actions": actions}
    parallel, turns = (functools.partial(maker, **form) for maker in (slimeneat.parallel_env, slimeneat.env))
    parallel_api_test(parallel())
    parallel_seed_test(parallel)
    max_cycles_test(types.SimpleNamespace(parallel_env=parallel, env=turns))


def test_it_plays_the_single_envs_game():
    single, env, left = (
        gymnasium.make("slimeneat/SlimeVolley-v1"),
        slimeneat.parallel_env(),
        slimeneat.load_agent("baseline"),
    )
    single.reset(seed=2)
    observations, _ = env.reset(seed=2)
    single.action_space.seed(0)
    while env.agents:
        action = single.action_space.sample()
        observations, rewards, terminations, _, infos = env.step(
            {"right": action, "left": left.act(observations["left"])}
        )
        observation, reward, terminated, _, info = single.step(action)
        assert np.array_equal(
            [observations["right"], observations["left"]], [observation, info["opponent_observation"]]
        )
        assert (rewards["right"], -rewards["left"], terminations["left"]) == (reward, reward, terminated)
        assert infos["left"] == {"lives": info["opponent_lives"], "opponent_lives": info["lives"]}
    assert terminated


def test_swapping_sides_mirrors_the_game():
    rng, one, other = np.random.default_rng(0), slimeneat.parallel_env("relative"), slimeneat.parallel_env("relative")
    serves = rng.uniform([-20, 10], [20, 25], (10, 2))
    one.reset(options={"serves": serves})
    other.reset(options={"serves": serves * [-1, 1]})
    other = pickle.loads(pickle.dumps(copy.deepcopy(other)))
    while one.agents:
        a, b = rng.integers(2, size=(2, 3))
        straight, swapped = one.step({"right": a, "left": b}), other.step({"right": b, "left": a})
        assert np.array_equal(straight[0]["right"], swapped[0]["left"])
        assert straight[1]["right"] == swapped[1]["left"]
