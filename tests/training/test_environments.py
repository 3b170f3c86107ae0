import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

import slimeneat
from slimeneat.agents import gym_episodes
from slimeneat.agents.gym_episodes import EarlyStop, env_seed, play_gym_episodes
from slimeneat.backends.cpu import CPU
from slimeneat.networks.activations import IDENTITY
from slimeneat.networks.genomes import Genomes, edge_genes, node_genes
from slimeneat.networks.network import NetworkBatch
from slimeneat.sims.gym_env import GymEnv
from tests.builders import population_of, saved_state
from tests.references import random_graph

SIGNS = """
import gymnasium, numpy as np

class Signs(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(-1, 1, (2,)), gymnasium.spaces.MultiBinary(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.uniform(-1, 1, 2).astype("f")
        return self.shown, {}

    def step(self, action):
        assert action in self.action_space
        reward = float((action == (self.shown > 0)).all())
        return self.reset()[0], reward, False, False, {}

class Broken(Signs):
    def step(self, action):
        return self.shown, float("nan"), True, False, {}

gymnasium.register("Signs-v0", Signs, max_episode_steps=20, reward_threshold=18)
gymnasium.register("Broken-v0", Broken)
"""


def plain_return(env_id, network, seed, steps):
    """One episode as anyone would write it, for a Discrete env."""
    with gymnasium.make(env_id, max_episode_steps=steps) as env:
        (observation, _), total, over = env.reset(seed=seed), 0.0, False
        network.reset()
        while not over:
            observation, reward, *ends, _ = env.step(int(network.activate(observation).argmax()))
            total, over = total + reward, any(ends)
    return total


def swinger(bias):
    """Pushes Acrobot's joint the way that it already turns, which soon reaches the top."""
    return Genomes.single(6, 3, node_genes([6, 7, 8], 1, [0, 0, bias], IDENTITY), edge_genes(5, [6, 8], [-3, 3]))


def test_a_batch_plays_the_episodes_that_each_network_would_alone(monkeypatch):
    rng, keys = np.random.default_rng(0), [(1, 0, 0), (1, 0, 1)]
    genomes = Genomes.joined([population_of([random_graph(rng, 6, 3) for _ in range(5)]), *map(swinger, (0, 1, 2, 3))])
    env = GymEnv("Acrobot-v1")
    returns, steps, *_ = play_gym_episodes(env, genomes, keys, 150, CPU)
    alone = [[plain_return("Acrobot-v1", one, env_seed(key), 150) for key in keys] for one in NetworkBatch(genomes)]
    assert np.array_equal(returns, alone)

    finish = np.sort(steps.max(axis=1))[1]
    assert finish < 150
    for lanes in (256, 6):
        monkeypatch.setattr(gym_episodes, "MOST_SINGLE_ENVS", lanes)
        raced, raced_steps, *_ = play_gym_episodes(env, genomes, keys, 150, CPU, EarlyStop(goal=-149, winners=2))
        cut = np.where(steps <= finish, returns, -finish)
        expected = cut - np.where(steps.max(axis=1) > finish, cut.mean(axis=1) + 149.149, 0)[:, None]
        np.testing.assert_allclose(raced, expected)
        assert np.array_equal(raced_steps, steps.clip(max=finish))


@pytest.mark.parametrize(
    ("space", "outputs", "action"),
    [
        (spaces.Discrete(3, start=-1), [0, 2, 1], 0),
        (spaces.MultiBinary([2, 2]), [1, -1, 0, 0.1], [[1, 0], [0, 1]]),
        (spaces.Box(0, 10, (3,)), [-2, 0.5, 1], [0, 7.5, 10]),
        (spaces.Box(0, np.inf, (2,)), [-2, 30], [0, 30]),
        (spaces.Box(0, 4, (2,), np.int64), [-0.4, 3], [1, 4]),
    ],
)
def test_outputs_become_actions(space, outputs, action):
    env = GymEnv("CartPole-v1")
    env.action_space = space
    (given,) = env.actions(np.array([outputs], np.float32))
    assert given in space
    assert np.array_equal(given, action)


def test_cartpole_is_solved_scored_watched_and_reported(cli):
    assert "CartPole-v1" in cli("train", "--env", "CartPole-v1", "--generations", 30, "--out", "run").stdout
    assert saved_state("run").champion.score >= 475
    network = slimeneat.load_network("run")
    assert np.mean([plain_return("CartPole-v1", network, seed, 500) for seed in range(20)]) > 450
    assert json.loads(cli("eval", "run", "--json").stdout)["mean"] > 450
    assert cli("watch", "run", "--steps", 5, "--save", "pole.gif").returncode == cli("report", "run").returncode == 0
    assert Path("pole.gif").read_bytes().startswith(b"GIF")
    assert cli("train", "--config", "run/config.toml", "--print-config").stdout == Path("run/config.toml").read_text()


