"""The settings of a run on the user's own task."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import Field

from slimeneat.agents.env_agents import MAX_STEPS, open_env
from slimeneat.files import Model
from slimeneat.networks.genomes import MAX_GENES
from slimeneat.training.config import RunConfig, assemble, layered, merged, nested, read_preset


class CustomConfig(RunConfig):
    goal: float | None = Field(default=None, description="stop once the champion's score reaches this")


class FunctionConfig(CustomConfig):
    inputs: int = Field(ge=1, le=MAX_GENES)
    outputs: int = Field(ge=1, le=MAX_GENES)


class EnvSettings(Model):
    id: str = Field(description="the Gymnasium id, which `--env` sets")
    episodes: int = Field(default=1, ge=1, le=1024, description="episodes per candidate and generation")
    steps: int = Field(ge=1, le=MAX_STEPS, description="steps at which an episode is cut")
    trials: int = Field(
        default=5, ge=1, le=2**16, description="fresh episodes per challenger; a rematch has four times as many"
    )


class EnvConfig(CustomConfig):
    env: EnvSettings


def function_config(
    settings: Mapping[str, Any] | None, size: int | None, base: dict[str, Any] | None, **overrides: Any
) -> FunctionConfig:
    """Over `base`, or else the defaults. The keys of `settings` may be dotted."""
    given: dict[str, Any] = {}
    for key, value in {**(settings or {}), **({} if size is None else {"population.size": size})}.items():
        given = merged(given, nested(key, value))
    return assemble(FunctionConfig, layered(base or _general(generations=1000), given), **overrides)


def env_config(env: str, file: Path | None = None, assignments: Iterable[str] = (), **overrides: Any) -> EnvConfig:
    """The env's own threshold and time limit are the defaults."""
    facts = open_env(env)
    # A tanh output would saturate, and tie actions that the network ranks apart.
    table = _general(seconds=60, goal=facts.goal, env={"steps": facts.steps}, network={"output_activation": "identity"})
    return assemble(EnvConfig, table, file, assignments, env={"id": env}, **overrides)


def _general(**more: Any) -> dict[str, Any]:
    return layered(read_preset(files(__package__) / "general.toml"), more)
