"""Every interface plays under the rules that it should, and says which.

The `squeeze` agent tells them apart: it beats the baseline under v0, and loses under v1.
"""

import json
import tomllib
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import slimeneat
from slimeneat.replays.viewer import Play
from tests.builders import Wrapped, saved_state

TINY = ["--set", "weight_step.pairs=8", "--set", "fitness.steps=100", "--set", "champion.games=4", "--generations", 1]
ASKED_AND_PLAYED = [({}, "v1"), ({"rules": "v1"}, "v1"), ({"rules": "v0"}, "v0")]


def rules_played(step):
    """`step(buttons)` gives the next `state`, the reward, and whether the game is over."""
    agent, state, score, over = slimeneat.load_agent("squeeze"), np.zeros(12), 0, False
    while not over:
        state, reward, over = step(agent.act(state))
        score += reward
    return "v0" if score >= 3 else "v1"


@pytest.mark.parametrize("rules", ["v1", "v0"])
def test_an_ids_version_is_its_rules(rules):
    env, envs = (make(f"slimeneat/SlimeVolley-{rules}") for make in (gymnasium.make, gymnasium.make_vec))
    env.reset(seed=0), envs.reset(seed=0)

    def single(buttons):
        state, reward, terminated, truncated, _ = env.step(buttons)
        return state, reward, terminated or truncated

    def vector(buttons):
        states, rewards, terminated, truncated, _ = envs.step([buttons])
        return states[0], rewards[0], terminated[0] or truncated[0]

    assert rules_played(single) == rules_played(vector) == rules
    for kind in ("Dx", "Pixel", "NoFrameskip"):
        assert gymnasium.make(f"slimeneat/SlimeVolley{kind}-{rules}").unwrapped.sim.rules == rules


@pytest.mark.parametrize(("asked", "played"), ASKED_AND_PLAYED)
def test_stable_baselines(asked, played):
    env = slimeneat.sb3_vec_env(1, **asked)
    env.seed(0), env.reset()
    assert rules_played(lambda buttons: [part[0] for part in env.step(buttons[None])[:3]]) == played


@pytest.mark.parametrize(("asked", "played"), ASKED_AND_PLAYED)
def test_pettingzoo(asked, played):
    env, left = slimeneat.parallel_env(**asked), slimeneat.load_agent("baseline")
    seen, _ = env.reset(seed=0)

    def step(buttons):
        observations, rewards, *_ = env.step({"right": buttons, "left": left.act(seen["left"])})
        seen.update(observations)
        return seen["right"], rewards["right"], not env.agents

    assert rules_played(step) == played
    assert slimeneat.env(**asked).metadata["name"] == f"slimeneat/SlimeVolley-{played}"


@pytest.mark.parametrize(("asked", "played"), ASKED_AND_PLAYED)
def test_evaluating_a_python_object(asked, played):
    result = slimeneat.evaluate(Wrapped(slimeneat.load_agent("squeeze")), games=3, **asked)
    assert (result.rules, result.mean > 3) == (played, played == "v0")


@pytest.mark.parametrize(("options", "played"), [("", "v0"), ("--rules v0", "v0"), ("--rules v1", "v1")])
def test_squeeze_plays_under_v0_unless_told_otherwise(cli, options, played):
    result = json.loads(cli("eval", "squeeze", "--games", 64, "--json", *options.split()).stdout)
    assert (result["rules"], result["mean"] > 4, result["mean"] < 0) == (played, played == "v0", played == "v1")
    cli("watch", "squeeze", "--save", "game.json", *options.split())
    replay = json.loads(Path("game.json").read_text())
    assert (replay["rules"], replay["right_points"][-1] == 5) == (played, played == "v0")
    assert Play(slimeneat.load_agent("squeeze"), "", 0, options[-2:] or None).replay().rules == played


@pytest.mark.parametrize(
    ("agents", "played"),
    [
        ("baseline", "v1"),
        ("champion", "v1"),
        ("dx", "v1"),
        ("selfplay", "v1"),
        ("champion --opponent squeeze", "v1"),
        ("baseline --opponent squeeze", "v0"),
        ("squeeze baseline champion", "v1"),
        ("baseline champion --rules v0", "v0"),
    ],
)
def test_eval_names_the_rules(cli, agents, played):
    assert f"under {played}" in cli("eval", *agents.split(), "--games", 2).stdout


def test_wins_draws_and_losses_count_games():
    result = slimeneat.evaluate("baseline", games=30)
    totals = [slimeneat.evaluate("baseline", games=games).mean * games for games in range(1, 31)]
    scores = np.diff([0, *totals]).round()
    assert (result.wins, result.draws, result.losses) == ((scores > 0).sum(), (scores == 0).sum(), (scores < 0).sum())
    assert min(result.wins, result.draws, result.losses) > 0


@pytest.mark.parametrize(("options", "played"), [("", "v1"), ("--rules v0", "v0")])
def test_a_run_trains_under_its_rules_and_records_them(cli, options, played):
    still = ["--set", "weight_step.noise=0.0001", "--set", "fitness.steps=600"]
    trained = cli(
        "train", *TINY, *still, "--init", "squeeze", "--set", "fitness.goal=score", "--out", "run", *options.split()
    )
    assert f"under {played}" in trained.stdout
    assert tomllib.loads(Path("run/config.toml").read_text())["rules"] == played
    assert json.loads(Path("run/champion.json").read_text())["player"]["rules"] == played
    assert json.loads(cli("eval", "run", "--games", 1, "--json").stdout)["rules"] == played
    best_fitness = float(Path("run/metrics.csv").read_text().splitlines()[1].split(",")[4])
    assert (best_fitness > 3, saved_state("run").champion.score > 3) == (played == "v0",) * 2


@pytest.mark.parametrize(
    "call",
    [
        lambda rules: slimeneat.evaluate("baseline", rules=rules),
        lambda rules: slimeneat.parallel_env(rules=rules),
        lambda rules: slimeneat.sb3_vec_env(rules=rules),
        lambda rules: gymnasium.make("slimeneat/SlimeVolley-v1", rules=rules),
    ],
)
@pytest.mark.parametrize("rules", ["v2", 0])
def test_unknown_rules_are_refused(call, rules):
    with pytest.raises(slimeneat.InputError, match="rules should be one of 'v1', 'v0'"):
        call(rules)


def test_rules_are_refused_where_they_could_change_nothing(cli, refusal):
    cli("watch", "--steps", 1, "--save", "game.json")
    assert "is a replay" in refusal("watch", "game.json", "--rules", "v0")
    cli("train", *TINY, "--out", "run")
    assert "'rules' cannot change" in refusal("train", "--resume", "run", "--rules", "v0")
    assert "rules does not apply to CartPole-v1" in refusal("train", "--env", "CartPole-v1", "--rules", "v0")
    cartpole = Path(__file__).parent / "data/format-1/cartpole.json"
    for command in ("eval", "watch"):
        assert "rules does not apply" in refusal(command, cartpole, "--rules", "v0")