def test_a_run_of_any_env_loads_as_an_agent_and_is_scored(tmp_path):
    run = slimeneat.train(env="CartPole-v1", generations=30, out=tmp_path)
    agent, env = slimeneat.load_agent(tmp_path), gymnasium.make("CartPole-v1")
    (state, _), steps, over = env.reset(seed=0), 0, False
    while not over:
        state, _, *ends, _ = env.step(agent.act(state))
        steps, over = steps + 1, any(ends)
    assert steps == plain_return("CartPole-v1", run.network, 0, 500) > 400
    assert slimeneat.evaluate(tmp_path, games=20).mean == slimeneat.evaluate(run.network, games=20).mean > 450
    with pytest.raises(slimeneat.InputError, match="cannot play Volleyball"):
        slimeneat.evaluate("champion", opponent=tmp_path)


class Counted(gymnasium.Wrapper):
    open = 0

    def __init__(self, fails=False):
        if fails:
            raise ValueError("the user's own mistake")
        super().__init__(gymnasium.make("CartPole-v1").unwrapped)
        Counted.open += 1

    def close(self):
        Counted.open -= 1


def test_every_env_that_was_made_is_closed(tmp_path, monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Counted-v0", EnvSpec("Counted-v0", lambda: Counted(), max_episode_steps=9))
    most = []
    with pytest.raises(ZeroDivisionError) as caught:  # which keeps the run's objects alive
        slimeneat.train(env="Counted-v0", out=tmp_path, callback=lambda _: most.append(Counted.open) or 1 / 0)
    assert (most, Counted.open, bool(caught)) == ([150], 0, True)
    agent = slimeneat.load_agent(tmp_path)
    slimeneat.evaluate(agent, games=5)
    assert Counted.open == 0


def test_an_error_in_an_envs_constructor_keeps_its_traceback(monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Failing-v0", EnvSpec("Failing-v0", lambda: Counted(fails=True)))
    with pytest.raises(ValueError, match="own mistake") as caught:
        slimeneat.train(env="Failing-v0")
    assert (caught.type, caught.traceback[-1].name) == (ValueError, "__init__")


def test_a_box_env_resumes_exactly(cli):
    options = ["train", "--env", "Pendulum-v1", "--set", "population.size=10", "--set", "env.steps=15"]
    cli(*options, "--generations", 4, "--out", "whole")
    cli(*options, "--generations", 2, "--out", "parts")
    assert cli("train", "--resume", "parts", "--generations", 4).returncode == 0
    assert saved_state("parts").steps == saved_state("whole").steps
    assert Path("parts/champion.json").read_text() == Path("whole/champion.json").read_text()


def test_a_users_own_env_is_imported_only_when_the_user_names_it(cli, refusal):
    Path("my_envs.py").write_text(SIGNS)
    assert cli("train", "--env", "my_envs:Signs-v0", "--generations", 50, "--out", "run").returncode == 0
    assert json.loads(cli("eval", "run", "--env", "my_envs:Signs-v0", "--json").stdout)["mean"] > 17
    for command in ("eval run", "watch run", "train --resume run", "train --config run/config.toml"):
        assert "confirm that with --env" in refusal(*command.split())
    assert "no rgb_array" in refusal("watch", "run", "--env", "my_envs:Signs-v0")
    assert "needs 4 and 2" in refusal("eval", "run", "--env", "CartPole-v1")
    assert "genome 0 is nan" in refusal("train", "--env", "my_envs:Broken-v0")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--env Nothing-v0", "cannot make the env Nothing-v0"),
        ("--env nowhere:Thing-v0", "nowhere"),
        ("--env FrozenLake-v1", "needs a vector"),
        ("--env slimeneat/SlimeVolleyPixel-v0", "needs a vector"),
        ("--env CartPole-v1 --preset dx", "preset does not apply to CartPole-v1"),
        ("--env CartPole-v1 --backend torch", "only on the numba back end"),
        ("--env CartPole-v1 --set fitness.games=3", "unknown key 'fitness'"),
    ],
)
def test_what_cannot_be_trained_is_refused(refusal, arguments, cause):
    assert cause in refusal("train", *arguments.split())
    assert not list(Path().iterdir())
