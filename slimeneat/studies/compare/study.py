"""The matched study against neat-python: running its arms, and summing them up."""

import csv
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from slimeneat.compute.jit import clock
from slimeneat.errors import require
from slimeneat.files import Model, markdown_table, replacing, write_text
from slimeneat.studies.study import open_study
from slimeneat.training.runs import PLOT_FILE, TABLE_FILE

COLUMNS = ("Arm", "Solved", "Evaluations", "Seconds", "Hidden units", "Evaluations/s")
_Z = 1.96


class Attempt(NamedTuple):
    arm: str
    seed: int
    solved: bool
    evaluations: int
    seconds: float
    hidden: int | None


class CompareConfig(Model):
    kind: Literal["compare"] = "compare"
    bits: int = Field(default=6, ge=2, le=8)
    seeds: int = Field(default=10, ge=1, le=1000)
    population: int = Field(default=100, ge=10, le=10_000)
    generations: int = Field(default=100, ge=1)


def compare(settings: Mapping[str, Any], folder: Path, resume: bool, say: Callable[[str], None]) -> str:
    """Run every arm on every seed, one at a time on one core. Keep the folder up to date, and return the table."""
    require("neat", "neat-python")
    from slimeneat.studies.compare.arms import ARMS, MAX_HIDDEN, arm_config

    def attempt(name: str, seed: int) -> Attempt:
        arm = ARMS[name](arm_config(config.bits, config.population, seed))
        started = clock()
        evaluations, sizes = 0, []
        for predictions, hidden in islice(arm, config.generations):
            evaluations += len(hidden)
            if sizes := hidden[(rows.wrong(predictions) == 0) & (hidden <= MAX_HIDDEN)].tolist():
                break
        result = Attempt(name, seed, bool(sizes), evaluations, clock() - started, min(sizes, default=None))
        say(f"seed {seed} | {name} | {'solved' if sizes else 'not solved'} in {result.seconds:.2f} s")
        return result

    with open_study(CompareConfig, settings, folder, resume) as (config, remembered):
        rows, _ = arm_config(config.bits, config.population, 0).rows()
        done: list[Attempt] = []
        for seed in range(config.seeds):
            done += [Attempt(*remembered(f"{name}, {seed}", partial(attempt, name, seed))) for name in ARMS]
            table = _sum_up(folder, done)
    return table


def _sum_up(folder: Path, done: list[Attempt]) -> str:
    with replacing(folder / "attempts.csv") as path, path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([Attempt._fields, *done])
    arms = {name: [attempt for attempt in done if attempt.arm == name] for name, *_ in done}
    table = markdown_table([COLUMNS, *(_summary(name, runs) for name, runs in arms.items())])
    write_text(folder / TABLE_FILE, table)
    _plot(arms, folder / PLOT_FILE)
    return table


def wilson_interval(successes: int, count: int) -> tuple[float, float]:
    centre = (successes + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(successes * (count - successes) / count + _Z**2 / 4) / (count + _Z**2)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def median_interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Return the closest two ranked values that hold the median with a chance of 95%. Under six values, none do."""
    count = len(values)
    chance_outside = 2 * np.cumsum([math.comb(count, below) / 2**count for below in range(count)])
    rank = int((chance_outside <= 0.05).sum())
    return (sorted(values)[rank - 1], sorted(values)[-rank]) if rank else None


def _median(values: Sequence[float], style: str) -> str:
    if not values:
        return "–"
    ends = median_interval(values)
    return format(np.median(values), style) + (f" ({ends[0]:{style}}–{ends[1]:{style}})" if ends else "")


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
            style = "--" if "evolved" in name else "-"
            (line,) = axes.step(costs, np.divide(wins, len(runs)), style, where="post", label=label)
            low, high = np.transpose([wilson_interval(count, len(runs)) for count in wins])
            axes.fill_between(costs, low, high, step="post", color=line.get_color(), alpha=0.07, linewidth=0)
        axes.set(xscale="log", xlabel=cost, ylim=(-0.03, 1.03))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.supylabel("seeds solved, with 95% interval", fontsize="medium")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with replacing(path) as unfinished:
        figure.savefig(unfinished, dpi=100)
