"""The `slimeneat` command. Commands import the library only when they run, which keeps `--help` quick."""

import os
import sys
from typing import NoReturn

import click

from slimeneat.cli.common import INTERRUPTED
from slimeneat.cli.evaluate import evaluate
from slimeneat.cli.studies import compare, self_rate
from slimeneat.cli.supervised import fit, parity, predict
from slimeneat.cli.train import train
from slimeneat.cli.watch import play, report, watch
from slimeneat.errors import InputError, MissingExtraError


@click.group(
    commands=[train, evaluate, watch, play, report, parity, fit, predict, compare, self_rate],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="slimeneat")
def slimeneat() -> None:
    """Evolve slime-volleyball players, score them and watch them; evolve networks for tables."""


def main(arguments: list[str] | None = None) -> None:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        slimeneat.main(arguments, "slimeneat", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except (InputError, MissingExtraError) as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except click.Abort:
        sys.exit(INTERRUPTED)


def _fail(message: str, status: int) -> NoReturn:
    click.echo("error: " + " ".join(message.split()), err=True)
    sys.exit(status)
