"""Choosing a champion, with contenders whose score in each episode is known."""

import numpy as np
import pytest

import slimeneat
from slimeneat.networks.genomes import Genomes, node_genes
from slimeneat.training.checkpoints import Champion
from slimeneat.training.tasks.base import challenge

CONTENDERS = Genomes.joined([Genomes.single(1, 1, node_genes([1], 1, label)) for label in range(4)])
HOLDER = Champion(CONTENDERS.take([3]), 2, 1.0)


def outcome(trial, rematch, to_beat=1.0):
    """In generation 5, with two episodes in a trial, episodes 50 and 51 are the trial and 52 to 59 the rematch."""
    asked = []

    def play(genomes, numbers):
        labels = genomes.genes["weight"].astype(int)
        asked.extend(numbers)
        return np.where(numbers < 52, np.array(trial)[labels, None], np.array(rematch)[labels, None])

    champion, fresh_score = challenge(HOLDER, to_beat, CONTENDERS, 5, 2, play)
    assert fresh_score == trial[0]
    assert asked == list(range(50, 50 + len(asked)))
    return champion.genome.genes["weight"][0], champion.generation, champion.score


@pytest.mark.parametrize(
    ("trial", "rematch", "wanted"),
    [
        ([0, 3, 2, 0], [9, 1.5, 9, 0], (1, 6, 1.5)),  # the trial picks the challenger, and the rematch gives its score
        ([0, 3, 2, 0], [9, 0.5, 9, 0], (3, 2, 1.0)),  # it was lucky
        ([0, 0.5, 0, 0], [9, 9, 9, 0], (3, 2, 1.0)),  # nobody earned a rematch
        ([0, 0, 0, 9], [0, 0, 0, 9], (3, 2, 1.0)),  # only the three fittest play
        ([1, 0, 0, 0], [1, 0, 0, 0], (0, 6, 1.0)),  # a tie goes to the newer network
    ],
)
def test_a_challenger_must_reach_the_score_twice(trial, rematch, wanted):
    assert outcome(trial, rematch) == wanted


def test_with_no_score_to_beat_the_best_contender_wins():
    assert outcome([-5, -4, -6, 0], [0, -7, 0, 0], to_beat=None) == (1, 6, -7)


@pytest.mark.parametrize(("lead", "is_replaced"), [(0.3, False), (2.0, True)])
def test_the_agent_that_a_run_starts_from_yields_only_to_a_clear_lead(lead, is_replaced):
    start = HOLDER._replace(generation=0)
    champion, _ = challenge(start, 1.0, CONTENDERS, 0, 2, lambda _, numbers: np.array([1 + lead + (-1) ** numbers]))
    assert (champion is not start) == is_replaced


@pytest.mark.parametrize("settings", [{}, {"league.fixed": 0, "league.peers": 1}])
def test_a_destructive_run_returns_the_agent_that_it_started_from(tmp_path, settings):
    settings = settings | {"weight_step.rate": 500, "weight_step.pairs": 8, "champion.games": 16}
    run = slimeneat.train(init="champion", generations=2, settings=settings, out=tmp_path)
    start = slimeneat.evaluate("champion", games=100)
    assert slimeneat.evaluate(run.generation_best, games=100).mean < 0
    assert slimeneat.evaluate(run.network, games=100).mean == slimeneat.evaluate(tmp_path, games=100).mean == start.mean
    assert [path.name for path in tmp_path.glob("champions/*")] == ["000000.json"]
