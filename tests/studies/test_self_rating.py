from pathlib import Path

import numpy as np
import pytest

from slimeneat.evolution.generation import Generation, skeleton
from slimeneat.evolution.settings import Evolution
from slimeneat.networks.network import NetworkBatch
from slimeneat.studies.self_rating import lineages
from slimeneat.studies.self_rating.guidance import Rater
from slimeneat.studies.study import interval, rank_correlation


def test_a_list_of_sizes_becomes_those_layers():
    genomes = lineages.networks_of(np.array([[1, 1, 1, 1], [3, 12, 2, 5]]), 4, np.random.default_rng(0))
    assert genomes.hidden_counts().tolist() == [4, 22]
    assert genomes.edge_counts().tolist() == [4 + 1 + 1 + 1 + 1, 4 * 3 + 3 * 12 + 12 * 2 + 2 * 5 + 5]


def test_a_batch_trains_each_network_as_if_alone():
    rng = np.random.default_rng(0)
    genomes, rows = lineages.networks_of(np.array([[6, 6, 6, 6], [9, 2, 7, 3]]), 2, rng), rng.uniform(-1, 1, (50, 2))
    lesson = rows, rows[:, 0] * rows[:, 1]
    together, alone = (
        lineages.errors(lineages.trained(part, *lesson, 150), *lesson) for part in (genomes, genomes.take([1]))
    )
    assert together[1] == alone[0]
    assert (together < 0.1 * lesson[1].var()).all()


def test_a_guided_parent_keeps_what_it_rates_highest():
    rng, parents = np.random.default_rng(0), np.full((lineages.PARENTS, 4), 6)
    raters = lineages.networks_of(parents, 4, rng)
    (guided, high), (_, low) = (
        lineages.offspring(parents, raters, flag, np.random.default_rng(1)) for flag in (True, False)
    )
    assert (high.reshape(5, 4).max(axis=1) >= low.reshape(5, 4).max(axis=1)).all()
    assert high.mean() > low.mean()
    assert np.array_equal(NetworkBatch.of(raters).activate(lineages.as_inputs(guided).reshape(5, 4, 4)).ravel(), high)


def test_a_rater_that_has_learnt_the_fitness_breeds_fitter_children():
    settings, rater = Evolution(), Rater()
    generation = Generation.first(skeleton(3, 1, settings.network), 1.0, 200, seed=0)

    def fitness(genomes):
        return np.bincount(genomes.owner, genomes.genes["weight"])

    rater.learn(generation.genomes, fitness(generation.genomes))
    plain, guided = (
        generation.breed(fitness(generation.genomes), settings, *guide)[0] for guide in ((), (4, rater.rate))
    )
    assert rank_correlation(rater.rate(plain.genomes), fitness(plain.genomes)) > 0.7
    assert fitness(guided.genomes).mean() > fitness(plain.genomes).mean() + 0.5


def test_statistics_against_known_values():
    assert rank_correlation(np.array([1, 2, 3, 4, 5]), np.array([5, 6, 7, 8, 7])) == pytest.approx(8 / 95**0.5)
    assert rank_correlation(np.ones(4), np.arange(4)) == 0
    values = np.random.default_rng(0).normal(size=400)
    assert interval(values) == pytest.approx(values.mean() + np.array([-1.96, 1.96]) * values.std() / 20, abs=0.01)


def test_the_command_writes_its_tables_and_plot(cli, refusal):
    printed = cli("self-rate", "--seeds", 2, "--generations", 3, "--volleyball-generations", 2, "--out", "study").stdout
    assert printed == Path("study/table.md").read_text(encoding="utf-8")
    assert all(arm.name in printed for arm in lineages.ARMS)
    assert cli("report", "study").returncode == 0
    assert Path("study/report.html").read_text(encoding="utf-8").count("<table>") == 2
    assert "already holds a run" in refusal("self-rate", "--out", "study")
