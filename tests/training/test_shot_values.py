import numpy as np
import pytest

from slimeneat import load_agent
from slimeneat.networks.files import document_from_genome
from slimeneat.sims.results import Log
from slimeneat.sims.volleyball.sim import UNDECIDED
from slimeneat.training.tasks.volleyball.shot_values import OUTCOME, expected_points, fitted, new_model, shot_values
from tests.builders import assert_same, play, serves


def champions_shots(seed, games=1024):
    return play(load_agent("champion"), load_agent("baseline"), serves(seed, games), 1000, log_capacity=25).log.entries


def trained_on(shots, rounds):
    rng = np.random.default_rng(0)
    model = new_model(rng)
    for _ in range(rounds):
        model = fitted(model, shots, rng)
    return model


def test_the_model_learns_a_known_chance_and_ignores_undecided_shots():
    rng = np.random.default_rng(0)
    shots = np.tile(champions_shots(0), (4, 1))
    chance = np.where(shots[:, 3] > np.median(shots[:, 3]), 0.3, 0.02)
    shots[:, OUTCOME] = np.where(rng.random(len(shots)) < 0.4, UNDECIDED, rng.random(len(shots)) < chance)
    values = shot_values(trained_on(shots, 60), shots)
    assert np.abs(values - chance).mean() < 0.04


def test_on_fresh_games_the_values_keep_the_mean_of_the_points_and_lose_most_of_their_variance():
    model, fresh = trained_on(champions_shots(0, 8192), 150), champions_shots(1, 4096)
    fresh = fresh[fresh[:, OUTCOME] != UNDECIDED]
    values, won = shot_values(model, fresh), fresh[:, OUTCOME]
    assert values.mean() == pytest.approx(won.mean(), rel=0.25)
    assert values.var() < won.var() / 2
    assert np.square(values - won).mean() < 0.95 * won.var()


def test_each_player_is_credited_with_its_own_shots():
    shots, model = champions_shots(0, 8)[:7], new_model(np.random.default_rng(0))
    values = shot_values(model, shots)
    points = expected_points(model, Log(np.array([3, 0, 4, 0]), shots))
    assert points == pytest.approx([values[:3].sum(), 0, values[3:].sum(), 0])


def test_a_generation_with_no_shots_teaches_nothing():
    rng, nothing = np.random.default_rng(0), np.empty((0, 9), np.float32)
    model = new_model(rng)
    assert_same(document_from_genome(fitted(model, nothing, rng)), document_from_genome(model))
    assert expected_points(model, Log(np.zeros(2, int), nothing)).tolist() == [0, 0]
