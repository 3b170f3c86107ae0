"""CartPole, the second Sim, through every interface that takes one."""

import json

import gymnasium
import numpy as np
import pytest

import slimeneat
from slimeneat.compute.tracing import flatten
from slimeneat.sims import episode
from slimeneat.sims.cartpole import CartPole, State
from tests.builders import advanced

ID = "slimeneat/CartPole-v1"


def gymnasiums_steps(states, actions):
    env = gymnasium.make("CartPole-v1").unwrapped
    for state, action in zip(states, actions, strict=True):
        env.reset()
        env.state = state
        yield env.step(int(action))[:3]


def test_a_step_matches_gymnasiums_on_every_back_end_and_on_numpy(backend):
    rng, rows = np.random.default_rng(0), episode.layout(CartPole())
    states, actions = rng.uniform(-1, 1, (500, 4)) * [2.5, 3, 0.22, 3], rng.integers(2, size=500)
    wanted, rewards, terminated = map(np.array, zip(*gymnasiums_steps(states, actions), strict=True))
    table = np.zeros((500, len(flatten(rows))))
    table[:, rows.running], table[:, rows.actions[0][0]], table[:, list(rows.state)] = 1, actions, states
    after = advanced(backend, CartPole(), table)
    np.testing.assert_allclose(after[:, list(rows.state)], wanted, atol=1e-5)
    assert np.array_equal(after[:, rows.reward], rewards)
    assert np.array_equal(after[:, rows.running] == 0, terminated)
    assert 0 < terminated.sum() < 500
    np.testing.assert_allclose(np.transpose(CartPole().step(State(*states.T), (actions,))[0]), wanted, atol=1e-5)


def test_a_parameter_is_a_keyword():
    envs = gymnasium.make(ID), gymnasium.make(ID, force=20.0)
    changes = [-env.reset(seed=0)[0][1] + env.step(1)[0][1] for env in envs]
    assert changes[1] == pytest.approx(2 * changes[0], rel=0.01)
    for keyword in ({"mass": 2}, {"opponent": "baseline"}):
        with pytest.raises(slimeneat.InputError, match="does not apply"):
            gymnasium.make(ID, **keyword)


def test_it_trains_and_its_champion_balances_gymnasiums_own_pole(cli):
    run = slimeneat.train(env=ID, generations=50, out="run")
    assert (run.solved, run.stopped_by) == (True, "goal")
    assert slimeneat.evaluate(run.network).mean == slimeneat.evaluate("run").mean > 450
    assert json.loads(cli("eval", "run", "--env", "CartPole-v1", "--json").stdout)["mean"] > 450
    assert cli("report", "run").returncode == 0
