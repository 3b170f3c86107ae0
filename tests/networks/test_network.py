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
from tests.references import network_outputs, random_graph


@pytest.mark.parametrize("rows", [1, 33])
def test_a_batch_steps_each_network_on_its_own_rows(rows):
    rng = np.random.default_rng(rows)
    documents = [random_graph(rng, hidden=hidden) for hidden in range(6)]
    batch, sequence = NetworkBatch(population_of(documents)), rng.uniform(-1, 1, (3, 6, rows, 4))
    outputs = np.array([batch.activate(tables) for tables in sequence])
    for index, document in enumerate(documents):
        expected = network_outputs(document, sequence[:, index, -1])
        np.testing.assert_allclose(outputs[:, index, -1], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "inputs", [np.zeros(4), np.zeros((3, 5)), np.zeros((3, 1, 4)), np.zeros((0, 4)), [[np.nan] * 4]]
)
def test_a_batch_refuses_other_inputs(inputs):
    with pytest.raises(InputError):
        NetworkBatch(population_of([random_graph(np.random.default_rng(0))] * 2)).activate(inputs)


@pytest.mark.parametrize("seed", range(8))
def test_a_torch_module_computes_the_same(seed):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(seed)
    document, sequence = random_graph(rng), rng.uniform(-1, 1, (5, 4))
    module = copy.deepcopy(NetworkBatch(population_of([document]))[0].to_torch())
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
