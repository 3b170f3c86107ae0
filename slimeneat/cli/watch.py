"""`slimeneat watch`, `play` and `report`"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from slimeneat.cli import common

if TYPE_CHECKING:
    from slimeneat.replays.replay import Replay


@click.command()
@click.argument("agent", default="baseline")
@common.opponent_option
@common.seed_option
@click.option("--steps", type=click.IntRange(1, 3000), default=3000, metavar="N", help="Stop the game after this many.")
@click.option("--save", "file", type=common.PATH, metavar="FILE", help="Write a .json replay, .gif or .mp4; no window.")
def watch(agent: str, opponent: str, seed: int, steps: int, file: Path | None) -> None:
    """Show a game in a window.

    AGENT is baseline, random, a network file, module:attribute, a replay, or a run folder, whose earlier champions
    are a key press away.
    """
    from slimeneat.replays import saving, viewer

    if file:
        saving.check_destination(file)
    with common.compile_notice():
        games = _games(agent, opponent, seed, steps)
        if file:
            saving.save(games[-1](), file)
        else:
            viewer.show(games)


def _games(spec: str, opponent: str, seed: int, steps: int) -> list[Callable[[], Replay]]:
    from slimeneat.files import read_document
    from slimeneat.replays import replay
    from slimeneat.training.run_log import champions_of

    def game(agent: str, name: str) -> Replay:
        return replay.record(common.resolve_agent(agent), common.resolve_agent(opponent), (name, opponent), seed, steps)

    path = Path(spec)
    if (
        path.is_file()
        and (document := read_document(path, json.loads, "a network or replay")).get("format") == replay.FORMAT
    ):
        saved = replay.replay_from_document(document, path)
        return [partial(replay.Replay, saved.right_name, saved.left_name, saved.scenes[: steps + 1])]
    earlier = [partial(game, str(file), f"{spec}, generation {number}") for number, file in champions_of(path).items()]
    return [*earlier[:-1], partial(game, spec, spec)]


@click.command()
@click.argument("agent", default="baseline")
@click.option("--two-players", is_flag=True, help="A second person plays on the left, with A, W and D.")
@common.seed_option
@click.option(
    "--save", "file", type=common.PATH, metavar="FILE", help="Keep the last game as a .json replay, .gif or .mp4."
)
def play(agent: str, two_players: bool, seed: int, file: Path | None) -> None:
    """Play against an agent with the arrow keys."""
    from slimeneat.replays import human, saving

    if file:
        saving.check_destination(file)
    with common.compile_notice():
        last = human.play(None if two_players else common.resolve_agent(agent), agent, seed)
        if file:
            saving.save(last, file)


@click.command()
@click.argument("folder", metavar="DIR", type=common.PATH)
def report(folder: Path) -> None:
    """Write DIR/report.html: how a run's networks evolved, finished or not."""
    from slimeneat.training.reports.page import write_report

    with common.compile_notice():
        click.echo(write_report(folder))
