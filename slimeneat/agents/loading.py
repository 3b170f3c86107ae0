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

CHAMPION_FILE = "champion.json"
AgentSpec = str | PathLike[str] | Agent


def _random_buttons() -> Players:
    """Three chaotic sine nodes, stirred by the state: fair coins that run in any kernel and repeat with the seed."""
    sources, units = np.arange(15), np.arange(12, 15)
    weights = 50 * np.sqrt(np.arange(45.0) + 50).reshape(3, 15)
    edges = edge_genes(sources, units[:, None], weights, delayed=sources >= 12)
    return Players(Genomes.single(12, 3, node_genes(units, depth=1, activation=SIN), edges), Controls(STATE))


_NAMED = {"baseline": baseline, "random": _random_buttons}


def load_player(spec: str | PathLike[str]) -> Players:
    if isinstance(spec, str) and spec in _NAMED:
        return _NAMED[spec]()
    path = Path(spec)
    if not path.exists():
        raise InputError(f"no agent {str(spec)!r}: expected {', '.join(_NAMED)}, a network file or a run folder")
    if path.is_dir():
        path /= CHAMPION_FILE
    return player_from_document(read_network_document(path), path)


def load_agent(spec: AgentSpec) -> Agent:
    """Load `baseline`, `random`, a network file or a run's champion. An agent object is returned as it is."""
    if isinstance(spec, str | PathLike):
        return NetworkAgent(load_player(spec))
    if not isinstance(spec, Agent):
        raise InputError(f"a {type(spec).__name__} is not an agent: it needs reset() and act(state)")
    return spec
