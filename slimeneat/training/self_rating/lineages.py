"""One run of one arm: a population of shapes whose networks rate shapes."""

from typing import Literal, NamedTuple

import numpy as np

from slimeneat.networks.genomes import Genomes
from slimeneat.networks.network import NetworkBatch
from slimeneat.training.self_rating.shapes import LAYERS, WIDEST, as_inputs, errors, networks_of, trained
from slimeneat.training.statistics import rank_correlation
from slimeneat.training.supervised.datasets import generate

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
        return (
            f"{self.version}, {self.children}"
            + ", no selection" * (not self.selects)
            + ", standardised" * self.standardises
        )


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
    ratings: np.ndarray  # each generation's mean; in the original, of their common logarithms
    shape: np.ndarray  # the last generation's mean
    correlation: float  # between what parents predicted for their children and how those were then rated
    test_score: float  # of the last generation's shapes, trained afresh on the real task


def run_lineage(arm: Arm, seed: int, generations: int) -> Lineage:
    rng, (points, labels, (training, validation, test)) = np.random.default_rng(seed), generate("spiral", seed)
    points, labels = points / 2, 2.0 * labels - 1

    def task_scores(shapes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """R² on held-out rows, which means the same in every generation."""
        networks = trained(networks_of(shapes, 2, rng), points[training], labels[training], _TASK_STEPS)
        return 1 - errors(networks, points[rows], labels[rows])

    original, shapes = arm.version == "original", rng.integers(1, WIDEST + 1, (POPULATION, LAYERS))
    ratings = 1 - rng.random(POPULATION) if original else task_scores(shapes, validation)
    raters, history, correlations = networks_of(shapes, LAYERS, rng), [ratings], []
    for _ in range(generations - 1):
        parents = np.argsort(-ratings if arm.selects else rng.random(POPULATION))[:PARENTS]
        children, predicted = _offspring(shapes[parents], raters.take(parents), arm.children != "random", rng)
        lesson = as_inputs(shapes), (ratings - ratings.mean()) / ratings.std() if arm.standardises else ratings
        shapes, pupils = children, networks_of(children, LAYERS, rng)
        taught = trained(pupils, *lesson, _RATER_STEPS)
        ratings = 1 / (errors(taught, *lesson) + _LEAST_ERROR) if original else task_scores(shapes, validation)
        if arm.children == "shuffled":  # only the choice of children is misled, not the ratings
            taught = trained(pupils, lesson[0], rng.permutation(lesson[1]), _RATER_STEPS)
        raters = taught.genomes
        history.append(ratings)
        correlations.append(rank_correlation(predicted, ratings))
    means = np.mean(np.log10(history) if original else history, axis=1)
    test_score = float(task_scores(shapes, test[:_TEST_ROWS]).mean())
    # The first parents had no generation to learn from.
    return Lineage(means, shapes.mean(axis=0), float(np.mean(correlations[1:])), test_score)


def _offspring(
    parents: np.ndarray, raters: Genomes, guided: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The children's shapes, and their parents' ratings of them."""
    changes = rng.integers(-_LARGEST_CHANGE, _LARGEST_CHANGE + 1, (PARENTS, PROPOSALS, LAYERS))
    proposals = (parents[:, None] + changes).clip(1, WIDEST)
    predicted, luck = NetworkBatch(raters).activate(as_inputs(proposals))[..., 0], rng.random((PARENTS, PROPOSALS))
    kept = (
        np.arange(PARENTS)[:, None],
        np.argsort(-predicted if guided else luck, axis=1, kind="stable")[:, : POPULATION // PARENTS],
    )
    return proposals[kept].reshape(POPULATION, LAYERS), predicted[kept].ravel()
