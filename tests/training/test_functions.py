from pathlib import Path

import numpy as np
import pytest

import slimeneat
from slimeneat import InputError, Population, evolve

ROWS, WANTED = [[0, 0], [0, 1], [1, 0], [1, 1]], np.array([[0], [1], [1], [0]])


def xor(network):
    return -np.square(network.activate(ROWS) - WANTED).sum()


def xor_of_batch(networks):
    return -np.square(networks.activate(ROWS) - WANTED).sum(axis=(1, 2))


def records(folder):
    return {path.name: path.read_text() for path in [Path(folder, "champion.json"), *Path(folder).glob("champions/*")]}


@pytest.mark.parametrize("seed", range(3))
def test_xor_is_solved_and_the_three_interfaces_agree(seed):
    one, batch = evolve(xor, 2, 1, goal=-0.1, seed=seed), evolve(xor_of_batch, 2, 1, goal=-0.1, seed=seed, batch=True)
    population = Population(inputs=2, outputs=1, seed=seed)
    for _ in range(one.generations):
        population.tell([xor(network) for network in population.ask()])
    assert one.solved
    assert np.array_equal(one.network.activate(ROWS).round(), WANTED)
    assert one.fitness == batch.fitness == population.best_fitness == xor(population.best) == xor(batch.network)


def test_ask_and_tell_are_guarded():
    population = Population(inputs=2, outputs=1, size=5)
    with pytest.raises(InputError, match="call ask"):
        population.tell([0] * 5)
    with pytest.raises(InputError, match="no network has a fitness"):
        population.best  # noqa: B018
    first = population.ask().activate(ROWS)
    with pytest.raises(InputError, match="genome 4 has none"):
        population.tell([0] * 4)
    assert np.array_equal(population.ask().activate(ROWS), first)
    assert population.tell(range(5)).generation == population.generation == 1
    assert np.array_equal(population.best.activate(ROWS), first[4])
    with pytest.raises(InputError, match="call ask"):
        population.tell([0] * 5)


@pytest.mark.parametrize("size", [2, 3])
def test_tiny_populations_improve(size):
    assert evolve(xor, 2, 1, size=size, generations=60).fitness > evolve(xor, 2, 1, size=size, generations=1).fitness


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 1}, "population.size = 1: should be greater than or equal to 2"),
        ({"inputs": None}, "inputs"),
        ({"settings": {"mutation.add_nodes": 1}}, "did you mean 'mutation.add_node'"),
        ({"generations": 0}, "generations"),
        ({"resume": "nowhere"}, "not a run folder"),
    ],
)
def test_bad_arguments_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        evolve(xor, **{"inputs": 2, "outputs": 1} | options)


def spoil(value):
    return lambda values: [*values[:7], value, *values[8:]]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        *((spoil(value), "genome 7 is") for value in (None, np.nan, np.inf, -np.inf, "3", [1, 2], 1j, 10**400)),
        (lambda values: values[:-1], "genome 19 has none"),
        (lambda values: [*values, 0], "no genome 20"),
        (lambda values: dict(enumerate(values)), "expected 20 fitness values"),
        (lambda values: None, "expected 20 fitness values"),
        (lambda values: values.sum(), "expected 20 fitness values"),
    ],
)
def test_a_bad_fitness_names_its_genome_and_the_run_resumes(tmp_path, fault, cause):
    calls = iter([np.asarray, np.asarray, fault])
    with pytest.raises(InputError, match=f"generation 3: .*{cause}"):
        evolve(lambda batch: next(calls)(xor_of_batch(batch)), 2, 1, batch=True, size=20, out=tmp_path / "broken")
    evolve(xor, resume=tmp_path / "broken", generations=8)
    evolve(xor, 2, 1, size=20, generations=8, out=tmp_path / "whole")
    assert records(tmp_path / "broken") == records(tmp_path / "whole")


def test_a_callback_logs_stops_or_raises_and_the_run_resumes(tmp_path):
    seen = []
    stopped = evolve(xor, 2, 1, callback=lambda run: seen.append(run.fitness) or run.generations == 3, out=tmp_path)
    assert (stopped.generations, len(seen), seen[-1]) == (3, 3, stopped.fitness)
    with pytest.raises(ZeroDivisionError):
        evolve(xor, resume=tmp_path, callback=lambda run: 1 / (5 - run.generations))
    with pytest.raises(InputError, match="keeps its settings"):
        evolve(xor, resume=tmp_path, size=10)
    resumed = evolve(xor, 2, 1, size=150, resume=tmp_path, generations=7)
    assert resumed.fitness == evolve(xor, 2, 1, generations=7).fitness == xor(slimeneat.load_network(tmp_path))
    assert len((tmp_path / "metrics.csv").read_text().splitlines()) == 8


def test_both_limits_may_come_from_the_settings():
    assert evolve(xor, 2, 1, settings={"generations": 3, "seconds": 60}).generations == 3


def test_a_run_reports_and_says_how_to_resume(cli, refusal):
    evolve(xor, 2, 1, generations=5, out="run", settings={"weight_step": {"enabled": True}})
    assert cli("report", "run").returncode == 0
    assert ">fitness<" in Path("run/report.html").read_text(encoding="utf-8")
    assert "evolve(fitness, resume=" in refusal("train", "--resume", "run")


def test_a_saved_network_is_the_same_and_is_never_overwritten(tmp_path):
    network = evolve(xor, 2, 1, generations=20).network
    network.save(tmp_path / "xor.json")
    assert np.array_equal(slimeneat.load_network(tmp_path / "xor.json").activate(ROWS), network.activate(ROWS))
    with pytest.raises(InputError, match="already exists"):
        network.save(tmp_path / "xor.json")
