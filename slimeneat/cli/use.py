"""The commands that use what has been trained: `slimeneat eval`, `watch`, `play`, `report` and `predict`"""

from __future__ import annotations

import csv
import json
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from slimeneat.cli import common
from slimeneat.cli.common import Job, Options, command, read_agent

if TYPE_CHECKING:
    from slimeneat.sims.results import Evaluation


@command(
    "eval",
    click.argument("agents", metavar="AGENT...", nargs=-1, required=True),
    common.OPPONENT,
    common.RULES,
    common.ENV,
    click.option("--games", type=int, help="How many games to play.  [default: 1000; on another env, 100]"),
    common.GAME_SEED,
    *common.BARE_NETWORK_OPTIONS,
    common.JSON,
    *common.HARDWARE_OPTIONS,
    common.RAY,
)
def evaluate(options: Options) -> Job:
    """Score an agent on games that no training run plays. Several agents play a round robin.

    AGENT is champion, selfplay, dx, squeeze, baseline, random, a network file, a run folder or module:attribute.
    """
    from slimeneat.agents import evaluation
    from slimeneat.backends.choice import choose_backend
    from slimeneat.backends.ray import connect
    from slimeneat.files import markdown_table
    from slimeneat.sims.base import Sim

    specs = options.agents
    is_round_robin = len(specs) > 1
    if is_round_robin:
        options.subject = "a round robin"
    agents = {spec: read_agent(spec, options, None if is_round_robin else options.env) for spec in specs}
    opponent = None if is_round_robin or not options.opponent else read_agent(options.opponent, options)
    envs = [getattr(agent, "env", None) for agent in (*agents.values(), opponent) if agent]
    runs_python = not all(isinstance(env, Sim) for env in envs)
    backend = choose_backend(**options.given(*common.HARDWARE, "ray"), runs_python=runs_python)
    terms = options.games, options.seed, backend, options.rules
    as_json = options.as_json

    def job() -> None:
        with connect(options.ray, options.threads):
            if is_round_robin:
                results = evaluation.round_robin(agents, *terms)
                rows = [{"agent": a, "opponent": b, **asdict(result)} for (a, b), result in results.items()]
                click.echo(json.dumps(rows) if as_json else markdown_table(_standings(results)).rstrip())
                return
            result = evaluation.evaluate(agents[specs[0]], opponent, *terms)
        setting = f"against {options.opponent or 'baseline'}" if hasattr(result, "wins") else f"on {envs[0].id}"  # type: ignore[union-attr]
        click.echo(json.dumps(asdict(result)) if as_json else f"{specs[0]} {setting}: {result}")

    return job


def _standings(results: Mapping[tuple[str, str], Evaluation]) -> list[list[str]]:
    """Build a table with a header, and the best mean first. A cell is the row's score, with its 95% interval."""
    names = list(dict.fromkeys(right for right, _ in results))
    means = {a: sum(results[a, b].mean for b in names if b != a) / (len(names) - 1) for a in names}
    names.sort(key=lambda name: -means[name])

    def cell(right: str, left: str) -> str:
        return "" if right == left else f"{results[right, left].mean:+.2f} ± {results[right, left].ci95:.2f}"

    corner = f"Right \\ left, under {asdict(results[names[0], names[1]])['rules']}"
    return [[corner, *names, "Mean"], *([a, *(cell(a, b) for b in names), f"{means[a]:+.2f}"] for a in names)]


