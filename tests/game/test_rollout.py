"""The contract of whole-game rollouts, on every back end."""

import gymnasium
import numpy as np
import pytest

from slimeneat.agents.agent import NetworkAgent
from slimeneat.agents.loading import load_player
from slimeneat.compute.device import CPU, Backend
from slimeneat.game.baseline import baseline
from slimeneat.game.players import Players
from slimeneat.game.rollout import play
from slimeneat.game.serves import serve_table
from tests.builders import Wrapped, chaser, random_players


@pytest.mark.parametrize("as_object", [False, True])
@pytest.mark.parametrize("pair", ["rallies", "random graphs"])
@pytest.mark.parametrize("rules", ["v1", "v0"])
def test_the_kernel_and_the_env_play_the_same_games(rules, pair, as_object):
    rng = np.random.default_rng(0)
    right, left = (chaser(), baseline()) if pair == "rallies" else (random_players(rng, 1), random_players(rng, 1))
    results = play(right, left, serve_table(5, np.arange(35)), 3000, rules, CPU)
    agent, opponent = NetworkAgent(right), NetworkAgent(left)
    env = gymnasium.make(f"slimeneat/SlimeVolley-{rules}", opponent=Wrapped(opponent) if as_object else opponent)
    for game in range(35):
        state, _ = env.reset(seed=None if game else 5)
        agent.reset()
        rewards, over = [], False
        while not over:
            state, reward, terminated, truncated, _ = env.step(agent.act(state))
            rewards.append(reward)
            over = terminated or truncated
        tally = [rewards.count(1), rewards.count(-1), len(rewards), [*rewards, -1].index(-1)]
        assert tally == [part[0, game] for part in results]


def test_threads_do_not_change_results():
    players, serves = random_players(np.random.default_rng(0), 9), serve_table(0, np.arange(70))
    one, five = (play(players, baseline(), serves, 500, "v1", Backend(threads=threads)) for threads in (1, 5))
    assert np.array_equal(one, five)


def test_a_mixed_population_plays_as_its_members_do_alone(backend):
    """Rounding needs a few bounces to change a game, so short games agree between back ends almost always."""
    players, serves = random_players(np.random.default_rng(1), 12), serve_table(1, np.arange(21))
    together = play(players, chaser(), serves, 200, "v1", backend)
    alone = [
        play(Players(players.genomes.take([i]), players.controls), chaser(), serves, 200, "v1", CPU) for i in range(12)
    ]
    same = (np.array(together) == np.concatenate(alone, axis=1)).all(axis=0)
    assert len(np.unique(together.clean_steps)) > 10
    assert same.mean() >= (1 if backend == CPU else 0.95)


def test_back_ends_serve_alike(torch_backend):
    """With slimes that barely touch the ball, the serves alone decide when each point falls."""
    idle = chaser()
    idle.genomes.genes["weight"] = 0
    serves = serve_table(2, np.arange(200))
    same = np.array(play(idle, idle, serves, 3000, "v1", torch_backend)) == np.array(
        play(idle, idle, serves, 3000, "v1", CPU)
    )
    assert same.all(axis=0).mean() > 0.95


def test_mean_scores_agree_between_back_ends(torch_backend):
    scores = [
        play(chaser(), baseline(), serve_table(0, np.arange(1024)), 1500, "v1", b).score for b in (torch_backend, CPU)
    ]
    assert abs(scores[0].mean() - scores[1].mean()) < 4 * np.sqrt(sum(score.var() for score in scores) / 1024)


@pytest.mark.parametrize("rules", ["v1", "v0"])
def test_every_back_end_has_both_nets(backend, rules):
    won = play(load_player("squeeze"), baseline(), serve_table(0, np.arange(64)), 500, rules, backend).won
    assert won.mean() > 1 if rules == "v0" else won.mean() < 0.2


def test_random_buttons_get_their_published_score(backend):
    score = play(load_player("random"), baseline(), serve_table(0, np.arange(1000)), 3000, "v0", backend).score
    assert score.mean() == pytest.approx(-4.866, abs=0.06)
    assert score.std() == pytest.approx(0.372, abs=0.08)
