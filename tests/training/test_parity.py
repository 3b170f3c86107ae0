import itertools
import json

import numpy as np
import pytest

import slimeneat
from slimeneat.backends.cpu import CPU
from slimeneat.evolution.generation import Generation, skeleton
from slimeneat.evolution.settings import Evolution
from slimeneat.training.tasks.parity import ParityConfig, solve
from slimeneat.training.tasks.recipes import ridge_recipe
from tests.references import network_outputs


def test_seven_bits_are_solved_as_a_plain_reading_of_the_file_confirms(tmp_path, backend):
    result = solve({"bits": 7, "generations": 500}, backend, out=tmp_path)
    document = json.loads((tmp_path / "champion.json").read_text())
    table = np.array(list(itertools.product([0, 1], repeat=7)))
    outputs = [network_outputs(document, [2 * row - 1] * document["model"]["settle"])[-1, 0] for row in table]
    assert result["solved"]
    assert np.array_equal(np.array(outputs) > 0, table.sum(axis=1) % 2)
    assert np.array_equal(slimeneat.load_model(tmp_path).predict(table), table.sum(axis=1) % 2)
    assert [node["activation"] for node in document["nodes"]] == ["identity"] + ["tanh"] * result["hidden"]
    assert result["hidden"] <= 12


@pytest.mark.parametrize(("bits", "table"), [(6, "random"), (7, "inverted")])
def test_the_same_settings_fit_other_tables(bits, table):
    assert solve({"bits": bits, "table": table, "generations": 1000}, CPU)["solved"]


def test_no_operator_ties_a_units_input_weights():
    rng, settings = np.random.default_rng(0), Evolution(**ridge_recipe(0))
    generation = Generation.first(skeleton(5, 0, settings.network), 1.0, 150, 0)
    for _ in range(40):
        generation, _ = generation.breed(rng.random(150), settings)
    genomes = generation.genomes
    edges, owner = genomes.genes[~genomes.node_mask], genomes.owner[~genomes.node_mask]
    assert len(set(zip(owner, edges["innovation"] >> 32, np.abs(edges["weight"]), strict=True))) == len(edges)


def test_held_out_rows_are_kept_from_fitting():
    fitted, held = ParityConfig(bits=6, holdout=0.25).rows()
    assert (len(fitted), len(held)) == (48, 16)
    assert len(np.unique(np.r_[fitted.inputs[0], held.inputs[0]], axis=0)) == 64
    result = solve({"bits": 7, "table": "random", "holdout": 0.5, "generations": 1000}, CPU)
    assert result["solved"]
    assert 0.3 < result["test_accuracy"] < 0.7  # nothing about a coin flip can be learnt


def test_a_sequences_score_is_what_its_saved_network_gets(tmp_path):
    task = {"bits": 4, "sequence": True}
    result = solve(task | {"generations": 30}, CPU, out=tmp_path)
    network, sequences = slimeneat.load_network(tmp_path / "champion.json"), ParityConfig(**task).rows()[1].inputs
    odd = np.cumsum(sequences > 0, axis=0) % 2
    assert np.mean((np.array(list(map(network.activate, sequences))) > 0) == odd) == pytest.approx(
        result["test_accuracy"]
    )