@command(
    "watch",
    click.argument("agent", default="champion"),
    common.OPPONENT,
    common.RULES,
    common.ENV,
    common.GAME_SEED,
    *common.BARE_NETWORK_OPTIONS,
    click.option("--steps", type=click.IntRange(1), metavar="N", help="Stop the game after this many."),
    click.option("--save", type=common.PATH, metavar="FILE", help="Write a .json replay, .gif or .mp4; no window."),
)
def watch(options: Options) -> Job:
    """Show a game in a window.

    AGENT is champion (the default), selfplay, dx, squeeze, baseline, random, a network file, module:attribute, a
    replay, or a run folder, whose earlier champions are a key press away.
    """
    from slimeneat.agents.loading import load_match
    from slimeneat.files import read_document
    from slimeneat.replays import other_envs, replay, saving, viewer
    from slimeneat.sims.policy import Policy
    from slimeneat.sims.volleyball.rules import MAX_STEPS
    from slimeneat.sims.volleyball.sim import Volleyball
    from slimeneat.training.runs import champions_of

    spec, file = options.agent, options.save
    steps = min(options.steps or MAX_STEPS, MAX_STEPS)
    document = read_document(Path(spec), json.loads, "a network or replay") if Path(spec).is_file() else {}
    games: list[Callable[[], replay.Replay]]
    if document.get("format") == replay.FORMAT:
        options.subject = f"{spec}, which is a replay"
        saved = replay.replay_from_document(document, spec)
        games = [partial(replace, saved, scenes=saved.scenes[: steps + 1])]
    else:
        agent = read_agent(spec, options, options.env)
        if isinstance(agent, Policy) and not isinstance(agent.env, Volleyball):
            return partial(other_envs.watch, agent, options.seed, options.steps, file)
        opponent_name = options.opponent or "baseline"
        opponent = read_agent(opponent_name, options)
        rules, seed = options.rules, options.seed

        def record(right: Any, name: str) -> replay.Replay:
            game, agents = load_match(right, opponent, rules)
            assert isinstance(game, Volleyball)
            return replay.record(game, agents, (name, opponent_name), seed, steps)

        earlier = [partial(record, path, f"{spec}, generation {n}") for n, path in champions_of(Path(spec)).items()]
        games = [*earlier[:-1], partial(record, agent, spec)]
    if not file:
        return partial(viewer.show, games)
    saving.check_destination(file)
    return lambda: saving.save(games[-1](), file)


@command(
    "play",
    click.argument("agent", default="baseline"),
    click.option("--two-players", is_flag=True, help="A second person plays on the left, with A, W and D."),
    common.RULES,
    common.GAME_SEED,
    *common.BARE_NETWORK_OPTIONS,
    click.option("--save", type=common.PATH, metavar="FILE", help="Keep the last game, as .json, .gif or .mp4."),
)
def play(options: Options) -> Job:
    """Play against an agent with the arrow keys."""
    from slimeneat.replays import saving, viewer

    if file := options.save:
        saving.check_destination(file)
    if options.two_players:
        options.subject = "--two-players"
    name = "" if options.two_players else options.agent
    game = viewer.Play(read_agent(name, options) if name else None, name, options.seed, options.rules)

    def job() -> None:
        game.run()
        if file:
            saving.save(game.replay(), file)

    return job


@command("report", click.argument("folder", metavar="DIR", type=common.PATH))
def report(options: Options) -> Job:
    """Write DIR/report.html: how a run's networks evolved, finished or not."""
    from slimeneat.reports.page import write_report

    folder = options.folder
    return lambda: click.echo(write_report(folder))


@command("predict", click.argument("model", type=common.PATH), click.argument("data", type=common.PATH), common.DECIMAL)
def predict(options: Options) -> Job:
    """Print a prediction for each row of DATA, as CSV. MODEL is a model's file or its run folder."""
    from slimeneat.training.tables.model import load_model
    from slimeneat.training.tables.table import read_csv

    model = load_model(options.model)
    table = read_csv(options.data, options.decimal or ".")

    def job() -> None:
        predictions = iter(model.predict(table).tolist())
        assert table.filled is not None
        cells = (_as_cell(next(predictions)) if filled else "" for filled in table.filled)  # rows keep their place
        csv.writer(sys.stdout, lineterminator="\n").writerows([cell] for cell in ["prediction", *cells])

    return job


def _as_cell(value: str | float) -> str:
    """Format a prediction. A leading apostrophe makes a spreadsheet show a label, not run it."""
    if not isinstance(value, str):
        return f"{value:.10g}" if isinstance(value, float) else str(value)
    return f"'{value}" if re.match(r"[-+=@\t\r]", value) and not re.fullmatch(r"[-+][\d.]+", value) else value
