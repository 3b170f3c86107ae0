"""The study's picture. Bands and bars are 95% intervals over seeds."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from slimeneat.files import replacing
from slimeneat.training.self_rating.guidance import Trained
from slimeneat.training.self_rating.lineages import Arm, Lineage
from slimeneat.training.statistics import interval


def plot(lineages: dict[Arm, list[Lineage]], games: dict[str, list[Trained]], path: Path) -> None:
    figure = Figure((11, 7.5), layout="constrained")
    (swings, shapes), (ratings, scores) = figure.subplots(2, 2)
    for index, (arm, runs) in enumerate(lineages.items()):
        original = arm.version == "original"
        _curve(swings if original else ratings, [run.ratings for run in runs], f"C{index}", arm.name)
        _curve(shapes, [run.shape for run in runs], f"C{index}", None)
    swings.set(title="The original's ratings", xlabel="generation", ylabel="mean log₁₀ rating")
    shapes.set(title="The last generation's shape", xlabel="hidden layer", ylabel="mean size")
    ratings.set(title="The well-posed version's ratings", xlabel="generation", ylabel="mean validation R²")
    for place, results in enumerate(games.values()):
        values = [result.score for result in results]
        scores.plot(place + np.linspace(-0.15, 0.15, len(values)), values, ".", color="0.7")
        scores.plot([place] * 2, interval(values), "k-", [place], [np.mean(values)], "ko")
    scores.set(title="Volleyball", ylabel="score on fresh games", xticks=range(len(games)), xticklabels=list(games))
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=90)


def _curve(axes: Axes, runs: list[np.ndarray], colour: str, label: str | None) -> None:
    x = np.arange(len(runs[0])) + 1
    axes.plot(x, np.mean(runs, axis=0), color=colour, label=label)
    axes.fill_between(x, *interval(runs), color=colour, alpha=0.12, linewidth=0)
    axes.locator_params("x", integer=True)
