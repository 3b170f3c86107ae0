"""`slimeneat eval`"""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from slimeneat.cli import common
from slimeneat.errors import InputError
from slimeneat.markdown import markdown_table

if TYPE_CHECKING:
    from slimeneat.compute.device import Backend
    from slimeneat.game.rules import Rules


@click.command("eval")
@click.argument("agents", metavar="AGENT...", nargs=-1, required=True)
@common.opponent_option
@common.rules_option
@common.env_option
@click.option("--games", type=int, help="How many games to play.  [default: 1000; on another env, 100]")
@common.seed_option
@common.import_options
@common.json_option
@common.hardware_options(with_ray=True)
def evaluate(
    agents: tuple[str, ...],
    opponent: str | None,
    rules: Rules | None,
    env: str | None,
    games: int | None,
    seed: int,
    as_json: bool,
    backend: Backend,
    **assumed: Any,
) -> None:
    """Score an agent on games that no training run plays. Several agents play a round robin.

    AGENT is champion, selfplay, dx, squeeze, baseline, random, a network file, a run folder or module:attribute.
    """
    from slimeneat.agents import evaluation

    terms: dict[str, Any] = {"seed": seed, "backend": backend} | ({} if games is None else {"games": games})
    with common.compile_notice():
        if len(agents) > 1:
            if opponent or env:
                raise InputError("a round robin takes no --opponent or --env: its agents play each other at volleyball")
            _round_robin({spec: common.resolve_agent(spec, **assumed) for spec in agents}, rules, terms, as_json)
            return
        if policy := common.env_agent(agents[0], env, opponent=opponent, rules=rules):
            setting, result = f"on {policy.env.id}", evaluation.evaluate_on_env(policy, **terms)
        else:
            right, left = (common.resolve_agent(spec, **assumed) for spec in (agents[0], opponent or "baseline"))
            setting, result = (
                f"against {opponent or 'baseline'}",
                evaluation.evaluate(right, left, rules=rules, **terms),
            )
    click.echo(json.dumps(asdict(result)) if as_json else f"{agents[0]} {setting}: {result}")


def _round_robin(agents: dict[str, Any], rules: Rules | None, terms: dict[str, Any], as_json: bool) -> None:
    from slimeneat.agents.tournament import round_robin, standings

    results = round_robin(agents, rules=rules, **terms)
    rows = [{"agent": right, "opponent": left, **asdict(result)} for (right, left), result in results.items()]
    click.echo(json.dumps(rows) if as_json else markdown_table(standings(results)).rstrip())
