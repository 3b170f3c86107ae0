"""Which environment an id, a file or a set of agents stands for."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from numbers import Real
from typing import Any

import gymnasium
from pydantic import Field, JsonValue

from slimeneat.errors import InputError, refuse_unused
from slimeneat.files import Model, validate
from slimeneat.networks.files import genome_from_document
from slimeneat.networks.genomes import Genomes
from slimeneat.sims import ENTRY_POINT
from slimeneat.sims.base import Environment, Sim
from slimeneat.sims.gym_env import GymEnv
from slimeneat.sims.policy import Policy
from slimeneat.sims.volleyball import agents as volleyball_agents
from slimeneat.sims.volleyball.sim import Volleyball

MAX_STEPS = 1_000_000
BUILT_IN_AGENTS = volleyball_agents.BUILT_IN
SHIPPED_AGENTS = volleyball_agents.SHIPPED


class _EnvSection(Model):
    id: str
    steps: int = Field(ge=1, le=MAX_STEPS)
    kwargs: dict[str, JsonValue] = Field(default={})


def make_sim(name: str, parameters: Mapping[str, Any]) -> Sim:
    """Build the Sim whose class is "module:Class"."""
    sim_class = pkgutil.resolve_name(name)
    refuse_unused(parameters.keys() - {field.name for field in fields(sim_class)}, sim_class.__name__)
    for field in fields(sim_class):
        if field.type is float and not isinstance(value := parameters.get(field.name, 0.0), Real):
            raise InputError(f"{field.name} should be a number, not {value!r:.40}")
    return sim_class(**parameters)


def open_env(env_id: str, kwargs: Mapping[str, Any] | None = None) -> Environment:
    """Return a registered one-player Sim itself, which plays at kernel speed, and any other id as a `GymEnv`."""
    env = GymEnv(env_id, kwargs) if env_id not in gymnasium.registry else None  # which may import its module
    spec = env.spec if env else gymnasium.spec(env_id)
    sim_class = pkgutil.resolve_name(spec.kwargs["sim"]) if spec.entry_point == ENTRY_POINT else None
    if not sim_class or len(sim_class.players) > 1:
        return env or GymEnv(env_id, kwargs)
    registered = {field.name: spec.kwargs[field.name] for field in fields(sim_class) if field.name in spec.kwargs}
    sim = make_sim(spec.kwargs["sim"], registered | dict(kwargs or {}))
    vars(sim).update(id=env_id, spec=spec, kwargs=dict(kwargs or {}))  # it is frozen, but these are no parameters
    return sim


def trusted_id(env_id: str, origin: object) -> str:
    """Return an id from a file. Gymnasium imports the module in `module:Env-v0`, and a file must not choose code."""
    if ":" in env_id:
        raise InputError(f"{origin} is for the env {env_id!r:.80}, which imports a module; confirm that with --env")
    return env_id


def env_policy(genomes: Genomes, env: Environment, origin: object) -> Policy:
    """Make networks the plain policy of an env, if their inputs and outputs fit it."""
    policy = Policy.plain(genomes, env)
    if (genomes.inputs, genomes.outputs) != (len(policy.features), len(policy.readouts)):
        has = f"{genomes.inputs} inputs and {genomes.outputs} outputs"
        raise InputError(f"{origin} has {has}, but {env.id} needs {len(policy.features)} and {len(policy.readouts)}")
    return policy


def is_bare(document: dict[str, Any]) -> bool:
    """Whether a network's document leaves open what it plays and what it reads."""
    return document.get("player") is None and not _env_section(document)


def policy_from_document(document: dict[str, Any], origin: object, env_id: str | None = None, **assumed: Any) -> Policy:
    """Read a network's document as a policy for `env_id`, or else for the env that it names, or else for volleyball."""
    section = _env_section(document) and validate(_EnvSection, document["env"], f"{origin}: env")
    if not (env_id or section):
        return volleyball_agents.policy_from_document(document, origin, **assumed)
    env_id = env_id or trusted_id(section.id, origin)
    is_own_env = section and section.id == env_id
    env = open_env(env_id, section.kwargs if is_own_env else None)
    policy = env_policy(genome_from_document(document, origin), env, origin)
    return replace(policy, max_steps=section.steps) if is_own_env else policy


def shared_env(policies: Sequence[Policy], rules: str | None) -> Environment:
    """Return what some policies play together. With none, as when all the agents are Python objects, it is volleyball.

    Unless `rules` says, volleyball is played under the rules that the policies were trained under, if they agree.
    """
    if not all(isinstance(policy.env, Volleyball) for policy in policies):
        refuse_unused(["rules"] if rules is not None else [], policies[0].env.id)
        return policies[0].env
    stated = {policy.env.rules for policy in policies if isinstance(policy.env, Volleyball) and policy.env.is_stated}
    if rules is None:
        return Volleyball(stated.pop()) if len(stated) == 1 else Volleyball()
    return Volleyball(rules)  # type: ignore[arg-type]


def _env_section(document: dict[str, Any]) -> Any:
    return None if "layers" in document else document.get("env")  # a layered file's other keys are its author's notes
