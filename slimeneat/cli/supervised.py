"""`slimeneat parity`, `fit` and `predict`"""

from __future__ import annotations

import csv
import json
import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from slimeneat.cli import common
from slimeneat.errors import InputError

if TYPE_CHECKING:
    from slimeneat.compute.device import Backend
    from slimeneat.training.supervised.trials import Metrics, Trial

_decimal_option = click.option("--decimal", type=click.Choice([".", ","]), default=".", help="The file's decimal mark.")
_generations_option = click.option("--generations", type=click.IntRange(1), help="Lifts the time limit; repeatable.")


@contextmanager
def _trial(backend: Backend, out: Path | None, **limits: Any) -> Iterator[Trial]:
    from slimeneat.cli.progress import StatusLine
    from slimeneat.training.runs import unused_folder
    from slimeneat.training.supervised.trials import Trial

    def observe(now: Metrics) -> None:
        size = f"{now.species} species | {now.hidden:.0f} hidden, {now.edges:.0f} edges"
        status.show(lambda: f"gen {now.generation} | error {now.champion_error:.4f} | {size} | {now.seconds:.0f} s")

    folder = out or unused_folder()
    with common.compile_notice(), closing(StatusLine(backend)) as status:
        try:
            yield Trial(folder=folder, observe=observe, **limits)
        except KeyboardInterrupt:
            status.close()
            click.echo(f"Stopped. What was found so far is in {folder}", err=True)
            raise
    click.echo(f"Saved in {folder}", err=True)


@click.command()
@click.option("--bits", type=int, required=True, help="2 to 16.")
@click.option("--sweep", is_flag=True, help="Every size from 2 bits up to --bits, each with its own limit and folder.")
@click.option("--table", type=click.Choice(["parity", "inverted", "random"]), default="parity", show_default=True)
@click.option(
    "--holdout", type=float, default=0.0, metavar="SHARE", help="Test on rows kept from fitting and selection."
)
@click.option("--sequence", is_flag=True, help="Feed one bit per step, then test on sequences of 1,000.")
@click.option("--shrink", is_flag=True, help="Once solved, go on to the limit in search of fewer units.")
@common.run_options(seconds=60)
@_generations_option
@common.json_option
@common.hardware_options()
def parity(
    bits: int, sweep: bool, table: str, holdout: float, sequence: bool, shrink: bool, as_json: bool, **run: Any
) -> None:
    """Evolve tanh units, with a solved readout, that fit a whole truth table."""
    from slimeneat.training.supervised.parity import Task, solve, solve_sweep

    task = Task(bits, table, holdout, sequence)
    with _trial(**run) as trial:
        results = (
            solve_sweep(task, trial, shrink, run["backend"]) if sweep else [solve(task, trial, shrink, run["backend"])]
        )
    if as_json:
        click.echo(json.dumps(results if sweep else results[0]))
        return
    for result in results:
        outcome = "solved" if result["solved"] else f"not solved ({result['accuracy']:.2%} of rows right)"
        cost = f"{result['hidden']} hidden units, {result['generations']} generations, {result['seconds']:.2f} s"
        test = f"; {result['test_accuracy']:.1%} right on unseen rows" if "test_accuracy" in result else ""
        click.echo(f"{result['bits']} bits: {outcome} with {cost}{test}")


@click.command()
@click.argument("data")
@click.option("--target", metavar="COLUMN", help="The column to predict. The built-in sets need none.")
@click.option("--method", type=click.Choice(["ridge", "backprop"]), default="ridge", show_default=True)
@click.option("--start", type=click.Choice(["minimal", "skeleton"]), default="minimal", help="Backprop's first graph.")
@click.option("--task", type=click.Choice(["auto", "classify", "regress"]), default="auto", show_default=True)
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave this column out.")
@click.option("--categorical", multiple=True, metavar="COLUMN", help="Read this column as labels, not numbers.")
@_decimal_option
@common.run_options(seconds=20)
@_generations_option
@common.json_option
@common.hardware_options()
def fit(
    data: str,
    target: str | None,
    method: str,
    start: str,
    task: str,
    ignore: tuple[str, ...],
    categorical: tuple[str, ...],
    decimal: str,
    as_json: bool,
    **run: Any,
) -> None:
    """Evolve a classifier or regressor. DATA is a CSV file, or blobs, circle, xor or spiral."""
    from slimeneat.training.supervised.datasets import DATASETS
    from slimeneat.training.supervised.fitting import Problem, fit_problem
    from slimeneat.training.supervised.tables import read_csv

    if data in DATASETS:
        problem = Problem.built_in(data, run["seed"])
    elif target is None:
        raise InputError(f"name the column to predict with --target; only {', '.join(DATASETS)} need none")
    else:
        problem = Problem(read_csv(Path(data), decimal), target)
    table = problem.table.without(ignore)
    problem = replace(problem, table=table, target=target or problem.target, task=task, categorical=categorical)
    with _trial(**run) as trial:
        result = fit_problem(problem, trial, method, start, run["backend"]).result
    if as_json:
        click.echo(json.dumps(result))
        return
    test = result["test"]
    score = f"accuracy {test['accuracy']:.3f}" if "accuracy" in test else f"root mean squared error {test['rmse']:.4g}"
    click.echo(
        f"{score} on {test['rows']:,} test rows, with {result['hidden']} hidden units and {result['edges']} edges"
    )


@click.command()
@click.argument("model", type=common.PATH)
@click.argument("data", type=common.PATH)
@_decimal_option
def predict(model: Path, data: Path, decimal: str) -> None:
    """Print a prediction for each row of DATA, as CSV. MODEL is a model's file or its run folder."""
    from slimeneat.training.supervised.predictor import load_model
    from slimeneat.training.supervised.tables import read_csv

    with common.compile_notice():
        predictor, table = load_model(model), read_csv(data, decimal)
        predictions = iter(predictor.predict(table).tolist())
    assert table.filled is not None
    cells = (_as_cell(next(predictions)) if filled else "" for filled in table.filled)  # empty rows keep their place
    csv.writer(sys.stdout, lineterminator="\n").writerows([cell] for cell in ["prediction", *cells])


def _as_cell(value: str | float) -> str:
    """A leading apostrophe makes a spreadsheet show a label, not run it."""
    if not isinstance(value, str):
        return f"{value:.10g}" if isinstance(value, float) else str(value)
    return f"'{value}" if re.match(r"[-+=@\t\r]", value) and not re.fullmatch(r"[-+][\d.]+", value) else value
