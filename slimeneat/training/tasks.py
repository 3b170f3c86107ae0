"""The two tasks that `slimeneat train` runs: volleyball, and any other env."""

from pathlib import Path
from typing import Any

from slimeneat.agents.agent import NetworkAgent
from slimeneat.agents.env_agents import EnvAgent, named_in_file, open_env
from slimeneat.agents.evaluation import evaluate, evaluate_on_env
from slimeneat.compute.device import Backend
from slimeneat.errors import InputError
from slimeneat.training.config import read_config_table
from slimeneat.training.custom.config import EnvConfig, env_config
from slimeneat.training.custom.environments import EnvState
from slimeneat.training.state import Saved, State
from slimeneat.training.volleyball.config import Config, build_config
from slimeneat.training.volleyball.state import VolleyballState


def configure(env: str | None, device: str, file: Path | None = None, **settings: Any) -> Config | EnvConfig:
    """The env is the one given, or else the one that the config file names."""
    section = read_config_table(file).get("env") if file and not env else None
    if isinstance(section, dict) and "id" in section:
        env = named_in_file(str(section["id"]), file)
    if not env:
        return build_config(file=file, device=device, **settings)
    for name in ("preset", "opponent", "init", "rules"):
        if name in settings:
            raise InputError(f"--{name} is for volleyball, and does not apply to {env}")
    return env_config(env, file, **settings)


def initial(config: Config | EnvConfig) -> State[Any]:
    return EnvState.initial(config) if isinstance(config, EnvConfig) else VolleyballState.initial(config)


def restore(saved: Saved, env: str | None = None) -> State[Any]:
    if saved.record.kind == EnvState.KIND:
        return EnvState.restore(saved, env)
    if saved.record.kind != VolleyballState.KIND:
        raise InputError(
            f"{saved.path.parent} needs its fitness function; continue it with evolve(fitness, resume=...)"
        )
    if env:
        raise InputError(f"{saved.path.parent} is a volleyball run, not one on {env}")
    return VolleyballState.restore(saved)


def final_score(state: State[Any], backend: Backend) -> str:
    """The champion's, on games that neither trained nor chose it."""
    config = state.config
    if isinstance(state, VolleyballState):
        agents = NetworkAgent(state.player), NetworkAgent(state.opponent)
        result = evaluate(*agents, seed=config.seed, backend=backend, rules=config.rules)
        return f"against {config.opponent}: {result}"
    agent = EnvAgent(state.champion.genome, open_env(config.env.id), config.env.steps)
    return f"on {config.env.id}: {evaluate_on_env(agent, seed=config.seed, backend=backend)}"
