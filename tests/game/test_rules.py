"""The rules against games recorded from slimevolleygym 0.1.0, and against a plain reference."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest

from slimeneat.compute.lanes import from_blocks, to_blocks
from slimeneat.game import blocks, rules
from slimeneat.game.courts import Courts
from tests.builders import Script
from tests.references import game_step

with np.load(Path(__file__).parent.parent / "data/traces.npz") as file:
    TRACES = [{key: file[f"{i}/{key}"] for key in ("serves", "right", "left", "obs", "reward")} for i in range(10)]


def on_a_bound(observations):
    """Marks a slime's vx while it is at the net or the wall, where rounding decides it."""
    marked = np.zeros(observations.shape, bool)
    for x in (0, 8):
        marked[:, x + 2] = np.isclose(observations[:, x, None], [0.2, 2.25], atol=1e-5).any(axis=1)
    return marked


def step_from(backend, bodies, held, buttons):
    """One step of many games. `bodies` is `state` × 10; `buttons` is the right's, then the left's."""
    count = len(bodies)
    if backend.name == "numba":
        courts = Courts(count)
        for row, table in {
            blocks.RIGHT: bodies[:, :4],
            blocks.BALL: bodies[:, 4:8],
            blocks.LEFT: bodies[:, 8:],
            blocks.HELD: held[:, None],
            blocks.VIEW: bodies / 10,
            blocks.PRESSES: buttons,
        }.items():
            courts.blocks[:, row : row + table.shape[1]] = to_blocks(table)
        observations, outcome = courts.report(step=True)
        assert np.array_equal(observations[0], from_blocks(courts.blocks[:, blocks.VIEW : blocks.PRESSES], count))
        return observations[0], outcome[0]
    import torch

    def columns(table):
        return torch.tensor(table.T, dtype=torch.float32, device=backend.device)

    right, ball, left = (rules.Body(*part) for part in columns(bodies).split(4))
    seen = rules.View(*(rules.Body(*part) for part in columns(bodies / 10).split(4)))
    game = rules.Game(right, left, ball, columns(held), rules.Tally(*columns(np.zeros((count, 4)))), seen)
    game, _ = rules.step(game, *(rules.Buttons(*part) for part in (columns(buttons) > 0).split(3)))
    observations = torch.stack([number for body in game.seen for number in body], dim=1)
    return observations.cpu().numpy(), (game.tally.won - game.tally.lost).cpu().numpy()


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
    observations, rewards = step_from(backend, trace["obs"][:-1] * 10, held, np.c_[trace["right"], trace["left"]])
    error = np.abs(observations - trace["obs"][1:])
    compared = ~after_a_point & ~(on_a_bound(trace["obs"][1:]) & (error > 1e-4)).any(axis=1)
    assert compared.mean() > 0.95
    assert np.array_equal(rewards[compared], trace["reward"][compared])
    assert error[compared].max() < 1e-4


def test_crowded_corners_match_the_reference(backend):
    """Recorded games seldom reach the ceiling, the net's side or two bodies in one step."""
    rng, count = np.random.default_rng(0), 6000
    slimes = rng.uniform([2, 1, 0, -13], [3, 4.6, 0, 13], (2, count, 4)).clip([2, 1.5, 0, -13])
    centres = rng.choice([(0, 4), (0, 4), (23, 3), (-23, 3), (5, 47)], count)
    ball = np.c_[centres + rng.uniform(-1.5, 1.5, (count, 2)), rng.uniform(-25, 25, (count, 2))]
    bodies, buttons = (
        np.c_[slimes[0], ball, slimes[1]].astype(np.float32).astype(float),
        rng.integers(2, size=(count, 6)),
    )
    observations, rewards = step_from(backend, bodies, np.zeros(count), buttons)

    flip, agreed = np.array([-1, 1, -1, 1]), 0
    for before, pressed, observation, reward in zip(bodies, buttons, observations, rewards, strict=True):
        right, left, ball, point = game_step(before[:4], before[8:] * flip, before[4:8], pressed[:3], pressed[3:])
        after = before if point else np.r_[right, ball, left * flip]
        agreed += reward == point and np.abs(observation - after / 10).max() < 1e-4
    assert agreed >= count - 2  # float32 may round a push of exactly n steps to n + 1


def test_coincident_centres_push_straight_up(backend):
    bodies = np.array([[12, 1.5, 0, 0, 0, 3.5, 0, -3, 12, 1.5, 0, 0]])
    observations, _ = step_from(backend, bodies, np.array([5]), np.zeros((1, 6)))
    np.testing.assert_allclose(observations[0, 4:8], [0, 0.45, 0, 0.3], atol=1e-6)
