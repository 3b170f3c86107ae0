"""The matched study against neat-python: running its arms, and summing them up."""

import csv
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slimeneat.errors import require
from slimeneat.files import replacing, write_text
from slimeneat.markdown import markdown_table
from slimeneat.training.runs import PLOT_FILE, TABLE_FILE, create_run
from slimeneat.training.statistics import interval
from slimeneat.training.supervised.parity import Task

COLUMNS = ("Arm", "Solved", "Evaluations", "Seconds", "Hidden units", "Evaluations/s")
_Z = 1.96


class Attempt(NamedTuple):
    arm: str
    seed: int
    solved: bool
    evaluations: int
    seconds: float
    hidden: int | None


def attempts(bits: int, seeds: int, population: int, generations: int) -> Iterator[Attempt]:
    """Every arm on every seed, one at a time on one core."""
    require("neat", "compare")
    from slimeneat.training.supervised.arms import ARMS, MAX_HIDDEN, Setting

    rows, _ = Task(bits).rows(0)
    for arm in ARMS.values():
        next(arm(Setting(rows, population, 0)))  # compile before any clock starts
    for seed in range(seeds):
        for name, arm in ARMS.items():
            started, evaluations, sizes = time.perf_counter(), 0, []
            for _, (outputs, hidden) in zip(range(generations), arm(Setting(rows, population, seed)), strict=False):
                evaluations += len(hidden)
                if sizes := hidden[(rows.wrong(outputs) == 0) & (hidden <= MAX_HIDDEN)].tolist():
                    break
            yield Attempt(name, seed, bool(sizes), evaluations, time.perf_counter() - started, min(sizes, default=None))


def compare(folder: Path, study: Iterator[Attempt], observe: Callable[[Attempt], None]) -> str:
    """Run the study into a new folder, which is kept up to date seed by seed. Returns the table."""
    done = [next(study)]  # a missing extra is reported before the folder is made
    create_run(folder, lambda new: _write_attempts(new, done))
    observe(done[0])
    for attempt in study:
        if attempt.seed != done[-1].seed:
            _sum_up(folder, done)
        done.append(attempt)
        _write_attempts(folder, done)
        observe(attempt)
    return _sum_up(folder, done)


def _sum_up(folder: Path, done: list[Attempt]) -> str:
    arms = {name: [attempt for attempt in done if attempt.arm == name] for name, *_ in done}
    table = markdown_table([COLUMNS, *(_summary(name, runs) for name, runs in arms.items())])
    write_text(folder / TABLE_FILE, table)
    _plot(arms, folder / PLOT_FILE)
    return table


def wilson_interval(successes: int, count: int) -> tuple[float, float]:
    centre = (successes + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(successes * (count - successes) / count + _Z**2 / 4) / (count + _Z**2)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def _median(values: Sequence[float], style: str) -> str:
    """With its 95% bootstrap interval."""
    if len(values) < 2:
        return format(values[0], style) if values else "–"
    low, high = interval(values, np.median)
    return f"{np.median(values):{style}} ({low:{style}}–{high:{style}})"


def _summary(name: str, runs: list[Attempt]) -> tuple[str, ...]:
    wins = [run for run in runs if run.solved]
    low, high = wilson_interval(len(wins), len(runs))
    return (
        name,
        f"{len(wins)}/{len(runs)} ({low:.0%}–{high:.0%})",
        _median([run.evaluations for run in wins], ",.0f"),
        _median([run.seconds for run in wins], ".2f"),
        _median([run.hidden or 0 for run in wins], "g"),
        _median([run.evaluations / run.seconds for run in runs], ",.0f"),
    )


def _write_attempts(folder: Path, done: list[Attempt]) -> None:
    with replacing(folder / "attempts.csv") as partial, partial.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([Attempt._fields, *done])


def _plot(arms: dict[str, list[Attempt]], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure((10, 4.2), layout="constrained")
    for axes, cost in zip(figure.subplots(1, 2, sharey=True), ("evaluations", "seconds"), strict=True):
        spent = [getattr(run, cost) for runs in arms.values() for run in runs]
        for name, runs in arms.items():
            costs = [min(spent) / 2, *sorted(getattr(run, cost) for run in runs if run.solved), max(spent)]
            wins = [*range(len(costs) - 1), len(costs) - 2]
            label = name if cost == "seconds" else None
            (line,) = axes.step(
                costs, np.divide(wins, len(runs)), "--" if "evolved" in name else "-", where="post", label=label
            )
            low, high = np.transpose([wilson_interval(count, len(runs)) for count in wins])
            axes.fill_between(costs, low, high, step="post", color=line.get_color(), alpha=0.07, linewidth=0)
        axes.set(xscale="log", xlabel=cost, ylim=(-0.03, 1.03))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.supylabel("seeds solved, with 95% interval", fontsize="medium")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=100)
