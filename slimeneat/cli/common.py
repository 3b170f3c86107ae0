"""Options and notices that several commands share."""

from __future__ import annotations

import functools
import pkgutil
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from slimeneat.errors import InputError

if TYPE_CHECKING:
    from slimeneat.agents.agent import Agent
    from slimeneat.agents.env_agents import EnvAgent

INTERRUPTED = 130  # the shell's exit status for Ctrl-C
PATH = click.Path(path_type=Path)
SEED = click.IntRange(0, 2**63 - 1)


def look_in_current_folder() -> None:
    """For a module that the user has named, as `python -m` would."""
    sys.path.insert(0, str(Path.cwd()))


def _importable(_context: click.Context, _option: click.Parameter, env: str | None) -> str | None:
    if env and ":" in env:
        look_in_current_folder()
    return env


opponent_option = click.option("--opponent", metavar="AGENT", help="Who plays on the left.  [default: baseline]")
seed_option = click.option("--seed", type=SEED, default=0, metavar="N", help="Decides the serves.  [default: 0]")
env_option = click.option("--env", metavar="ID", callback=_importable, help="A Gymnasium env in place of volleyball.")
rules_option = click.option(
    "--rules",
    type=click.Choice(["v1", "v0"]),
    help="v1 has a solid net; v0 is the original game.  [default: v1; for agents trained under v0, v0]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
out_option = click.option("--out", type=PATH, metavar="DIR", help="A new run folder.  [default: runs/1, runs/2, ...]")


def run_options(seconds: float) -> Callable[[Callable[..., None]], Callable[..., None]]:
    seed = click.option("--seed", type=SEED, default=0, metavar="N", help="Decides the whole run.  [default: 0]")
    limit = click.option("--seconds", type=float, default=seconds, show_default=True, help="Search this long at most.")
    return lambda command: seed(limit(out_option(command)))


def hardware_options(with_ray: bool = False) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add --device, --backend, --threads and perhaps --ray, and hand the command the `backend` that they choose."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.option(
            "--device", type=click.Choice(["auto", "cpu", "cuda"]), help="auto takes a GPU that works.  [default: cpu]"
        )
        @click.option("--backend", type=click.Choice(["numba", "torch"]), help="[default: the faster on that device]")
        @click.option(
            "--threads", type=click.IntRange(1, 1024), metavar="N", help="CPU threads.  [default: every core]"
        )
        @functools.wraps(command)
        def with_backend(
            device: str | None, backend: str | None, threads: int | None, ray: str | None = None, **options: Any
        ) -> None:
            from slimeneat.compute.cluster import connect
            from slimeneat.compute.device import choose_backend

            if ray or options.get("env"):
                if device == "cuda" or backend == "torch":
                    raise InputError(f"{'--ray' if ray else '--env'} runs only on the numba back end, on the CPU")
                device = "cpu"
            chosen = choose_backend(device or "cpu", backend, threads, functools.partial(click.echo, err=True))
            with connect(ray, threads) as cluster:
                command(backend=replace(chosen, cluster=cluster), **options)

        ray = click.option("--ray", metavar="ADDRESS", help="Play on this Ray cluster; `local` starts one.")
        return ray(with_backend) if with_ray else with_backend

    return decorate


def import_options(command: Callable[..., None]) -> Callable[..., None]:
    """For files that hold a bare network, such as neat-python's exports."""
    observation = click.option(
        "--observation",
        type=click.Choice(["state", "relative", "aiming", "dx"]),
        help="What a bare network reads.  [default: state]",
    )
    threshold = click.option(
        "--threshold", type=float, help="Where its outputs press their buttons.  [default: 0; for sigmoids, 0.5]"
    )
    return observation(threshold(command))


def env_agent(spec: str, env: str | None, **volleyball_options: object) -> EnvAgent | None:
    """The agent, if `--env` or its own file makes it one for another env than volleyball."""
    from slimeneat.agents.env_agents import load_env_agent
    from slimeneat.agents.loading import agent_file

    agent = load_env_agent(Path(spec), env) if env or (Path(spec).exists() and agent_file(spec)) else None
    for name, value in volleyball_options.items():
        if agent and value:
            raise InputError(f"{agent.env.id} has no --{name}")
    return agent


def resolve_agent(spec: str, **assumed: Any) -> Agent:
    """An AGENT as typed on the command line, where `module:attribute` also names a Python object or its class."""
    from slimeneat.agents.loading import load_agent

    if not re.fullmatch(r"[\w.]+:[\w.]+", spec) or Path(spec).exists():
        return load_agent(spec, **assumed)
    look_in_current_folder()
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
