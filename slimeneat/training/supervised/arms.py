"""The arms of the study against neat-python. Each yields, per generation, its networks' predictions and sizes.

All arms use plain tanh, inputs of ±1, no leak, and the same number of settling steps. In all of them a node reads the
inputs at once and every other node a step late, which is the only way that neat-python's recurrent networks run.
"""

import random
import tempfile
from collections.abc import Callable, Iterator
from configparser import ConfigParser
from dataclasses import dataclass
from importlib.resources import files
from math import tanh
from pathlib import Path
from typing import Any

import neat
import numpy as np

from slimeneat.compute.device import Backend
from slimeneat.networks.compiler import compile_genomes
from slimeneat.networks.genomes import Genomes, edge_genes, node_genes, source_of
from slimeneat.training.evolution.founders import skeleton
from slimeneat.training.supervised.parity import PENALTY, SIZE_PENALTY, table_fitness
from slimeneat.training.supervised.recipes import SETTLE, ridge_recipe
from slimeneat.training.supervised.responses import responses
from slimeneat.training.supervised.ridge import Ridge, solve
from slimeneat.training.supervised.rows import Rows
from slimeneat.training.supervised.search import search

MAX_HIDDEN = 12  # a solution counts only up to this size: with enough random units, a ridge fits any table
ONE_THREAD, _SPECIES = Backend(threads=1), 3
Generations = Iterator[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Setting:
    rows: Rows
    population: int
    seed: int

    @property
    def bits(self) -> int:
        return self.rows.inputs.shape[2]

    @property
    def size_penalty(self) -> float:
        return SIZE_PENALTY / (self.bits + 1)


@dataclass(frozen=True)
class _Synchronous:
    """Our evaluator with neat-python's timing. An evolved output takes one more step to read the settled nodes."""

    rows: Rows
    solved: bool

    def fit(self, genomes: Genomes) -> tuple[Genomes, np.ndarray]:
        timed = genomes.copy()
        innovation = timed.genes["innovation"]
        innovation[:] = innovation & ~1 | (source_of(innovation) >= genomes.inputs)
        if self.solved:
            return genomes, Ridge(self.rows, SETTLE, PENALTY, ONE_THREAD).fit(timed)[1]
        return genomes, responses(compile_genomes(timed), self.rows, SETTLE + 1)


def ours(setting: Setting, solved: bool) -> Generations:
    settings = ridge_recipe(setting.size_penalty, setting.population, leak_rate=0.0)
    template, method = skeleton(setting.bits, 0 if solved else 1, settings.network), _Synchronous(setting.rows, solved)
    for step in search(method, lambda outputs: table_fitness(setting.rows, outputs), template, settings, setting.seed):
        yield step.predictions, step.generation.genomes.hidden_counts()


def random_search(setting: Setting) -> Generations:
    """Fresh graphs every time: 1 to MAX_HIDDEN units that read all inputs and, on average, two other units."""
    rng, bits = np.random.default_rng(setting.seed), setting.bits

    def draw() -> Genomes:
        units = bits + np.arange(rng.integers(1, MAX_HIDDEN + 1))
        sources = np.arange(units[-1] + 1)
        edges = edge_genes(sources, units[:, None], rng.normal(size=(len(units), len(sources))))
        kept = (sources < bits) | (rng.random((len(units), len(sources))) < 2 / len(units))
        return Genomes.single(bits, 0, node_genes(units, 1, rng.normal(size=len(units))), edges[kept.ravel()])

    while True:
        genomes = Genomes.joined([draw() for _ in range(setting.population)])
        yield _Synchronous(setting.rows, solved=True).fit(genomes)[1], genomes.hidden_counts()


def neat_python(setting: Setting, solved: bool) -> Generations:
    """With a solved readout, its one output node is just another unit."""
    config, scores = neat_config(pop_size=setting.population, num_inputs=setting.bits), []

    def judge(members: list[tuple[int, Any]], _: Any) -> None:
        genomes = [genome for _, genome in members]
        outputs = np.array([_neat_predictions(genome, config, setting.rows, solved) for genome in genomes])
        hidden = np.array([len(genome.nodes) - (not solved) for genome in genomes])
        edges = np.array([sum(edge.enabled for edge in genome.connections.values()) for genome in genomes])
        fitness = table_fitness(setting.rows, outputs) - setting.size_penalty * (hidden + edges)
        for genome, value in zip(genomes, fitness.tolist(), strict=True):
            genome.fitness = value
        scores.append((outputs, hidden))

    random.seed(setting.seed)  # neat-python draws from the global generator
    population = neat.Population(config)
    while True:
        population.run(judge, 1)
        yield scores.pop()
        species = config.species_set_config  # steered as ours is, which neat-python leaves to its user
        species.compatibility_threshold *= (len(population.species.species) / _SPECIES) ** 0.2


def _neat_predictions(genome: Any, config: Any, rows: Rows, solved: bool) -> np.ndarray:
    inputs, nodes = config.genome_config.input_keys, list(genome.nodes)
    links: dict[int, list[tuple[int, float]]] = {node: [] for node in nodes}
    for (source, target), edge in genome.connections.items():
        if edge.enabled:
            links[target].append((source, edge.weight))
    # Built directly, because `RecurrentNetwork.create` drops nodes that feed no output, which a readout would use.
    program = [(node, tanh, sum, genome.nodes[node].bias, 1.0, links[node]) for node in nodes]
    network, recorded = neat.nn.RecurrentNetwork(inputs, nodes if solved else [0], program), []
    for row in rows.inputs[0].tolist():
        network.reset()
        for _ in range(SETTLE + (not solved)):
            values = network.activate(row)
        recorded.append(row + values if solved else values)
    features = np.transpose(recorded)
    if not solved:
        return features
    weights, intercepts = solve(features, rows.targets, PENALTY)
    return weights @ features + intercepts


def neat_config(**settings: Any) -> Any:
    """neat_python.ini, with some of its settings replaced. It has no `pop_size` or `num_inputs` of its own."""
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


ARMS: dict[str, Callable[[Setting], Generations]] = {
    "slimeneat, solved readout": lambda setting: ours(setting, solved=True),
    "slimeneat, evolved readout": lambda setting: ours(setting, solved=False),
    "neat-python, solved readout": lambda setting: neat_python(setting, solved=True),
    "neat-python, evolved readout": lambda setting: neat_python(setting, solved=False),
    "random search, solved readout": random_search,
}
