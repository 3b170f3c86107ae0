"""Networks that neat-python itself evolves and exports."""

import json
import random
from itertools import islice

import numpy as np
import pytest

import slimeneat

neat = pytest.importorskip("neat")
pytestmark = pytest.mark.filterwarnings("ignore:datetime.datetime.utcnow")
SUPPORTED = "sigmoid tanh sin gauss relu identity clamped abs square"


def evolved(folder, recurrent, activations=SUPPORTED, aggregations="sum mean", inputs=3, outputs=2, generations=25):
    """The last generation of a run that imitates a smooth function, with much churn in structure."""
    from neat.export import export_network_json

    from slimeneat.studies.compare.arms import neat_config

    changes = {
        "num_outputs": outputs,
        "feed_forward": not recurrent,
        "activation_default": "random",
        "activation_options": activations,
        "activation_mutate_rate": 0.1,
        "aggregation_default": "random",
        "aggregation_options": aggregations,
        "node_add_prob": 0.5,
        "conn_delete_prob": 0.5,
        "enabled_mutate_rate": 0.05,
        "response_init_stdev": 0.3,
        "response_min_value": -2,
        "response_max_value": 2,
    }
    config, rows = (
        neat_config(pop_size=40, num_inputs=inputs, **changes),
        np.random.default_rng(0).normal(size=(6, inputs)),
    )
    create = (neat.nn.RecurrentNetwork if recurrent else neat.nn.FeedForwardNetwork).create

    def judge(genomes, _):
        for _, genome in genomes:
            network = create(genome, config)
            genome.fitness = -sum(min(abs(network.activate(row)[0] - np.sin(sum(row))), 9) for row in rows.tolist())

    random.seed(0)
    population = neat.Population(config)
    population.run(judge, generations)
    for index, genome in enumerate(population.population.values()):
        export_network_json(create(genome, config), str(folder / f"{index}.json"))
        yield create(genome, config), folder / f"{index}.json"


def has_node_without_inputs(path):
    links = json.loads(path.read_text())["connections"]
    return bool({link["from"] for link in links if link["from"] >= 0} - {link["to"] for link in links})


@pytest.mark.parametrize(
    ("recurrent", "activations"),
    [
        (False, SUPPORTED),
        (False, "sigmoid"),
        (False, "sin"),
        (True, "sigmoid"),
        (True, "tanh"),
        (True, "sigmoid tanh relu clamped"),
    ],
)
def test_outputs_match_step_by_step(tmp_path, recurrent, activations):
    rng, networks = np.random.default_rng(1), list(evolved(tmp_path, recurrent, activations))
    assert any(has_node_without_inputs(path) for _, path in networks)
    for theirs, path in networks:
        ours, rows = slimeneat.load_network(path), rng.normal(size=(100, 3)).tolist()
        np.testing.assert_allclose(
            list(map(ours.activate, rows)), list(map(theirs.activate, rows)), rtol=1e-4, atol=1e-4
        )


@pytest.mark.parametrize("activations", [SUPPORTED, "sin"])
def test_chaotic_networks_match_at_each_step_from_the_same_state(tmp_path, activations):
    """A loop through a sine can double any rounding at each step. So every node is made an output, and kept in step."""
    rng = np.random.default_rng(1)
    for theirs, path in evolved(tmp_path, True, activations):
        export = json.loads(path.read_text())
        theirs.output_nodes = export["topology"]["output_keys"] = [key for key in theirs.values[0] if key >= 0]
        path.write_text(json.dumps(export))
        ours = slimeneat.load_network(path)
        for row in rng.normal(size=(50, 3)).tolist():
            values = ours.activate(row).tolist()
            np.testing.assert_allclose(values, np.clip(theirs.activate(row), -1e6, 1e6), rtol=1e-4, atol=1e-4)
            theirs.values[theirs.active].update(zip(theirs.output_nodes, values, strict=True))


def test_the_sine_is_clipped_as_neat_python_clips_it(tmp_path):
    for theirs, path in evolved(tmp_path, False, "sin", generations=1):
        np.testing.assert_allclose(
            slimeneat.load_network(path).activate([900, 0, 0]), theirs.activate([900, 0, 0]), atol=1e-3
        )


@pytest.mark.parametrize(("kind", "name"), [("aggregations", "product")])
def test_what_we_lack_is_refused_by_name(tmp_path, kind, name):
    _, path = next(evolved(tmp_path, False, generations=1, **{kind: name}))
    with pytest.raises(slimeneat.InputError, match=f"{kind[:-1]} '{name}' is not supported"):
        slimeneat.load_network(path)


@pytest.mark.parametrize(
    ("activation", "threshold", "flags"), [("sigmoid", 0.5, []), ("tanh", 0.3, ["--threshold", 0.3])]
)
def test_an_export_plays_as_it_would_in_neat_python(cli, refusal, tmp_path, activation, threshold, flags):
    import gymnasium

    theirs, path = next(evolved(tmp_path, True, activation, inputs=14, outputs=3, generations=3))
    env = gymnasium.make("slimeneat/SlimeVolley-v1", observation="relative")
    (observation, _), steps, over = env.reset(seed=0), 0, False
    while not over:
        observation, _, *ends, _ = env.step(np.subtract(theirs.activate(observation.tolist()), threshold))
        steps, over = steps + 1, any(ends)
    flags = [*flags, "--observation", "relative"]
    assert json.loads(cli("eval", path, "--games", 1, "--json", *flags).stdout)["steps"] == steps
    assert cli("watch", path, "--steps", 3, "--save", "game.json", *flags).returncode == 0
    assert "--observation names its 14 inputs" in refusal("eval", path)


def test_every_activation_of_neat_python_is_imported(tmp_path):
    names = neat.activations.ActivationFunctionSet().functions
    assert len(names) == 18
    rows = np.random.default_rng(0).normal(size=(40, 3)) * np.geomspace(0.1, 10, 40)[:, None]
    for name in names:
        for theirs, path in islice(evolved(tmp_path, False, name, generations=1), 5):
            wanted = np.clip(list(map(theirs.activate, rows.tolist())), -1e6, 1e6)
            np.testing.assert_allclose(
                slimeneat.load_network(path).activate(rows), wanted, rtol=1e-4, atol=1e-4, err_msg=name
            )
