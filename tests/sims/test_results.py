import json

import numpy as np
import pytest

import slimeneat
from slimeneat.sims.results import half_width, student_quantile
from tests.builders import play, serves


@pytest.mark.parametrize(("degrees", "tabled"), [(1, 12.706), (2, 4.303), (4, 2.776), (30, 2.042), (10**7, 1.960)])
def test_students_quantile_matches_tables(degrees, tabled):
    assert student_quantile(0.975, degrees) == pytest.approx(tabled, abs=6e-4)


@pytest.mark.parametrize("games", [2, 5, 20])
@pytest.mark.parametrize("source", ["champion", "dx", "baseline", "normal"])
def test_the_95_percent_interval_covers_the_true_mean(source, games):
    rng = np.random.default_rng(0)
    if source == "normal":
        scores = rng.normal(size=4000)
    else:
        scores = play(slimeneat.load_agent(source), slimeneat.load_agent("baseline"), serves(0, 1000), 3000).score[0]
    samples = rng.choice(scores, (games, 4000))
    assert (
        0.935
        < (np.abs(samples.mean(axis=0) - scores.mean()) <= half_width(samples)).mean()
        <= (1 if games < 20 else 0.975)
    )


def test_one_game_has_no_interval(cli):
    assert "(no interval)" in cli("eval", "champion", "--games", 1).stdout
    assert json.loads(cli("eval", "champion", "--games", 1, "--json").stdout)["ci95"] is None
    assert "±" not in cli("eval", "champion", "dx", "--games", 1).stdout
