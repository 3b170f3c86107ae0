"""From an agent's name, file or run folder to the agent."""

from os import PathLike
from pathlib import Path

import numpy as np

from slimeneat.agents.agent import Agent, NetworkAgent
from slimeneat.agents.files import player_from_document
from slimeneat.errors import InputError
from slimeneat.game.baseline import baseline
from slimeneat.game.features import STATE
from slimeneat.game.players import Controls, Players
from slimeneat.networks.activations import SIN
from slimeneat.networks.files import read_network_document
from slimeneat.networks.genomes import Genomes, edge_genes, node_genes

SHIPPED = ("champion", "selfplay", "dx", "squeeze")
AgentSpec = str | PathLike[str] | Agent


def _random_buttons() -> Players:
    """Three chaotic sine nodes, stirred by the state: fair coins that run in any kernel and repeat with the seed."""
    sources, units = np.arange(15), np.arange(12, 15)
    weights = 50 * np.sqrt(np.arange(45.0) + 50).reshape(3, 15)
    edges = edge_genes(sources, units[:, None], weights, delayed=sources >= 12)
    return Players(Genomes.single(12, 3, node_genes(units, depth=1, activation=SIN), edges), Controls(STATE))


_BUILT_IN = {"baseline": baseline, "random": _random_buttons}


def agent_file(spec: str | PathLike[str]) -> Path | None:
    """None for a built-in agent. The user's own file or folder comes before a shipped agent of that name."""
    if isinstance(spec, str) and spec in _BUILT_IN:
        return None
    if Path(spec).exists():
        return Path(spec)
    if spec in SHIPPED:
        return Path(__file__).with_name("shipped") / f"{spec}.json"
    names = ", ".join((*SHIPPED, *_BUILT_IN))
    raise InputError(f"no agent {str(spec)!r}: expected {names}, a network file or a run folder")


def load_player(spec: str | PathLike[str], observation: str | None = None, threshold: float | None = None) -> Players:
    if path := agent_file(spec):
        return player_from_document(read_network_document(path), path, observation, threshold)
    return _BUILT_IN[str(spec)]()


def load_agent(spec: AgentSpec, observation: str | None = None, threshold: float | None = None) -> Agent:
    """Load an agent by name, from a network file or from a run folder. An agent object is returned as it is.

    `observation` and `threshold` are for a file that does not say what its network reads and what presses a button.
    """
    if isinstance(spec, str | PathLike):
        return NetworkAgent(load_player(spec, observation, threshold))
    if not isinstance(spec, Agent):
        raise InputError(f"a {type(spec).__name__} is not an agent: it needs reset() and act(state)")
    return spec
