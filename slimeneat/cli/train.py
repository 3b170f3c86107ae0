"""`slimeneat train`"""

from __future__ import annotations

import os
import shlex
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from slimeneat.cli import common
from slimeneat.errors import InputError

if TYPE_CHECKING:
    from slimeneat.cli.progress import Progress
    from slimeneat.compute.device import Backend


@click.command()
@click.option("--preset", metavar="NAME", help="default, record, selfplay, classic, dx, dx-layered or squeeze.")
@common.env_option
@click.option("--config", "file", type=common.PATH, metavar="FILE.toml", help="Settings laid over the preset.")
@click.option(
    "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="One setting, such as population.size=128."
)
@click.option("--print-config", is_flag=True, help="Print the full config, and do not train.")
@click.option("--opponent", metavar="AGENT", help="Who to train against.  [default: baseline]")
@click.option("--rules", type=click.Choice(["v1", "v0"]), help="v1 has a solid net; v0 is the original.  [default: v1]")
@click.option("--init", metavar="AGENT", help="Start from copies of this agent.")
@click.option("--seed", type=common.SEED, metavar="N", help="Decides the whole run.  [default: 0]")
@click.option(
    "--seconds", type=click.FloatRange(0, min_open=True), help="Train this long; on resume, this much longer."
)
@click.option("--generations", type=click.IntRange(1), help="The run's total, also on resume. Lifts the time limit.")
@common.out_option
@click.option("--resume", type=common.PATH, metavar="DIR", help="Continue this run exactly where it stopped.")
@common.hardware_options(with_ray=True)
def train(
    print_config: bool,
    seconds: float | None,
    generations: int | None,
    backend: Backend,
    env: str | None,
    out: Path | None,
    resume: Path | None,
    **settings: Any,
) -> None:
    """Evolve a player. Ctrl-C saves the run and stops."""
    from slimeneat.cli.progress import Progress
    from slimeneat.training import tasks, trainer
    from slimeneat.training.runs import unused_folder

    limits: dict[str, Any] = {"seconds": seconds, "generations": generations}
    given = {name: value for name, value in settings.items() if value not in (None, ())}
    if resume and (given or out or print_config):
        raise InputError("a resumed run keeps its settings and folder; only its limits and hardware may change")
    config = None if resume else tasks.configure(env, backend.device, **given, **limits)
    if config and print_config:
        click.echo(config.to_toml(), nl=False)
        return
    _mention_idle_gpu(env)
    folder = resume or out or unused_folder()
    run = shlex.join([str(folder), *(["--env", env] if env and ":" in env else [])])
    with common.compile_notice():
        with closing(Progress(backend)) as progress, _interruptible(folder, run, progress):
            if config:
                state = trainer.train(tasks.initial(config), folder, backend, progress.update)
            else:
                state = trainer.resume(folder, partial(tasks.restore, env=env), backend, progress.update, **limits)
        if not progress.has_begun:
            click.echo(state.describe_end(), err=True)
        click.echo(f"{folder} {tasks.final_score(state, backend)}")
    click.echo(f"Watch it with: slimeneat watch {run}", err=True)


def _mention_idle_gpu(env: str | None) -> None:
    """Only to someone who has not chosen the hardware, and whose run could use a GPU."""
    from slimeneat.compute.device import has_nvidia_driver

    options = click.get_current_context().params
    if not (env or options["device"] or options["backend"] or options["ray"]) and has_nvidia_driver():
        click.echo("Training on the CPU. --device cuda tries this machine's GPU, whose speed is unmeasured.", err=True)


@contextmanager
def _interruptible(folder: Path, run: str, progress: Progress) -> Iterator[None]:
    from slimeneat.training.runs import CHECKPOINT_FILE

    def say_saved() -> None:
        progress.close()
        if (folder / CHECKPOINT_FILE).exists():
            click.echo(f"Saved. Continue with: slimeneat train --resume {run}", err=True)

    def stop(*_: object) -> None:
        for number in previous:
            signal.signal(number, signal.SIG_IGN)  # an impatient second Ctrl-C must not break off the save
        if progress.has_begun:
            raise KeyboardInterrupt
        say_saved()  # nothing is unsaved yet, and the compiler's callbacks would swallow an exception
        os._exit(common.INTERRUPTED)

    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        for number in previous:
            signal.signal(number, stop)
        yield
    except KeyboardInterrupt:
        say_saved()
        raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
