"""The commands that use what has been trained: `slimeneat eval`, `watch`, `play`, `report` and `predict`"""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from slimeneat.cli import common
from slimeneat.cli.common import Job, Options, command, read_agent

if TYPE_CHECKING:
    from slimeneat.sims.results import Evaluation

_HIGHLIGHT_GAMES = 30  # in which to look for won points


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
            result = evaluation.evaluate(agents[specs[0]], opponent, *terms, common.scoring_progress())
        setting = common.setting_of(agents[specs[0]], None if opponent is None else options.opponent)
        click.echo(json.dumps(asdict(result)) if as_json else f"{specs[0]} {setting}: {result}")

    return job


def _standings(results: Mapping[tuple[str, str], Evaluation]) -> list[list[str]]:
    """Build a table with a header, and the best mean first. A cell is the row's score, with its 95% interval."""
    names = list(dict.fromkeys(right for right, _ in results))
    means = {a: sum(results[a, b].mean for b in names if b != a) / (len(names) - 1) for a in names}
    names.sort(key=lambda name: -means[name])

    def cell(right: str, left: str) -> str:
        if right == left:
            return ""
        result = results[right, left]
        return f"{result.mean:+.2f}" + ("" if result.ci95 is None else f" ± {result.ci95:.2f}")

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
    click.option(
        "--save", type=common.PATH, metavar="FILE", help="Write a .json replay, .mp4, or .gif of a few points."
    ),
)
def watch(options: Options) -> Job:
    """Show a game in a window.

    AGENT is champion (the default), selfplay, dx, squeeze, baseline, random, a network file, module:attribute, a
    replay, or a run folder, whose earlier champions are a key press away.
    """
    from slimeneat.agents.loading import load_match
    from slimeneat.files import check_destination, read_document
    from slimeneat.replays import other_envs, replay, saving, viewer
    from slimeneat.sims.policy import Policy
    from slimeneat.sims.volleyball.rules import MAX_STEPS
    from slimeneat.sims.volleyball.sim import Volleyball
    from slimeneat.training.runs import champions_of

    spec, file = options.agent, options.save
    steps = min(options.steps or MAX_STEPS, MAX_STEPS)
    document = read_document(Path(spec), json.loads, "a network or replay") if Path(spec).is_file() else {}
    games: Iterator[replay.Replay]
    earlier: Sequence[Callable[[], replay.Replay]] = []
    if document.get("format") == replay.FORMAT:
        options.subject = f"{spec}, which is a replay"
        saved = replay.replay_from_document(document, spec)
        games = iter([replace(saved, scenes=saved.scenes[: steps + 1])])
    else:
        agent = read_agent(spec, options, options.env)
        if isinstance(agent, Policy) and not isinstance(agent.env, Volleyball):
            terms = agent, options.seed, options.steps
            return lambda: click.echo(other_envs.save(*terms, file)) if file else other_envs.watch(*terms)
        opponent_name = options.opponent or "baseline"
        opponent = read_agent(opponent_name, options)
        rules, seed = options.rules, options.seed

        def record(right: Any, name: str) -> Iterator[replay.Replay]:
            game, agents = load_match(right, opponent, rules)
            assert isinstance(game, Volleyball)
            yield from replay.record(game, agents, (name, opponent_name), seed, steps)

        def first_game(number: int, path: Path) -> replay.Replay:
            return next(record(path, f"{spec}, generation {number}"))

        earlier = [partial(first_game, *champion) for champion in champions_of(Path(spec)).items()][:-1]
        games = record(agent, spec)
    if not file:
        return partial(viewer.show, [*earlier, cache(partial(next, games))])
    check_destination(file, saving.SUFFIXES)
    if file.suffix.lower() == ".gif" and not options.steps:
        return lambda: click.echo(saving.save_highlights(islice(games, _HIGHLIGHT_GAMES), file))
    return lambda: click.echo(saving.save(next(games), file))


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
    from slimeneat.files import check_destination
    from slimeneat.replays import saving, viewer

    if file := options.save:
        check_destination(file, saving.SUFFIXES)
    if options.two_players:
        options.subject = "--two-players"
    name = "" if options.two_players else options.agent
    game = viewer.Play(read_agent(name, options) if name else None, name, options.seed, options.rules)

    def job() -> None:
        game.run()
        if file:
            click.echo(saving.save(game.replay(), file))

    return job


