"""The rules against games recorded from slimevolleygym 0.1.0, and against a plain reference."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest

from tests.builders import Script, step_from
from tests.references import game_step

with np.load(Path(__file__).parent.parent / "data/traces.npz") as file:
    TRACES = [{key: file[f"{i}/{key}"] for key in ("serves", "right", "left", "obs", "reward")} for i in range(10)]


def on_a_bound(observations):
    """Marks a slime's vx while it is at the net or the wall, where rounding decides it."""
    marked = np.zeros(observations.shape, bool)
    for x in (0, 8):
        marked[:, x + 2] = np.isclose(observations[:, x, None], [0.2, 2.25], atol=1e-5).any(axis=1)
    return marked


@pytest.mark.parametrize("left", ["recorded", "baseline"])
@pytest.mark.parametrize("number", range(10))
def test_replaying_a_recorded_game(number, left):
    trace = TRACES[number]
    steps = len(trace["reward"]) if number < 2 else 90
    env = gymnasium.make("slimeneat/SlimeVolley-v0", opponent=Script(trace["left"]) if left == "recorded" else left)
    first, _ = env.reset(options={"serves": trace["serves"]})
    observations, rewards, terminated, _, _ = zip(*map(env.step, trace["right"][:steps]), strict=True)
    recorded = trace["obs"][: steps + 1]
    assert np.array_equal(rewards, trace["reward"][:steps])
    assert np.abs([first, *observations] - recorded)[~on_a_bound(recorded)].max() < 1e-3
    assert np.flatnonzero(terminated).tolist() == ([steps - 1] if number < 2 else [])


@pytest.mark.parametrize("number", range(10))
def test_restarting_before_every_recorded_step(backend, number):
    trace = TRACES[number]
    step, after_a_point = np.arange(len(trace["reward"])), np.r_[False, trace["reward"][:-1] != 0]
    held = 30 - (step - np.maximum.accumulate(step * after_a_point))
    _, observations, rewards = step_from(
        backend, "v0", trace["obs"][:-1] * 10, held, np.c_[trace["right"], trace["left"]]
    )
    error = np.abs(observations - trace["obs"][1:])
    compared = ~after_a_point & ~(on_a_bound(trace["obs"][1:]) & (error > 1e-4)).any(axis=1)
    assert compared.mean() > 0.95
    assert np.array_equal(rewards[compared], trace["reward"][compared])
    assert error[compared].max() < 1e-4


@pytest.mark.parametrize("rules", ["v1", "v0"])
def test_crowded_corners_match_the_reference(backend, rules):
    """Recorded games seldom reach the ceiling, the net's side or two bodies in one step."""
    rng, count = np.random.default_rng(0), 6000
    slimes = rng.uniform([2, 1, 0, -13], [3, 4.6, 0, 13], (2, count, 4)).clip([2, 1.5, 0, -13])
    centres = rng.choice([(0, 4), (0, 4), (23, 3), (-23, 3), (5, 47)], count)
    ball = np.c_[centres + rng.uniform(-1.5, 1.5, (count, 2)), rng.uniform(-25, 25, (count, 2))]
    bodies, buttons = (
        np.c_[slimes[0], ball, slimes[1]].astype(np.float32).astype(float),
        rng.integers(2, size=(count, 6)),
    )
    _, observations, rewards = step_from(backend, rules, bodies, np.zeros(count), buttons)

    flip, agreed = np.array([-1, 1, -1, 1]), 0
    for before, pressed, observation, reward in zip(bodies, buttons, observations, rewards, strict=True):
        right, left, ball, point = game_step(
            before[:4], before[8:] * flip, before[4:8], pressed[:3], pressed[3:], rules
        )
        after = before if point else np.r_[right, ball, left * flip]
        agreed += reward == point and np.abs(observation - after / 10).max() < 1e-4
    assert agreed >= count - 2  # float32 may round a push of exactly n steps to n + 1


@pytest.mark.parametrize("rules", ["v1", "v0"])
def test_coincident_centres_push_straight_up(backend, rules):
    bodies = np.array([[12, 1.5, 0, 0, 0, 3.5, 0, -3, 12, 1.5, 0, 0]])
    _, observations, _ = step_from(backend, rules, bodies, np.array([5]), np.zeros((1, 6)))
    np.testing.assert_allclose(observations[0, 4:8], [0, 0.45, 0, 0.3], atol=1e-6)
