"""Slime volleyball for Gymnasium, and a NEAT trainer for it. Importing the package registers the envs."""

from importlib import import_module
from itertools import product
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from slimeneat.agents.evaluation import evaluate
    from slimeneat.agents.loading import load_agent
    from slimeneat.agents.perceptron import save_mlp
    from slimeneat.envs.sb3 import sb3_vec_env
    from slimeneat.envs.two_player import env, parallel_env
    from slimeneat.errors import InputError
    from slimeneat.networks.network import load_network
    from slimeneat.training.custom.functions import evolve
    from slimeneat.training.custom.population import Population
    from slimeneat.training.supervised.fitting import fit
    from slimeneat.training.supervised.predictor import load_model

__all__ = [
    "InputError",
    "Population",
    "env",
    "evaluate",
    "evolve",
    "fit",
    "load_agent",
    "load_model",
    "load_network",
    "parallel_env",
    "save_mlp",
    "sb3_vec_env",
]

# Resolved on first use, because they bring in numba or an extra.
_HOMES = {
    "InputError": "errors",
    "Population": "training.custom.population",
    "env": "envs.two_player",
    "evaluate": "agents.evaluation",
    "evolve": "training.custom.functions",
    "fit": "training.supervised.fitting",
    "load_model": "training.supervised.predictor",
    "load_agent": "agents.loading",
    "load_network": "networks.network",
    "parallel_env": "envs.two_player",
    "save_mlp": "agents.perceptron",
    "sb3_vec_env": "envs.sb3",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'slimeneat' has no attribute {name!r}")
    return getattr(import_module(f"slimeneat.{_HOMES[name]}"), name)


_ENVS: dict[str, dict[str, Any]] = {
    "SlimeVolley": {},
    "SlimeVolleyDx": {"observation": "dx"},
    "SlimeVolleyPixel": {"observation": "pixels"},
    "SlimeVolleyNoFrameskip": {"observation": "pixels", "actions": "discrete"},
}
for (_name, _settings), _rules in product(_ENVS.items(), ("v0", "v1")):
    gymnasium.register(
        f"slimeneat/{_name}-{_rules}",
        entry_point="slimeneat.envs.single:SlimeVolleyEnv",
        vector_entry_point="slimeneat.envs.vector:make_vector_env",
        max_episode_steps=3000,
        order_enforce=False,  # the env checks these two things itself, and each wrapper costs time per step
        disable_env_checker=True,
        kwargs={**_settings, "rules": _rules},
    )
