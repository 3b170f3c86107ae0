"""`slimeneat eval`"""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from slimeneat.cli import common

if TYPE_CHECKING:
    from slimeneat.compute.device import Backend


@click.command("eval")
@click.argument("agent")
@common.opponent_option
@click.option("--games", type=int, default=1000, show_default=True, help="How many games to play.")
@common.seed_option
@common.json_option
@common.hardware_options("cpu")
def evaluate(agent: str, opponent: str, games: int, seed: int, as_json: bool, backend: Backend) -> None:
    """Score an agent on games that no training run plays.

    AGENT is baseline, random, a network file, a run folder or module:attribute.
    """
    from slimeneat.agents import evaluation

    with common.compile_notice():
        result = evaluation.evaluate(common.resolve_agent(agent), common.resolve_agent(opponent), games, seed, backend)
    click.echo(json.dumps(asdict(result)) if as_json else f"{agent} against {opponent}: {result}")
