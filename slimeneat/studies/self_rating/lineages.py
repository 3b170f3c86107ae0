"""One run of one arm: a population of shapes, which are lists of layer sizes, whose networks rate shapes."""

import functools
from typing import Literal, NamedTuple

import numpy as np

from slimeneat.compute.lanes import to_blocks
from slimeneat.evolution.generation import fan_in_spread, skeleton
from slimeneat.evolution.learners.adam import Adam
from slimeneat.evolution.settings import NetworkSettings
from slimeneat.networks.compiler import compile_genomes
from slimeneat.networks.genomes import Genomes, source_of, target_of
from slimeneat.networks.network import NetworkBatch
from slimeneat.networks.simd import loss_gradients
from slimeneat.studies.study import rank_correlation
from slimeneat.training.tables.datasets import generate

LAYERS, WIDEST = 4, 12
_LEARNING_RATE = 0.03
POPULATION, PARENTS, PROPOSALS = 20, 5, 16  # each parent keeps 4 of its 16 proposals
_RATER_STEPS, _TASK_STEPS, _LARGEST_CHANGE, _TEST_ROWS = 60, 120, 2, 1000
_LEAST_ERROR = 1e-9


class Arm(NamedTuple):
    version: Literal["original", "well-posed"]
    children: Literal["guided", "random", "shuffled"]  # picked by the parent's rater, by lot, or by a misled rater
    selects: bool = True  # otherwise parents are drawn by lot
    standardises: bool = False  # the rater's targets, within each generation

    @property
    def name(self) -> str:
        extras = ", no selection" * (not self.selects) + ", standardised" * self.standardises
        return f"{self.version}, {self.children}{extras}"


ARMS = (
    Arm("original", "guided"),
    Arm("original", "random"),
    Arm("original", "shuffled"),
    Arm("original", "random", selects=False),
    Arm("original", "guided", standardises=True),
    Arm("well-posed", "guided"),
    Arm("well-posed", "random"),
    Arm("well-posed", "shuffled"),
)


class Lineage(NamedTuple):
    ratings: list[float]  # each generation's mean; in the original, of their common logarithms
    shape: list[float]  # the last generation's mean
    correlation: float  # between what parents predicted for their children and how those were then rated
    test_score: float  # of the last generation's shapes, trained afresh on the real task


def run_lineage(arm: Arm, seed: int, generations: int) -> Lineage:
    rng = np.random.default_rng(seed)
    points, labels, (training, validation, test) = generate("spiral", seed)
    points = points / 2
    labels = 2.0 * labels - 1

    def task_scores(shapes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return R² on held-out rows, which means the same in every generation."""
        networks = trained(networks_of(shapes, 2, rng), points[training], labels[training], _TASK_STEPS)
        return 1 - errors(networks, points[rows], labels[rows])

    original = arm.version == "original"
    shapes = rng.integers(1, WIDEST + 1, (POPULATION, LAYERS))
    ratings = 1 - rng.random(POPULATION) if original else task_scores(shapes, validation)
    raters = networks_of(shapes, LAYERS, rng)
    history, correlations = [ratings], []
    for _ in range(generations - 1):
        parents = np.argsort(-ratings if arm.selects else rng.random(POPULATION))[:PARENTS]
        children, predicted = offspring(shapes[parents], raters.take(parents), arm.children != "random", rng)
        examples = as_inputs(shapes), (ratings - ratings.mean()) / ratings.std() if arm.standardises else ratings
        shapes = children
        untrained = networks_of(shapes, LAYERS, rng)
        taught = trained(untrained, *examples, _RATER_STEPS)
        ratings = 1 / (errors(taught, *examples) + _LEAST_ERROR) if original else task_scores(shapes, validation)
        if arm.children == "shuffled":  # only the choice of children is misled, not the ratings
            taught = trained(untrained, examples[0], rng.permutation(examples[1]), _RATER_STEPS)
        raters = taught.genomes
        history.append(ratings)
        correlations.append(rank_correlation(predicted, ratings))
    means = np.mean(np.log10(history) if original else history, axis=1)
    test_score = float(task_scores(shapes, test[:_TEST_ROWS]).mean())
    # The first parents had no generation to learn from.
    return Lineage(means.tolist(), shapes.mean(axis=0).tolist(), float(np.mean(correlations[1:])), test_score)


def offspring(
    parents: np.ndarray, raters: Genomes, guided: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the children's shapes, and their parents' ratings of them."""
    changes = rng.integers(-_LARGEST_CHANGE, _LARGEST_CHANGE + 1, (PARENTS, PROPOSALS, LAYERS))
    proposals = (parents[:, None] + changes).clip(1, WIDEST)
    predicted = NetworkBatch.of(raters).activate(as_inputs(proposals))[..., 0]
    luck = rng.random((PARENTS, PROPOSALS))
    order = np.argsort(-predicted if guided else luck, axis=1, kind="stable")
    kept = np.arange(PARENTS)[:, None], order[:, : POPULATION // PARENTS]
    return proposals[kept].reshape(POPULATION, LAYERS), predicted[kept].ravel()


@functools.cache
def _widest(inputs: int) -> Genomes:
    return skeleton(inputs, 1, NetworkSettings(hidden=[WIDEST] * LAYERS, output_activation="identity"))


def networks_of(shapes: np.ndarray, inputs: int, rng: np.random.Generator) -> Genomes:
    """Build dense tanh networks with one output and fresh weights."""
    genomes = _widest(inputs).take(np.zeros(len(shapes), np.int64))
    hidden_absent = (np.arange(WIDEST) >= shapes[..., None]).reshape(len(shapes), -1)
    absent = np.pad(hidden_absent, ((0, 0), (inputs + 1, 1)))  # the last column answers for a node gene's source, −1
    innovation = genomes.genes["innovation"]
    ends = np.stack((source_of(innovation), target_of(innovation)))
    genomes = genomes.without(absent[genomes.owner, ends].any(axis=0))
    genomes.genes["weight"] = rng.normal(0, 1.5 * fan_in_spread(genomes))
    return genomes


def trained(genomes: Genomes, rows: np.ndarray, targets: np.ndarray, steps: int) -> NetworkBatch:
    """Train each network on its own squared error over all the rows."""
    networks = compile_genomes(genomes)
    optimiser = Adam(genomes, pooled=False)
    blocks = to_blocks(np.column_stack((rows, targets, np.ones(len(rows)))))
    for step in range(steps):
        optimiser.ascend(loss_gradients(networks, blocks), _LEARNING_RATE * min(1, 3 * (1 - step / steps)))
        optimiser.write_to(networks.nodes, networks.edges)
    return NetworkBatch.of(optimiser.genomes())


def errors(networks: NetworkBatch, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    networks.reset()
    return np.square(networks.activate(rows)[..., 0] - targets).mean(axis=1)


def as_inputs(shapes: np.ndarray) -> np.ndarray:
    """Scale shapes into ±1."""
    return (2 * shapes - 1 - WIDEST) / (WIDEST - 1)
