"""The arms of the study against neat-python. Each yields, per generation, its networks' predictions and sizes.

All arms use plain tanh, inputs of ±1, no leak, and the same number of settling steps. In all of them a node reads the
inputs at once and every other node a step late, which is the only way that neat-python's recurrent networks run.
"""

import random
import tempfile
from collections.abc import Callable, Iterator
from configparser import ConfigParser
from functools import partial
from importlib.resources import files
from math import tanh
from pathlib import Path
from typing import Any

import neat
import numpy as np

from slimeneat.backends.cpu import CpuBackend
from slimeneat.evolution.learners import Learner
from slimeneat.evolution.learners.ridge import Ridge, solve
from slimeneat.networks.compiler import compile_genomes
from slimeneat.networks.genomes import Genomes, edge_genes, node_genes, source_of
from slimeneat.networks.rows import Rows
from slimeneat.training.checkpoints import Champion
from slimeneat.training.config import configure
from slimeneat.training.tasks.base import Scored
from slimeneat.training.tasks.parity import RIDGE_PENALTY, SIZE_PENALTY, ParityConfig, ParityTask, table_fitness
from slimeneat.training.tasks.recipes import SETTLE, ridge_recipe
from slimeneat.training.trainer import Trainer

MAX_HIDDEN = 12  # a solution counts only up to this size: with enough random units, a ridge fits any table
_ONE_THREAD = CpuBackend(threads=1)
Generations = Iterator[tuple[np.ndarray, np.ndarray]]


def arm_config(bits: int, population: int, seed: int) -> ParityConfig:
    recipe = ridge_recipe(SIZE_PENALTY / (bits + 1), population, leak_rate=0.0)
    return configure(ParityConfig, recipe, {"bits": bits, "seed": seed})


def synchronous_predictions(genomes: Genomes, rows: Rows) -> np.ndarray:
    """Evaluate with neat-python's timing. An evolved output takes one more step to read the settled nodes."""
    timed = genomes.copy()
    innovation = timed.genes["innovation"]
    innovation[:] = innovation & ~1 | (source_of(innovation) >= genomes.inputs)
    if genomes.outputs:
        return rows.outputs(compile_genomes(timed), SETTLE + 1)
    return Ridge(rows, SETTLE, RIDGE_PENALTY, _ONE_THREAD).predictions(timed)


class _ArmTask(ParityTask):
    """Parity with that timing and a fixed size penalty. The study itself looks for a solution."""

    def ask(self) -> np.ndarray:
        self.learner = Learner()
        return synchronous_predictions(super().ask(), self.rows)

    def validate(self, champion: Champion, scored: Scored) -> tuple[Champion, None]:
        return champion, None


def ours(config: ParityConfig, solved: bool) -> Generations:
    trainer = Trainer(_ArmTask(config, _ONE_THREAD, outputs=0 if solved else 1))
    while True:
        predictions = trainer.ask()
        yield predictions, trainer.state.generation.genomes.hidden_counts()
        trainer.tell(trainer.task.fitness(predictions))


def random_search(config: ParityConfig) -> Generations:
    """Draw fresh graphs every time: 1 to MAX_HIDDEN units that read all inputs and, on average, two other units."""
    rng = np.random.default_rng(config.seed)
    rows, _ = config.rows()
    bits = config.bits

    def draw() -> Genomes:
        units = bits + np.arange(rng.integers(1, MAX_HIDDEN + 1))
        sources = np.arange(units[-1] + 1)
        edges = edge_genes(sources, units[:, None], rng.normal(size=(len(units), len(sources))))
        kept = (sources < bits) | (rng.random((len(units), len(sources))) < 2 / len(units))
        return Genomes.single(bits, 0, node_genes(units, 1, rng.normal(size=len(units))), edges[kept.ravel()])

    while True:
        genomes = Genomes.joined([draw() for _ in range(config.population.size)])
        yield synchronous_predictions(genomes, rows), genomes.hidden_counts()


def neat_python(config: ParityConfig, solved: bool) -> Generations:
    """Run neat-python. With a solved readout, its one output node is just another unit."""
    its_config = neat_config(pop_size=config.population.size, num_inputs=config.bits)
    rows, _ = config.rows()
    scores = []

    def judge(members: list[tuple[int, Any]], _: Any) -> None:
        genomes = [genome for _, genome in members]
        outputs = np.array([neat_predictions(genome, its_config, rows, solved) for genome in genomes])
        hidden = np.array([len(genome.nodes) - (not solved) for genome in genomes])
        edges = np.array([sum(edge.enabled for edge in genome.connections.values()) for genome in genomes])
        fitness = table_fitness(rows, outputs) - config.population.size_penalty * (hidden + edges)
        for genome, value in zip(genomes, fitness.tolist(), strict=True):
            genome.fitness = value
        scores.append((outputs, hidden))

    random.seed(config.seed)  # neat-python draws from the global generator
    population = neat.Population(its_config)
    while True:
        population.run(judge, 1)
        yield scores.pop()
        species = its_config.species_set_config  # steered as ours is, which neat-python leaves to its user
        species.compatibility_threshold *= (len(population.species.species) / config.species.target) ** 0.2


def neat_predictions(genome: Any, config: Any, rows: Rows, solved: bool) -> np.ndarray:
    nodes = list(genome.nodes)
    links: dict[int, list[tuple[int, float]]] = {node: [] for node in nodes}
    for (source, target), edge in genome.connections.items():
        if edge.enabled:
            links[target].append((source, edge.weight))
    # Built directly, because `RecurrentNetwork.create` drops nodes that feed no output, which a readout would use.
    program = [(node, tanh, sum, genome.nodes[node].bias, 1.0, links[node]) for node in nodes]
    network = neat.nn.RecurrentNetwork(config.genome_config.input_keys, nodes if solved else [0], program)
    recorded = []
    for row in rows.inputs[0].tolist():
        network.reset()
        for _ in range(SETTLE + (not solved)):
            values = network.activate(row)
        recorded.append(row + values if solved else values)
    features = np.transpose(recorded)
    if not solved:
        return features
    weights, intercepts = solve(features, rows.targets, RIDGE_PENALTY)
    return weights @ features + intercepts


def neat_config(**settings: Any) -> Any:
    """Read neat_python.ini, with some of its settings replaced. It has no `pop_size` or `num_inputs` of its own."""
    parser = ConfigParser()
    parser.read_string(files(__package__).joinpath("neat_python.ini").read_text(encoding="utf-8"))
    for key, value in settings.items():
        (section,) = (section for section in parser.values() if key in section)
        section[key] = str(value)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "config.ini")
        with path.open("w", encoding="utf-8") as file:
            parser.write(file)
        parts = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
        return neat.Config(*parts, str(path))


ARMS: dict[str, Callable[[ParityConfig], Generations]] = {
    "slimeneat, solved readout": partial(ours, solved=True),
    "slimeneat, evolved readout": partial(ours, solved=False),
    "neat-python, solved readout": partial(neat_python, solved=True),
    "neat-python, evolved readout": partial(neat_python, solved=False),
    "random search, solved readout": random_search,
}
