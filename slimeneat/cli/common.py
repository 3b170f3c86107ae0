"""Options and notices that several commands share."""

from __future__ import annotations

import functools
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from slimeneat.errors import InputError

if TYPE_CHECKING:
    from slimeneat.agents.agent import Agent

INTERRUPTED = 130  # the shell's exit status for Ctrl-C
PATH = click.Path(path_type=Path)
SEED = click.IntRange(0, 2**63 - 1)
opponent_option = click.option(
    "--opponent", default="baseline", metavar="AGENT", show_default=True, help="Who plays on the left."
)
seed_option = click.option("--seed", type=SEED, default=0, metavar="N", help="Decides the serves.  [default: 0]")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
out_option = click.option("--out", type=PATH, metavar="DIR", help="A new run folder.  [default: runs/1, runs/2, ...]")


def run_options(seconds: float) -> Callable[[Callable[..., None]], Callable[..., None]]:
    seed = click.option("--seed", type=SEED, default=0, metavar="N", help="Decides the whole run.  [default: 0]")
    limit = click.option("--seconds", type=float, default=seconds, show_default=True, help="Search this long at most.")
    return lambda command: seed(limit(out_option(command)))


def hardware_options(default_device: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add --device, --backend and --threads, and hand the command the `backend` that they choose."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default=default_device, show_default=True)
        @click.option("--backend", type=click.Choice(["numba", "torch"]), help="[default: the faster on that device]")
        @click.option(
            "--threads", type=click.IntRange(1, 1024), metavar="N", help="CPU threads.  [default: every core]"
        )
        @functools.wraps(command)
        def with_backend(device: str, backend: str | None, threads: int | None, **options: Any) -> None:
            from slimeneat.compute.device import choose_backend

            command(
                backend=choose_backend(device, backend, threads, functools.partial(click.echo, err=True)), **options
            )

        return with_backend

    return decorate


def resolve_agent(spec: str) -> Agent:
    """An AGENT as typed on the command line, where `module:attribute` also names a Python object or its class."""
    from slimeneat.agents.loading import load_agent

    if not re.fullmatch(r"[\w.]+:[\w.]+", spec) or Path(spec).exists():
        return load_agent(spec)
    sys.path.insert(0, str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(spec)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot load {spec}: {error}") from None
    return load_agent(found() if isinstance(found, type) else found)


@contextmanager
def compile_notice() -> Iterator[None]:
    """Explain the wait, if any kernel is missing from the cache."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, _: Any) -> None:
            if not self.given:
                self.given = True
                click.echo("Compiling kernels for this machine; later commands reuse them.", err=True)

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield
