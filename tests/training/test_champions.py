"""A function run's champion, where the true fitness is known and the given one is not always it."""

import csv

import numpy as np
import pytest

import slimeneat
from slimeneat import InputError, Population, evolve
from tests.training.test_functions import xor, xor_of_batch

LINEAR = {"network.output_activation": "identity"}


def truth(network):
    return -abs(float(network.activate([1.0])[0]) - 5)


def noisy(kind, seed, worth, spread=1.0):
    """`evolve`'s arguments for a true fitness with noise: each network's own, or that of one game that all share."""
    rng = np.random.default_rng(seed)
    if kind == "single":
        return {"fitness": lambda network: worth(network) + rng.normal(0, spread)}
    draws = (lambda count: count) if kind == "batch" else (lambda _: 1)

    def fitness(networks):
        return np.array([worth(network) for network in networks]) + rng.normal(0, spread, draws(len(networks)))

    return {"fitness": fitness, "batch": True}


@pytest.mark.parametrize("kind", ["single", "batch", "shared"])
@pytest.mark.parametrize("goal", [0.5, 3])
def test_pure_noise_is_never_solved_and_scores_near_zero(kind, goal):
    for seed in range(4):
        run = evolve(
            **noisy(kind, seed, lambda _: 0), inputs=1, outputs=1, goal=goal, generations=25, size=50, seed=seed
        )
        assert (run.solved, run.stopped_by) == (False, "generations")
        assert abs(run.fitness) < 0.8


@pytest.mark.parametrize("kind", ["single", "batch", "shared"])
@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_goal_is_solved_by_a_network_that_truly_reaches_it(kind, seed):
    run = evolve(**noisy(kind, seed, truth, 0.5), inputs=1, outputs=1, goal=-0.5, size=50, seed=seed, settings=LINEAR)
    assert run.solved
    assert truth(run.network) >= -0.5
    assert run.fitness == pytest.approx(truth(run.network), abs=0.4)


@pytest.mark.parametrize("seed", range(3))
def test_a_network_that_reached_a_cap_by_luck_is_replaced(seed):
    """A flight of at most 30 pipes, each of which is passed with a chance that the network decides."""
    rng = np.random.default_rng(seed)

    def chance(network):
        return 1 - 0.1 * np.exp(-max(float(network.activate([1.0])[0]), 0) / 2)

    def pipes(network):
        return min(30, rng.geometric(max(1 - chance(network), 1e-9)) - 1)

    population = Population(1, 1, seed=seed, settings=LINEAR)
    for _ in range(40):
        population.tell(list(map(pipes, population.ask())))
    for network in (population.best, evolve(pipes, 1, 1, generations=40, seed=seed, settings=LINEAR).network):
        assert chance(network) ** 30 > 0.75


@pytest.mark.parametrize("has_start", [False, True])
def test_a_few_lucky_games_do_not_solve_a_shared_game_that_is_won_or_lost(has_start):
    start = {"init": Population(2, 1).ask()[0]} if has_start else {"inputs": 2, "outputs": 1}
    for rng in map(np.random.default_rng, range(20)):
        game = lambda batch, rng=rng: np.full(len(batch), float(rng.random() < 0.6))  # noqa: E731
        assert not evolve(game, **start, batch=True, goal=1, generations=10, size=30).solved


def test_a_population_can_forget_the_scores_of_an_easier_game():
    population, rng = Population(1, 1), np.random.default_rng(0)
    for mean in [100] * 20 + [None] + [0] * 6:
        if mean is None:
            population.forget_scores()
        else:
            population.tell(rng.normal(mean, 1, len(population.ask())))
    assert abs(population.best_fitness) < 1.5


def test_a_populations_best_rests_on_later_generations():
    population, rng = Population(1, 1), np.random.default_rng(0)
    for _ in range(30):
        assert len(population.ask()) == 150
        population.tell(rng.normal(size=150))
    assert abs(population.best_fitness) < 0.8


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("goal", [None, -0.1])
def test_a_deterministic_fitness_costs_few_more_calls(batch, goal):
    sizes = []

    def fitness(given):
        sizes.append(len(given) if batch else 1)
        return xor_of_batch(given) if batch else xor(given)

    run = evolve(fitness, 2, 1, batch=batch, goal=goal, generations=100)
    assert run.solved == (goal is not None)
    assert len(sizes) - run.generations * (1 if batch else 150) <= (2 if batch else 20)
    assert set(sizes) == {150 if batch else 1}


