import itertools
import json

import numpy as np
import pytest

import slimeneat
from slimeneat.training.evolution.founders import skeleton
from slimeneat.training.evolution.generation import Generation
from slimeneat.training.supervised.parity import Task, solve
from slimeneat.training.supervised.recipes import ridge_recipe
from slimeneat.training.supervised.trials import Trial
from tests.references import network_outputs


def test_seven_bits_are_solved_as_a_plain_reading_of_the_file_confirms(tmp_path, backend):
    result = solve(Task(7), Trial(generations=500, folder=tmp_path), backend=backend)
    document = json.loads((tmp_path / "champion.json").read_text())
    table = np.array(list(itertools.product([0, 1], repeat=7)))
    outputs = [network_outputs(document, [2 * row - 1] * document["model"]["settle"])[-1, 0] for row in table]
    assert result["solved"]
    assert np.array_equal(np.array(outputs) > 0, table.sum(axis=1) % 2)
    assert np.array_equal(slimeneat.load_model(tmp_path).predict(table), table.sum(axis=1) % 2)
    assert [node["activation"] for node in document["nodes"]] == ["identity"] + ["tanh"] * result["hidden"]
    assert result["hidden"] <= 12


@pytest.mark.parametrize("task", [Task(6, "random"), Task(7, "inverted")])
def test_the_same_settings_fit_other_tables(task):
    assert solve(task, Trial(generations=1000))["solved"]


def test_no_operator_ties_a_units_input_weights():
    rng, settings = np.random.default_rng(0), ridge_recipe(0)
    generation = Generation.first(skeleton(5, 0, settings.network), 1.0, 150, 0)
    for _ in range(40):
        generation = generation.breed(rng.random(150), settings).next
    genomes = generation.genomes
    edges, owner = genomes.genes[~genomes.node_mask], genomes.owner[~genomes.node_mask]
    assert len(set(zip(owner, edges["innovation"] >> 32, np.abs(edges["weight"]), strict=True))) == len(edges)


def test_held_out_rows_are_kept_from_fitting():
    fitted, held = Task(6, holdout=0.25).rows(0)
    assert (len(fitted), len(held)) == (48, 16)
    assert len(np.unique(np.r_[fitted.inputs[0], held.inputs[0]], axis=0)) == 64
    result = solve(Task(7, "random", holdout=0.5), Trial(generations=1000))
    assert result["solved"]
    assert 0.3 < result["test_accuracy"] < 0.7  # nothing about a coin flip can be learnt


def test_a_sequences_score_is_what_its_saved_network_gets(tmp_path):
    task = Task(4, sequence=True)
    result = solve(task, Trial(generations=30, folder=tmp_path))
    network, sequences = slimeneat.load_network(tmp_path / "champion.json"), task.rows(0)[1].inputs
    odd = np.cumsum(sequences > 0, axis=0) % 2
    assert np.mean((np.array(list(map(network.activate, sequences))) > 0) == odd) == pytest.approx(
        result["test_accuracy"]
    )
