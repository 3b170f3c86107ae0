import gymnasium
import numpy as np
import pytest

from slimeneat import load_agent
from slimeneat.backends.cpu import CPU, CpuBackend
from slimeneat.sims.volleyball.agents import baseline
from tests.builders import assert_same, chaser, play, random_policy, serves, tallies

OUTCOME = -1


def shots_seen_in_the_env(agent, rules, games, steps):
    """Each game's shots, found by watching the ball and the rewards."""
    env = gymnasium.make("slimeneat/SlimeVolley-v1", rules=rules, max_episode_steps=steps)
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
    agent = load_agent(name)
    rollouts = play(agent, baseline(), serves(0, 40), 500, rules, CPU, capacity)
    wanted = [shot for game in shots_seen_in_the_env(agent, rules, 40, 500) for shot in game[:capacity]]
    assert np.array_equal(rollouts.log.entries, wanted)
    assert rollouts.log.counts.tolist() == [len(wanted)]
    assert {0, 1} <= set(rollouts.log.entries[:, OUTCOME])
    assert_same(tallies(rollouts), tallies(play(agent, baseline(), serves(0, 40), 500, rules)))


def test_threads_do_not_change_the_log():
    game = random_policy(np.random.default_rng(0), 9), baseline(), serves(0, 70), 500, "v1"
    one, five = (play(*game, CpuBackend(threads), 5) for threads in (1, 5))
    assert_same(one, five)
    assert len(set(one.log.counts)) > 3


@pytest.mark.parametrize("capacity", [1, 4])
@pytest.mark.parametrize("count", [1, 3])
def test_back_ends_log_alike(torch_backend, count, capacity):
    """These games are too short for rounding to change who reaches a ball."""
    policy = chaser().with_genomes(chaser().genomes.take([0] * count))
    policy.genomes.genes["weight"] += np.random.default_rng(0).normal(0, 0.03, len(policy.genomes.genes))
    game = policy, chaser(), serves(0, 21), 200, "v1"
    ours, theirs = (play(*game, backend, capacity).log for backend in (torch_backend, CPU))
    assert np.array_equal(ours.counts, theirs.counts)
    assert np.isclose(ours.entries, theirs.entries, atol=0.02).all(axis=1).mean() > 0.95
    assert len(set(ours.entries[:, OUTCOME])) > 1
