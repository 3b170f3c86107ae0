"""Every arm on every seed, as tables and a plot in a new folder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from slimeneat.compute.device import Backend
from slimeneat.compute.threads import run_in_chunks
from slimeneat.files import write_text
from slimeneat.markdown import markdown_table
from slimeneat.training.runs import PLOT_FILE, TABLE_FILE, claim, create_run
from slimeneat.training.self_rating.guidance import Trained, run_volleyball
from slimeneat.training.self_rating.lineages import ARMS, Arm, Lineage, run_lineage
from slimeneat.training.self_rating.plots import plot
from slimeneat.training.statistics import interval


class Plan(NamedTuple):
    seeds: int
    generations: int
    volleyball_generations: int
    full_size: bool


def study(folder: Path, plan: Plan, backend: Backend, say: Callable[[str], None]) -> str:
    """Returns the tables."""
    create_run(folder, lambda _: None)
    # BLAS threads spin after each of the rater's solves, which would slow the guided arms' games.
    with claim(folder), threadpool_limits(1):
        lineages = {}
        for arm in ARMS:
            say(arm.name)
            lineages[arm] = _lineages(arm, plan, backend)
        games = _volleyball(plan, backend, say)
        tables = "\n".join((_shape_table(lineages), _volleyball_table(games)))
        write_text(folder / TABLE_FILE, tables)
        plot(lineages, games, folder / PLOT_FILE)
    return tables


def _lineages(arm: Arm, plan: Plan, backend: Backend) -> list[Lineage]:
    runs: dict[int, Lineage] = {}
    run_in_chunks(
        lambda seed, _: runs.update({seed: run_lineage(arm, seed, plan.generations)}), plan.seeds, 1, backend.threads
    )
    return [runs[seed] for seed in range(plan.seeds)]


def _volleyball(plan: Plan, backend: Backend, say: Callable[[str], None]) -> dict[str, list[Trained]]:
    """One run at a time, since they are timed. The last arm gets as long as the guided one took."""
    run_volleyball("guided", 0, 2, False, backend)  # compile before any clock starts
    games: dict[str, list[Trained]] = {"guided": [], "shuffled": [], "plain": [], "plain, equal time": []}
    for seed in range(plan.seeds):
        say(f"volleyball, seed {seed}")
        for children in ("guided", "shuffled"):
            games[children] += run_volleyball(children, seed, plan.volleyball_generations, plan.full_size, backend)
        plain = run_volleyball(
            "plain", seed, plan.volleyball_generations, plan.full_size, backend, games["guided"][-1].seconds
        )
        games["plain"].append(plain[0])
        games["plain, equal time"].append(plain[-1])
    return games


def _mean(values: Sequence[float] | np.ndarray, style: str = "+.2f") -> str:
    low, high = interval(values)
    return f"{np.mean(values):{style}} ({low:{style}} to {high:{style}})"


def _reversals(ratings: np.ndarray) -> float:
    """How often the mean rating turns back on its last move. Pure noise gives 2/3, and a strict swing 1."""
    moves = np.diff(ratings)
    return float(np.mean(moves[1:] * moves[:-1] < 0))


def _shape_table(lineages: dict[Arm, list[Lineage]]) -> str:
    rows: list[Sequence[str]] = [
        ("Arm", "Test R²", "Last ratings", "Rank correlation", "First − last layer", "Reversals")
    ]
    for arm, runs in lineages.items():
        columns = np.transpose(
            [
                (
                    run.test_score,
                    run.ratings[-2:].mean(),
                    run.correlation,
                    run.shape[0] - run.shape[-1],
                    _reversals(run.ratings),
                )
                for run in runs
            ]
        )
        rows.append((arm.name, *map(_mean, columns, (".2f", ".2f", "+.2f", "+.1f", ".0%"))))
    return markdown_table(rows)


def _volleyball_table(games: dict[str, list[Trained]]) -> str:
    rows = [("Volleyball", "Score", "Guided − this", "Rank correlation", "Generations", "Seconds")]
    guided = np.array([run.score for run in games["guided"]])
    for name, runs in games.items():
        scores, generations, seconds, correlations = zip(*runs, strict=True)
        lead = "" if name == "guided" else _mean(guided - scores)
        correlation = "" if None in correlations else _mean(correlations)
        rows.append((name, _mean(scores), lead, correlation, f"{np.mean(generations):.0f}", f"{np.mean(seconds):.2f}"))
    return markdown_table(rows)
