"""The public calls that `wide.py` times. Each takes a size, and gives our work and the peer's, if there is one."""

import random

import gymnasium
import numpy as np

import slimeneat

ID, RNG = "slimeneat/SlimeVolley-v1", np.random.default_rng(7)


def repeated(count, work):
    def run():
        for _ in range(count):
            work()

    return run


def neat_population(size, inputs, hidden=0):
    import neat

    from slimeneat.studies.compare.arms import neat_config

    random.seed(0)
    shape = {"num_inputs": inputs, "num_outputs": 3, "num_hidden": hidden, "feed_forward": True}
    config = neat_config(pop_size=size, **shape)
    return neat.Population(config), lambda genome: neat.nn.FeedForwardNetwork.create(genome, config)


def exported(hidden):
    """A neat-python network on the 12 `state` numbers, also saved as export.json."""
    from neat.export import export_network_json

    population, create = neat_population(2, 12, hidden)
    network = create(next(iter(population.population.values())))
    export_network_json(network, "export.json")
    return network


def activate_one_row(hidden):
    theirs, row = exported(hidden), RNG.normal(size=12).tolist()
    ours = slimeneat.load_network("export.json")
    return repeated(2000, lambda: ours.activate(row)), repeated(2000, lambda: theirs.activate(row))


def activate_rows(rows):
    theirs, table = exported(10), RNG.normal(size=(rows, 12))
    ours, lists = slimeneat.load_network("export.json"), table.tolist()
    return lambda: ours.activate(table), lambda: [theirs.activate(row) for row in lists]


def load_network(hidden):
    exported(hidden)
    return lambda: slimeneat.load_network("export.json"), None


def to_torch(hidden):
    import torch

    exported(hidden)
    network, rows = slimeneat.load_network("export.json"), torch.randn(256, 12)
    return lambda: network.to_torch()(rows).sum().backward(), None


def act(hidden):
    theirs, state = exported(hidden), RNG.normal(size=12)
    ours = slimeneat.load_agent("export.json")
    return repeated(2000, lambda: ours.act(state)), repeated(2000, lambda: theirs.activate(state.tolist()))


def _neat_generations(size, fitness):
    population, create = neat_population(size, 5)

    def judge(genomes, _):
        for _, genome in genomes:
            genome.fitness = fitness(create(genome))

    population.run(judge, 10)


def _ten_rows():
    rows = RNG.normal(size=(10, 5)).tolist()
    return lambda network: -sum(abs(network.activate(row)[0] - row[0] * row[1]) for row in rows)


def evolve(size):
    fitness = _ten_rows()
    return lambda: slimeneat.evolve(fitness, 5, 3, size=size, generations=10), lambda: _neat_generations(size, fitness)


def ask_and_tell(size):
    rows, fitness = RNG.normal(size=(10, 5)), _ten_rows()

    def ours():
        population = slimeneat.Population(5, 3, size)
        for _ in range(10):
            population.tell(-np.abs(population.ask().activate(rows)[..., 0] - rows[:, 0] * rows[:, 1]).sum(axis=1))

    return ours, lambda: _neat_generations(size, fitness)


def _stepping(env, steps):
    def run():
        env.reset()
        for _ in range(steps):
            result = env.step([1, 0, 1])
            if result[2] or result[3] is True:
                env.reset()

    return run


def make(steps):
    from original import slimevolley

    return _stepping(gymnasium.make(ID), steps), _stepping(slimevolley.SlimeVolleyEnv(), steps)


def _vector(envs):
    from original import slimevolley

    actions = RNG.integers(2, size=(envs.num_envs, 3))
    envs.reset()
    return repeated(100, lambda: envs.step(actions)), _stepping(slimevolley.SlimeVolleyEnv(), 100 * envs.num_envs)


def make_vec(games):
    return _vector(gymnasium.make_vec(ID, games))


def sb3_vec_env(games):
    return _vector(slimeneat.sb3_vec_env(games))


def parallel_env(steps):
    env, actions = slimeneat.parallel_env(), {"right": [1, 0, 1], "left": [0, 1, 0]}
    return repeated(steps, lambda: env.step(actions) if env.agents else env.reset()), make(steps)[1]


def evaluate(games):
    from original import scores, slimevolley

    class Baseline(slimevolley.BaselinePolicy):
        act = slimevolley.BaselinePolicy.predict

    def theirs():
        return list(scores(Baseline(), games))

    return lambda: slimeneat.evaluate("baseline", games=games), theirs if games <= 10 else None


def save_mlp(width):
    from torch import nn

    modules = [nn.Linear(12, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 3)]
    return lambda: slimeneat.save_mlp(modules, "mlp.json"), None


def fit(rows):
    table = RNG.normal(size=(rows, 6))
    return lambda: slimeneat.fit(table, table[:, 0] * table[:, 1], generations=10), None


def fit_classes(classes):
    centres, labels = RNG.normal(size=(classes, 20)), np.arange(300 * classes) % classes
    table = centres[labels] + RNG.normal(size=(len(labels), 20))
    return lambda: slimeneat.fit(table, labels, task="classify", generations=10), None


def load_model(rows):
    table = RNG.normal(size=(rows, 6))
    slimeneat.fit(table[:100], table[:100, 0] ** 2, generations=10).model.save("model.json")
    return lambda: slimeneat.load_model("model.json").predict(table), None


# The label, the function, the peer, and the small, usual and tenfold sizes.
CALLS = [
    ("`activate`, 2,000 single rows; hidden nodes", activate_one_row, "neat-python", (0, 10, 100)),
    ("`activate`, one batch; rows", activate_rows, "neat-python", (10, 1000, 10_000)),
    ("`act`, 2,000 states; hidden nodes", act, "neat-python", (0, 10, 100)),
    ("`load_network`; hidden nodes", load_network, "", (0, 30, 300)),
    ("`to_torch` and a gradient; hidden nodes", to_torch, "", (0, 30, 300)),
    ("`evolve`, 10 generations row by row; genomes", evolve, "neat-python", (15, 150, 1500)),
    ("`Population`, 10 batched generations; genomes", ask_and_tell, "neat-python", (15, 150, 1500)),
    ("`gymnasium.make`; steps", make, "slimevolleygym", (100, 3000, 30_000)),
    ("`make_vec`, 100 steps; games", make_vec, "slimevolleygym", (2, 64, 640)),
    ("`sb3_vec_env`, 100 steps; games", sb3_vec_env, "slimevolleygym", (2, 16, 160)),
    ("`parallel_env`; steps", parallel_env, "slimevolleygym", (100, 3000, 30_000)),
    ("`evaluate`; games", evaluate, "slimevolleygym", (1, 1000, 10_000)),
    ("`save_mlp`; width", save_mlp, "", (4, 64, 200)),
    ("`fit`, 10 generations; rows", fit, "", (50, 2000, 20_000)),
    ("`fit`, 10 generations; classes of 300 rows each", fit_classes, "", (2, 10, 100)),
    ("`load_model` and `predict`; rows", load_model, "", (100, 20_000, 200_000)),
]
