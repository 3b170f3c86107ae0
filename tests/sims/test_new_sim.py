"""A Sim written as a newcomer would write it means the same through every interface."""

from dataclasses import dataclass
from typing import NamedTuple

import gymnasium
import pytest

import slimeneat
from slimeneat.sims import register
from slimeneat.sims.base import Sim
from slimeneat.sims.catalog import open_env


class State(NamedTuple):
    x: object


@dataclass(frozen=True)
class Guess(Sim):
    """Never ends, draws no random numbers, and pays for action 1."""

    action_space = gymnasium.spaces.Discrete(3)
    random_ranges = ()
    prize: float = 1.0

    def reset(self, randoms):
        return State(1.0)

    def step(self, state, actions):
        return state, (actions[0] == 1) * self.prize, False


@dataclass(frozen=True)
class Throttle(Guess):
    action_space = gymnasium.spaces.Box(-1.0, 1.0, (1,))

    def step(self, state, actions):
        return state, actions[0][0], False


register("test/Guess-v0", f"{__name__}:Guess", 10, prize=5.0)
register("test/Throttle-v0", f"{__name__}:Throttle", 10)


@pytest.mark.parametrize("backend_name", ["numba", "torch"])
def test_training_plays_the_game_that_was_registered(backend_name):
    env = gymnasium.make("test/Guess-v0")
    env.reset()
    assert [env.step(action)[1] for action in range(3)] == [0, 5, 0]
    assert isinstance(open_env("test/Guess-v0"), Guess)
    assert slimeneat.train(env="test/Guess-v0", generations=1, backend=backend_name).fitness == 50


def test_an_env_clips_an_action_as_it_does_a_networks():
    env = gymnasium.make("test/Throttle-v0")
    env.reset()
    assert [env.step([action])[1] for action in (-50.0, 0.5, 50.0)] == [-1, 0.5, 1]


def test_train_offers_to_watch_only_what_can_be_drawn(cli):
    assert "Watch" not in cli("train", "--env", "test/Guess-v0", "--generations", 1).stderr
    assert "Watch" in cli("train", "--env", "CartPole-v1", "--generations", 1).stderr


def test_a_failed_first_generation_leaves_its_folder_free(tmp_path):
    with pytest.raises(ZeroDivisionError):
        slimeneat.evolve(lambda network: 1 / 0, 1, 1, out=tmp_path / "run")
    assert slimeneat.evolve(lambda network: 1, 1, 1, generations=1, out=tmp_path / "run").generations == 1
