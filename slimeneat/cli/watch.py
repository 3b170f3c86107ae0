"""`slimeneat watch`, `play` and `report`"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from slimeneat.cli import common
from slimeneat.errors import InputError

if TYPE_CHECKING:
    from slimeneat.game.rules import Rules
    from slimeneat.replays.replay import Replay


@click.command()
@click.argument("agent", default="champion")
@common.opponent_option
@common.rules_option
@common.env_option
@common.seed_option
@common.import_options
@click.option("--steps", type=click.IntRange(1), metavar="N", help="Stop the game after this many.")
@click.option("--save", "file", type=common.PATH, metavar="FILE", help="Write a .json replay, .gif or .mp4; no window.")
def watch(
    agent: str,
    opponent: str | None,
    rules: Rules | None,
    env: str | None,
    seed: int,
    steps: int | None,
    file: Path | None,
    **assumed: Any,
) -> None:
    """Show a game in a window.

    AGENT is champion (the default), selfplay, dx, squeeze, baseline, random, a network file, module:attribute, a
    replay, or a run folder, whose earlier champions are a key press away.
    """
    from slimeneat.files import read_document
    from slimeneat.game.rules import MAX_STEPS
    from slimeneat.replays import other_envs, replay, saving, viewer

    path = Path(agent)
    document = read_document(path, json.loads, "a network or replay") if path.is_file() else {}
    is_replay = document.get("format") == replay.FORMAT
    with common.compile_notice():
        if not is_replay and (policy := common.env_agent(agent, env, opponent=opponent, rules=rules)):
            other_envs.watch(policy, seed, steps, file)
            return
        if file:
            saving.check_destination(file)
        steps = min(steps or MAX_STEPS, MAX_STEPS)
        if is_replay:
            if rules:
                raise InputError(f"{path} is a replay, so its game has been played and --rules cannot change it")
            saved = replay.replay_from_document(document, path)
            games: list[Callable[[], Replay]] = [partial(replace, saved, scenes=saved.scenes[: steps + 1])]
        else:
            games = _games(agent, opponent or "baseline", seed, steps, rules, assumed)
        if file:
            saving.save(games[-1](), file)
        else:
            viewer.show(games)


def _games(
    spec: str, opponent: str, seed: int, steps: int, rules: Rules | None, assumed: dict[str, Any]
) -> list[Callable[[], Replay]]:
    from slimeneat.replays import replay
    from slimeneat.training.run_log import champions_of

    def game(agent: str, name: str) -> Replay:
        right, left = (common.resolve_agent(side, **assumed) for side in (agent, opponent))
        return replay.record(right, left, (name, opponent), seed, steps, rules)

    earlier = [
        partial(game, str(file), f"{spec}, generation {number}") for number, file in champions_of(Path(spec)).items()
    ]
    return [*earlier[:-1], partial(game, spec, spec)]


@click.command()
@click.argument("agent", default="baseline")
@click.option("--two-players", is_flag=True, help="A second person plays on the left, with A, W and D.")
@common.rules_option
@common.seed_option
@common.import_options
@click.option(
    "--save", "file", type=common.PATH, metavar="FILE", help="Keep the last game as a .json replay, .gif or .mp4."
)
def play(agent: str, two_players: bool, rules: Rules | None, seed: int, file: Path | None, **assumed: Any) -> None:
    """Play against an agent with the arrow keys."""
    from slimeneat.replays import human, saving

    if file:
        saving.check_destination(file)
    with common.compile_notice():
        last = human.play(None if two_players else common.resolve_agent(agent, **assumed), agent, seed, rules)
        if file:
            saving.save(last, file)


@click.command()
@click.argument("folder", metavar="DIR", type=common.PATH)
def report(folder: Path) -> None:
    """Write DIR/report.html: how a run's networks evolved, finished or not."""
    from slimeneat.training.reports.page import write_report

    with common.compile_notice():
        click.echo(write_report(folder))
