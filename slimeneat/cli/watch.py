"""`slimeneat watch`"""

import click

from slimeneat.cli import common


@click.command()
@click.argument("agent", default="baseline")
@common.opponent_option
@common.seed_option
def watch(agent: str, opponent: str, seed: int) -> None:
    """Show one game in a window.

    AGENT is baseline, random, a network file, a run folder or module:attribute.
    """
    from slimeneat.replays.replay import record
    from slimeneat.replays.viewer import show

    with common.compile_notice():
        show(record(common.resolve_agent(agent), common.resolve_agent(opponent), (agent, opponent), seed))
