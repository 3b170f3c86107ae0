import gymnasium
import numpy as np
import pytest

from slimeneat.agents.agent import NetworkAgent
from slimeneat.agents.loading import load_player
from slimeneat.compute.device import CPU, Backend
from slimeneat.game.baseline import baseline
from slimeneat.game.rollout import play, play_and_log
from slimeneat.game.serves import serve_table
from slimeneat.game.shots import OUTCOME
from tests.builders import assert_same, chaser, random_players


def shots_seen_in_the_env(player, rules, games, steps):
    """Each game's shots, found by watching the ball and the rewards."""
    env, agent = gymnasium.make("slimeneat/SlimeVolley-v1", rules=rules, max_episode_steps=steps), NetworkAgent(player)
    for game in range(games):
        state, _ = env.reset(seed=None if game else 0)
        agent.reset()
        shots, ball_x, over = [], 0, False
        while not over:
            state, reward, terminated, truncated, _ = env.step(agent.act(state))
            if ball_x > 0 and (reward > 0 or state[4] < 0):
                shots.append([*state[4:], -1])
            if shots and shots[-1][-1] == -1 and (reward or state[4] > 0):
                shots[-1][-1] = float(reward > 0)
            ball_x, over = 0 if reward else state[4], terminated or truncated
        yield shots


@pytest.mark.parametrize("capacity", [50, 2])
@pytest.mark.parametrize(("name", "rules"), [("champion", "v1"), ("squeeze", "v0")])
def test_the_log_holds_each_games_first_shots_and_their_outcomes(name, rules, capacity):
    player, serves = load_player(name), serve_table(0, np.arange(40))
    results, shots = play_and_log(player, baseline(), serves, 500, rules, CPU, capacity)
    wanted = [shot for game in shots_seen_in_the_env(player, rules, 40, 500) for shot in game[:capacity]]
    assert np.array_equal(shots.rows, wanted)
    assert shots.counts.tolist() == [len(wanted)]
    assert {0, 1} <= set(shots.rows[:, OUTCOME])
    assert_same(results, play(player, baseline(), serves, 500, rules, CPU))


def test_threads_do_not_change_the_log():
    game = random_players(np.random.default_rng(0), 9), baseline(), serve_table(0, np.arange(70)), 500, "v1"
    one, five = (play_and_log(*game, Backend(threads=threads), 5) for threads in (1, 5))
    assert_same(one, five)
    assert len(set(one[1].counts)) > 3


@pytest.mark.parametrize("capacity", [1, 4])
@pytest.mark.parametrize("count", [1, 3])
def test_back_ends_log_alike(torch_backend, count, capacity):
    """These games are too short for rounding to change who reaches a ball."""
    players = chaser()
    players = type(players)(players.genomes.take([0] * count), players.controls)
    players.genomes.genes["weight"] += np.random.default_rng(0).normal(0, 0.03, len(players.genomes.genes))
    game = players, chaser(), serve_table(0, np.arange(21)), 200, "v1"
    ours, theirs = (play_and_log(*game, backend, capacity)[1] for backend in (torch_backend, CPU))
    assert np.array_equal(ours.counts, theirs.counts)
    assert np.isclose(ours.rows, theirs.rows, atol=0.02).all(axis=1).mean() > 0.95
    assert len(set(ours.rows[:, OUTCOME])) > 1
