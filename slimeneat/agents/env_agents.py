"""A network as the policy of any Gymnasium env: what it reads, and how its outputs become actions."""

from __future__ import annotations

import functools
import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec, load_env_creator
from pydantic import Field

from slimeneat.errors import InputError
from slimeneat.files import Model, validate
from slimeneat.networks.files import genome_from_document, read_network_document
from slimeneat.networks.genomes import Genomes

MAX_STEPS = 1_000_000
_DEFAULT_STEPS = 1000  # for an env with no time limit of its own


def make_env(env_id: str, **options: Any) -> gymnasium.Env[Any, Any]:
    try:
        return gymnasium.make(env_id, disable_env_checker=True, **options)
    except (gymnasium.error.Error, ImportError, ValueError, TypeError) as error:
        raise InputError(f"cannot make the env {env_id}: {error}") from None


@dataclass(frozen=True)
class EnvFacts:
    id: str
    inputs: int
    action_space: spaces.Discrete[Any] | spaces.Box | spaces.MultiBinary
    steps: int
    goal: float | None
    is_vectorised: bool  # whether it has a vector env of its own, which takes a time limit

    @property
    def outputs(self) -> int:
        return spaces.flatdim(self.action_space)

    def actions(self, outputs: np.ndarray) -> np.ndarray:
        """From (rows, outputs) to an action per row."""
        space = self.action_space
        if isinstance(space, spaces.Discrete):
            return outputs.argmax(axis=1) + space.start
        outputs = outputs.reshape(len(outputs), *space.shape)
        if isinstance(space, spaces.MultiBinary):
            return (outputs > 0).astype(space.dtype)
        bounded = space.bounded_below & space.bounded_above  # there, ±1 spans the range
        low, high = np.where(bounded, space.low / 2, -0.5), np.where(bounded, space.high / 2, 0.5)
        scaled = (low + high + (high - low) * outputs.astype(np.float64)).clip(space.low, space.high)
        return (scaled if space.dtype.kind == "f" else scaled.round()).astype(space.dtype)

    def check(self, genome: Genomes, origin: object) -> None:
        if (genome.inputs, genome.outputs) != (self.inputs, self.outputs):
            has = f"{genome.inputs} inputs and {genome.outputs} outputs"
            raise InputError(f"{origin} has {has}, but {self.id} needs {self.inputs} and {self.outputs}")


@functools.cache
def open_env(env_id: str) -> EnvFacts:
    with make_env(env_id) as env:
        observations, actions, spec = env.observation_space, env.action_space, env.spec
    if not isinstance(observations, spaces.Box | spaces.MultiBinary) or len(observations.shape) != 1:
        raise InputError(f"{env_id} observes {observations!s:.60}, but a network needs a vector")
    if not isinstance(actions, spaces.Discrete | spaces.Box | spaces.MultiBinary):
        raise InputError(f"{env_id} acts in {actions!s:.60}, but a network needs Discrete, Box or MultiBinary")
    assert spec
    steps = spec.max_episode_steps or _DEFAULT_STEPS
    return EnvFacts(env_id, observations.shape[0], actions, steps, spec.reward_threshold, _is_vectorised(spec))


def _is_vectorised(spec: EnvSpec) -> bool:
    entry = spec.vector_entry_point
    creator = load_env_creator(entry) if isinstance(entry, str) else entry
    parameters = inspect.signature(creator).parameters.values() if creator else ()
    return any(each.name == "max_episode_steps" or each.kind is each.VAR_KEYWORD for each in parameters)


def named_in_file(env_id: str, origin: object) -> str:
    """Gymnasium imports the module in an id such as `module:Env-v0`, and a file must not choose what code runs."""
    if ":" in env_id:
        raise InputError(f"{origin} is for the env {env_id!r:.80}, which imports a module; confirm that with --env")
    return env_id


class _EnvSection(Model):
    id: str
    steps: int = Field(ge=1, le=MAX_STEPS)


@dataclass(frozen=True)
class EnvAgent:
    genome: Genomes
    env: EnvFacts
    steps: int


def load_env_agent(path: Path, env_id: str | None) -> EnvAgent | None:
    """The network in a file or run folder, on the env given or else on the one that it names, if any."""
    document = read_network_document(path)
    given = None if "layers" in document else document.get("env")  # a layered file's other keys are its author's notes
    section = validate(_EnvSection, given, f"{path}: env") if given else None
    if section and not env_id:
        env_id = named_in_file(section.id, path)
    if not env_id:
        return None
    genome, env = genome_from_document(document, path), open_env(env_id)
    env.check(genome, path)
    return EnvAgent(genome, env, section.steps if section and section.id == env_id else env.steps)
