"""Slime volleyball for Gymnasium, and a NEAT trainer for it. Importing the package registers the envs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from slimeneat.agents.loading import load_agent
    from slimeneat.errors import InputError
    from slimeneat.networks.network import load_network
    from slimeneat.training.evolution.population import Population

__all__ = ["InputError", "Population", "load_agent", "load_network"]

# Resolved on first use, because they bring in numba.
_HOMES = {
    "InputError": "errors",
    "Population": "training.evolution.population",
    "load_agent": "agents.loading",
    "load_network": "networks.network",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'slimeneat' has no attribute {name!r}")
    return getattr(import_module(f"slimeneat.{_HOMES[name]}"), name)


for _name, _settings in {"SlimeVolley": {}, "SlimeVolleyDx": {"observation": "dx"}}.items():
    gymnasium.register(
        f"slimeneat/{_name}-v0",
        entry_point="slimeneat.envs.single:SlimeVolleyEnv",
        max_episode_steps=3000,
        kwargs=_settings,
    )
