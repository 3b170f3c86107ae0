import copy
import json
from pathlib import Path

import numpy as np
import pytest

import slimeneat
from slimeneat import InputError
from slimeneat.networks.network import NetworkBatch
from slimeneat.sims.catalog import SHIPPED_AGENTS
from tests.builders import population_of
from tests.references import MORE_ACTIVATIONS, network_outputs, random_graph


@pytest.mark.parametrize("rows", [1, 33])
def test_a_batch_steps_each_network_on_its_own_rows(rows):
    rng = np.random.default_rng(rows)
    documents = [random_graph(rng, hidden=hidden) for hidden in range(6)]
    batch, sequence = NetworkBatch.of(population_of(documents)), rng.uniform(-1, 1, (3, 6, rows, 4))
    outputs = np.array([batch.activate(tables) for tables in sequence])
    for index, document in enumerate(documents):
        expected = network_outputs(document, sequence[:, index, -1])
        np.testing.assert_allclose(outputs[:, index, -1], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "inputs", [np.zeros(4), np.zeros((3, 5)), np.zeros((3, 1, 4)), np.zeros((0, 4)), [[np.nan] * 4]]
)
def test_a_batch_refuses_other_inputs(inputs):
    with pytest.raises(InputError):
        NetworkBatch.of(population_of([random_graph(np.random.default_rng(0))] * 2)).activate(inputs)


@pytest.mark.parametrize("seed", range(8))
def test_a_torch_module_computes_the_same(seed):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(seed)
    document, sequence = random_graph(rng), rng.uniform(-1, 1, (5, 4))
    module = copy.deepcopy(NetworkBatch.of(population_of([document]))[0].to_torch())
    for _ in range(2):
        outputs = torch.stack([module(row) for row in torch.tensor(sequence)]).detach()
        np.testing.assert_allclose(outputs, network_outputs(document, sequence), atol=1e-4, rtol=1e-4)
        module.double().reset()


def test_a_torch_module_trains():
    torch = pytest.importorskip("torch")
    module = slimeneat.Population(2, 1, settings={"network.output_activation": "identity"}).ask()[0].to_torch()
    optimiser, rows = torch.optim.SGD(module.parameters(), 0.3), torch.randn(4, 8, 2, generator=torch.manual_seed(0))
    for _ in range(60):
        optimiser.zero_grad()
        (module(rows)[..., 0] - rows @ torch.tensor([2.0, -3.0]) - 1).square().mean().backward()
        optimiser.step()
    np.testing.assert_allclose(module(torch.tensor([1.0, 1.0])).detach(), [0], atol=1e-3)


def test_a_loaded_agent_is_saved_with_its_features(tmp_path):
    slimeneat.load_network(SHIPPED_AGENTS["dx"]).save(tmp_path / "copy.json")
    assert slimeneat.load_agent(tmp_path / "copy.json").document() == slimeneat.load_agent("dx").document()


@pytest.mark.parametrize("note", ["env", "model", "network_type"])
def test_a_layered_files_notes_mean_nothing(cli, note):
    layer = {"weight": np.zeros((12, 3)).tolist(), "bias": [0, 0, 0], "activation": "tanh"}
    Path("mine.json").write_text(json.dumps({"layers": [layer], note: "mine"}))
    assert "against baseline" in cli("eval", "mine.json", "--games", 1).stdout


def one_node(activation="identity", weight=1.0, accumulates=False):
    edges = [{"source": 0, "target": 1, "weight": weight, "delayed": False}]
    edges += [{"source": 1, "target": 1, "weight": 1.0, "delayed": True}] * accumulates
    nodes = [{"id": 1, "activation": activation, "bias": 0.0, "leak": 0.0}]
    return {"format": "slimeneat-network", "version": 2, "inputs": 1, "outputs": 1, "nodes": nodes, "edges": edges}


def accumulators(count):
    return NetworkBatch.of(population_of([one_node(accumulates=True)] * count))


@pytest.mark.parametrize("activation", MORE_ACTIVATIONS)
def test_the_less_common_activations_hold_over_their_whole_range(activation):
    import torch

    rows = np.float32(np.r_[0, np.geomspace(1e-9, 9e5, 300), -np.geomspace(1e-9, 9e5, 300)])[:, None]
    network = NetworkBatch.of(population_of([one_node(activation)]))[0]
    for outputs in (network.activate(rows), network.to_torch()(torch.tensor(rows)).detach()):
        np.testing.assert_allclose(outputs, network_outputs(one_node(activation), rows), rtol=1e-5, atol=1e-6)


def test_a_network_has_one_state_however_it_is_reached():
    batch = accumulators(4)
    assert [batch[0].activate([1])[0] for _ in range(3)] == [1, 2, 3]
    assert [batch[:2].activate([[1]])[:, 0, 0].tolist() for _ in range(2)] == [[4, 1], [5, 2]]
    assert [network.activate([1])[0] for network in batch] == [6, 3, 1, 1]
    batch[np.array([False, True, True, False])][0].reset()
    assert batch[[3, 1, 0]].step([[1], [1], [1]])[:, 0].tolist() == [2, 1, 7]
    with pytest.raises(InputError, match="at most once"):
        batch[[1, 1]]


def test_a_populations_best_keeps_its_state(tmp_path):
    (tmp_path / "sum.json").write_text(json.dumps(one_node(accumulates=True)))
    population = slimeneat.Population(init=tmp_path / "sum.json", size=2)
    population.tell([0] * len(population.ask()))
    assert [population.best.activate([1])[0] for _ in range(3)] == [1, 2, 3]


def test_the_dead_do_not_step():
    batch = accumulators(3)
    assert batch.step([[1], [np.nan], [3]], alive=[True, False, True]).tolist() == [[1], [0], [3]]
    assert not batch.step([[1], [1], [1]], alive=[False] * 3).any()
    assert batch.step([[1], [1], [1]]).tolist() == [[2], [1], [4]]
    with pytest.raises(InputError, match="each True or False"):
        batch.step([[1], [1], [1]], alive=[0, 1, 2])


def test_only_a_network_with_memory_needs_a_reset_for_other_rows():
    plain, remembering = NetworkBatch.of(population_of([one_node(), one_node(accumulates=True)]))
    for count in (1, 70, 3):
        rows = np.arange(count)[:, None]
        assert np.array_equal(plain.activate(rows), rows)
        remembering.reset()
        assert np.array_equal([remembering.activate(rows), remembering.activate(rows)], [rows, 2 * rows])
    with pytest.raises(InputError, match="state of 3 rows, not 1"):
        remembering.activate([1])


def test_a_large_input_is_right_or_refused():
    import torch

    scaled, plain = NetworkBatch.of(population_of([one_node("tanh", 1e-9), one_node()]))
    for outputs in (scaled.activate([5e8]), scaled.to_torch()(torch.tensor([5e8])).detach()):
        np.testing.assert_allclose(outputs, [np.tanh(0.5)], rtol=1e-5)
    for network, value in ((plain, 2e6), (plain, -2e6), (scaled, 1e30)):
        with pytest.raises(InputError, match=r"limit|beyond"):
            network.activate([value])


def test_a_model_is_not_loaded_without_its_scaling(tmp_path):
    rows = np.arange(30.0)[:, None]
    model = slimeneat.fit(rows, rows[:, 0] ** 2, generations=1, out=tmp_path).model
    with pytest.raises(InputError, match=r"use slimeneat\.load_model"):
        slimeneat.load_network(tmp_path)
    with pytest.raises(InputError, match="standard deviations"):
        model.predict([[1e9]])