@command(
    "report",
    click.argument("folders", metavar="DIR...", type=common.PATH, nargs=-1, required=True),
    click.option(
        "--out", type=common.PATH, metavar="FILE.html", help="[default: DIR/report.html; for several, ./report.html]"
    ),
    click.option(
        "--env", metavar="ID", callback=common.importable, help="Confirms a run's own module:Name-v0, to score it."
    ),
)
def report(options: Options) -> Job:
    """Write a page on how a run's networks evolved, finished or not, or one that compares several runs."""
    from slimeneat.reports.page import write_report

    folders, out, env = options.folders, options.out, options.env
    return lambda: click.echo(write_report(folders, out, env))


@command(
    "export",
    click.argument("agent"),
    click.argument("file", type=common.PATH),
    common.ENV,
    *common.BARE_NETWORK_OPTIONS,
)
def export(options: Options) -> Job:
    """Write an agent or network as FILE: .py for plain Python, .onnx, or .png or .svg for its graph.

    AGENT is champion, selfplay, dx, squeeze, baseline, a network file or a run folder.
    """
    from slimeneat.agents.loading import agent_document, is_bare
    from slimeneat.export import files
    from slimeneat.networks.files import genome_from_document
    from slimeneat.training.tables.model import predictor_from_document

    spec, file = options.agent, options.file
    options.subject = spec
    document, _ = agent_document(spec)
    subject: Any
    if document and is_bare(spec) and document.get("model") is not None and "layers" not in document:
        subject = predictor_from_document(document, spec)
    elif document and is_bare(spec) and not options.typed & {"env", "observation", "threshold"}:
        subject = genome_from_document(document, spec)
    else:
        subject = read_agent(spec, options, options.env)

    def job() -> None:
        files.export(subject, file)
        click.echo(file)

    return job


@command(
    "predict",
    click.argument("model", type=common.PATH),
    click.argument("data", type=common.PATH),
    click.option("--probabilities", is_flag=True, help="Add a column for each class, with its probability."),
    *common.TABLE_OPTIONS,
)
def predict(options: Options) -> Job:
    """Print a prediction for each row of DATA, as CSV. MODEL is a model's file or its run folder."""
    from slimeneat.training.tables.model import load_model
    from slimeneat.training.tables.table import Conventions

    model = load_model(options.model)
    table = model.table(options.data, Conventions(**options.given(*Conventions.model_fields)))
    with_probabilities = options.probabilities

    def job() -> None:
        inputs = model.encoding.inputs(table)
        names = ["prediction"]
        rows = ([_as_cell(value)] for value in model.predictions(inputs).tolist())
        if with_probabilities:
            chances = ([f"{chance:.6g}" for chance in row.tolist()] for row in model.probabilities(inputs))
            rows = (first + rest for first, rest in zip(rows, chances, strict=True))
            names += [f"p({label})" for label in model.classes or ()]
        for note in (*table.notes, *inputs.notes()):
            common.say(note)
        assert table.filled is not None
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(names)
        writer.writerows(next(rows) if filled else [""] * len(names) for filled in table.filled)  # each in its place
        click.echo(text.getvalue().encode(), nl=False)  # UTF-8, which keeps every label

    return job


def _as_cell(value: str | float) -> str:
    """Format a prediction. A leading apostrophe makes a spreadsheet show a label, not run it."""
    if not isinstance(value, str):
        return f"{value:.10g}" if isinstance(value, float) else str(value)
    return f"'{value}" if re.match(r"[-+=@\t\r]", value) and not re.fullmatch(r"[-+][\d.]+", value) else value