@pytest.mark.parametrize("batch", [False, True])
def test_a_resumed_run_scores_its_champion_by_the_new_function(tmp_path, batch):
    fitness = xor_of_batch if batch else xor
    easy = evolve(fitness, 2, 1, goal=-0.1, out=tmp_path, batch=batch)
    for more in (0, 3):
        harder = evolve(
            lambda given: fitness(given) - 5, resume=tmp_path, generations=easy.generations + more, batch=batch
        )
        assert (harder.solved, harder.generations) == (False, easy.generations + more)
        assert harder.fitness == pytest.approx(xor(harder.network) - 5)
    assert evolve(fitness, resume=tmp_path, goal=-0.01, generations=500, batch=batch).fitness >= -0.01


def test_the_champion_is_the_fittest_after_the_size_penalty(tmp_path):
    run = evolve(xor, 2, 1, generations=60, settings={"population.size_penalty": 0.01}, out=tmp_path)
    with (tmp_path / "metrics.csv").open() as file:
        found = max(float(row["best_fitness"]) for row in csv.DictReader(file))
    document = run.network.document()
    assert run.fitness == xor(run.network)
    assert run.fitness - 0.01 * (len(document["nodes"]) - 1 + len(document["edges"])) == pytest.approx(found, abs=1e-5)


@pytest.mark.parametrize(
    "settings", [{"mutation.redraw_rate": 1.0, "population.elites": 0}, {"weight_step.enabled": True}]
)
@pytest.mark.parametrize("spread", [0, 0.05])
def test_a_run_returns_nothing_worse_than_its_start(tmp_path, settings, spread):
    start = evolve(xor, 2, 1, goal=-0.01).network
    start.save(tmp_path / "start.json")
    for init, generations in ((start, 1), (tmp_path / "start.json", 10)):
        run = evolve(**noisy("single", 0, xor, spread), init=init, size=20, generations=generations, settings=settings)
        assert xor(run.network) >= xor(start) - spread / 5
    assert xor(Population(init=start).ask()[7]) == xor(start)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"inputs": 3}, "has 2 inputs, not 3"), ({"settings": {"network.hidden": [2]}}, "has its own")],
)
def test_what_contradicts_init_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        Population(init=Population(2, 1).ask()[0], **options)


@pytest.mark.parametrize("spread", [0, 0.3])
def test_a_saved_population_goes_on_exactly(tmp_path, spread):
    whole, parts, file = Population(2, 1, 30), Population(2, 1, 30), tmp_path / "population"
    for noise in np.random.default_rng(0).normal(0, spread, (8, 30)):
        parts.save(file)
        parts = Population.load(file)
        for population in (whole, parts):
            population.tell(xor_of_batch(population.ask()) + noise)
    assert (parts.generation, parts.best_fitness) == (8, whole.best_fitness)
    assert parts.best.document() == whole.best.document()


def test_the_callback_has_each_generations_own_best():
    seen, settings = [], {"population.elites": 0, "mutation.redraw_rate": 1.0}
    evolve(xor, 2, 1, size=3, generations=20, settings=settings, callback=seen.append)
    assert [xor(run.generation_best) for run in seen] == [run.metrics.best_fitness for run in seen]
    assert any(run.metrics.best_fitness < run.fitness for run in seen)


def test_the_time_limit_holds_within_a_generation(monkeypatch, tmp_path):
    calls = []
    monkeypatch.setattr("slimeneat.training.trainer.clock", lambda: float(len(calls)))  # a call takes a second
    for limit, generations in ((20, 0), (200, 1)):
        calls.clear()
        run = evolve(lambda network: calls.append(0) or xor(network), 2, 1, seconds=limit, out=tmp_path / str(limit))
        assert (run.stopped_by, run.generations, run.seconds) == ("seconds", generations, limit + 1)
        assert run.fitness == xor(slimeneat.load_network(tmp_path / str(limit)))
