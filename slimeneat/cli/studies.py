"""`slimeneat compare` and `self-rate`"""

from functools import partial
from pathlib import Path
from typing import Any

import click

from slimeneat.cli import common


@click.command()
@click.option("--bits", type=click.IntRange(2, 8), default=6, show_default=True, help="The size of the parity table.")
@click.option("--seeds", type=click.IntRange(1, 1000), default=10, show_default=True, help="Attempts per arm.")
@click.option("--population", type=click.IntRange(10, 10_000), default=100, show_default=True)
@click.option("--generations", type=click.IntRange(1), default=100, show_default=True, help="Each attempt's budget.")
@common.out_option
def compare(out: Path | None, **study: int) -> None:
    """A matched study against neat-python, as a table and a plot."""
    from slimeneat.training.runs import unused_folder
    from slimeneat.training.supervised import comparison

    def observe(attempt: comparison.Attempt) -> None:
        outcome = "solved" if attempt.solved else "not solved"
        click.echo(f"seed {attempt.seed} | {attempt.arm} | {outcome} in {attempt.seconds:.2f} s", err=True)

    folder = out or unused_folder()
    with common.compile_notice():
        click.echo(comparison.compare(folder, comparison.attempts(**study), observe), nl=False)
    click.echo(f"Saved in {folder}", err=True)


@click.command("self-rate")
@click.option("--seeds", type=click.IntRange(2, 1000), default=20, show_default=True, help="Runs per arm.")
@click.option("--generations", type=click.IntRange(3, 1000), default=10, show_default=True, help="Of layer lists.")
@click.option("--volleyball-generations", type=click.IntRange(2, 10_000), default=40, show_default=True)
@click.option("--full-size", is_flag=True, help="Play volleyball at the classic preset's own size, which is slower.")
@common.out_option
def self_rate(out: Path | None, **plan: Any) -> None:
    """A study of networks that rate networks, as tables and a plot."""
    from slimeneat.compute.device import CPU
    from slimeneat.training.runs import unused_folder
    from slimeneat.training.self_rating.study import Plan, study

    folder = out or unused_folder()
    with common.compile_notice():
        click.echo(study(folder, Plan(**plan), CPU, partial(click.echo, err=True)), nl=False)
    click.echo(f"Saved in {folder}", err=True)
