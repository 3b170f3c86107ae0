import json

import numpy as np
import pytest

import slimeneat
from slimeneat.networks.files import document_from_genome, dump_document, genome_from_document
from tests.references import network_outputs, random_graph


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "net.json").write_text(text if isinstance(text, str) else json.dumps(text), encoding=encoding)
        return slimeneat.load_network(tmp_path / "net.json")

    return from_text


@pytest.fixture
def graph():
    return random_graph(np.random.default_rng(0))


def test_a_genome_survives_its_file_bit_for_bit():
    rng = np.random.default_rng(0)
    for _ in range(20):
        genome = genome_from_document(random_graph(rng), "test")
        again = genome_from_document(json.loads(dump_document(document_from_genome(genome))), "test")
        assert again.genes.tobytes() == genome.genes.tobytes()


def test_a_layered_file_is_a_plain_perceptron(load):
    rng = np.random.default_rng(0)
    first, second, bias, rows = (
        rng.normal(size=(5, 7)),
        rng.normal(size=(7, 2)),
        rng.normal(size=7),
        rng.normal(size=(70, 5)),
    )
    layers = [
        {"weight": first.tolist(), "bias": bias.tolist(), "activation": "relu"},
        {"weight": second.tolist(), "bias": [0, 1], "activation": "tanh"},
    ]
    outputs = load({"source": "a note", "layers": layers}).activate(rows)
    np.testing.assert_allclose(outputs, np.tanh(np.maximum(rows @ first + bias, 0) @ second + [0, 1]), atol=1e-5)


def test_a_network_remembers_until_reset(load, graph):
    network, row = load(json.dumps(graph, indent=2).replace("\n", "\r\n"), "utf-8-sig"), [0.1, -0.2, 0.3, 0.4]
    outputs = [network.activate(row), network.activate(row)]
    np.testing.assert_allclose(outputs, network_outputs(graph, [row, row]), rtol=1e-4, atol=1e-4)
    with pytest.raises(slimeneat.InputError, match="reset"):
        network.activate([row, row])
    network.reset()
    assert np.array_equal(network.activate([row, row]), [outputs[0]] * 2)


@pytest.mark.parametrize("inputs", [[1, 2], [1, 2, 3, np.nan], np.zeros((0, 4)), np.zeros((2, 2, 4))])
def test_bad_inputs_are_refused(load, graph, inputs):
    with pytest.raises(slimeneat.InputError):
        load(graph).activate(inputs)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda d: d.update(version=3), "version 3"),
        (lambda d: d.update(format="slimeneat-replay"), "wrong kind"),
        (lambda d: d.update(inputs=10**12), "inputs"),
        (lambda d: d["nodes"].pop(0), "output node 4 is missing"),
        (lambda d: d["nodes"].append(d["nodes"][0]), "same id"),
        (lambda d: d["nodes"][0].update(activation="swish"), "swish"),
        (lambda d: d["edges"][0].update(weight=float("nan")), "edges.0.weight"),
        (lambda d: d["edges"][0].update(source=5000), "not listed"),
        (lambda d: d["edges"].append(d["edges"][0]), "twice"),
        (lambda d: d["edges"].append({"source": 4, "target": 4, "weight": 1}), "4 -> 4 needs a delayed edge"),
    ],
)
def test_a_faulty_file_is_refused_by_cause(load, graph, damage, cause):
    damage(graph)
    with pytest.raises(slimeneat.InputError, match=cause):
        load(graph)


@pytest.mark.parametrize("text", ["", "[]", '{"format": "slimeneat-net', "[" * 10**5, '{"layers": []}'], ids=range(5))
def test_text_that_is_no_network_is_refused(load, text):
    with pytest.raises(slimeneat.InputError, match=r"net\.json"):
        load(text)


def test_a_transposed_layer_is_refused(load):
    with pytest.raises(slimeneat.InputError, match="inputs × outputs"):
        load({"layers": [{"weight": [[1, 2, 3]], "bias": [0], "activation": "tanh"}]})
