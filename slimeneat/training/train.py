"""`slimeneat.train`: one call that trains on the default game or on any other env."""

from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from slimeneat.backends.choice import choose_backend
from slimeneat.backends.ray import connect
from slimeneat.errors import refuse_unused
from slimeneat.files import validate
from slimeneat.networks.network import NetworkSpec
from slimeneat.sims.catalog import open_env, trusted_id
from slimeneat.sims.gym_env import GymEnv
from slimeneat.training.checkpoints import Checkpoint
from slimeneat.training.config import LIMITS, as_table, configure, layered, name_of, read_config_table
from slimeneat.training.tasks.env import EnvConfig, EnvSettings, EnvTask, env_preset
from slimeneat.training.tasks.volleyball.config import VolleyballConfig, volleyball_preset
from slimeneat.training.tasks.volleyball.task import VolleyballTask
from slimeneat.training.trainer import Folder, Result, reporting_to, run_task


def train(
    *,
    preset: str | None = None,
    env: str | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    init: NetworkSpec | None = None,
    opponent: str | PathLike[str] | None = None,
    rules: str | None = None,
    seed: int | None = None,
    seconds: float | None = None,
    generations: int | None = None,
    out: Folder = None,
    resume: Folder = None,
    callback: Callable[[Result], object] | None = None,
    device: str | None = None,
    backend: str | None = None,
    threads: int | None = None,
    ray: str | None = None,
) -> Result:
    """Evolve an agent, as `slimeneat train` does, and return the run with its champion as `network`.

    Args:
        preset: The name of one of volleyball's presets.
        env: A Gymnasium id to train on instead.
        config: A TOML file of settings, laid over the preset.
        settings: Settings laid over those. Their keys may be dotted.
        init: A network, or an agent's name or file, that every founder copies. The run returns nothing worse.
        opponent: The name or file of the agent to train against.
        rules: "v1" or "v0".
        seed: Decides the whole run, and is 0 by default.
        seconds: Stop after this much training; on resume, this much more.
        generations: Stop at this many in all. Either limit lifts the preset's own.
        out: A new run folder. Without it, nothing is written.
        resume: A run folder to continue. Only the limits and the hardware may change.
        callback: Takes the run so far after each generation, and stops it by returning True.
        device: "cpu", "cuda", or "auto" for a GPU if one works.
        backend: "numba" or "torch". By default it is the faster on that device.
        threads: The most CPU threads to use. By default, every core.
        ray: A Ray cluster's address, or "local".
    """
    arguments = {name: value for name, value in locals().items() if value is not None}
    with connect(ray, threads):
        return run_task(partial(game_task, arguments), out, resume, reporting_to(callback)).result()


def game_task(arguments: Mapping[str, Any], checkpoint: Checkpoint | None) -> VolleyballTask | EnvTask:
    """Build the task that the given ones of `train`'s arguments ask for."""
    hardware: dict[str, Any] = {name: arguments.get(name) for name in ("device", "backend", "threads", "ray")}
    given = dict(arguments.get("settings", {}))
    given |= {name: arguments[name] for name in arguments.keys() & {"rules", "seed", *LIMITS}}
    given |= {name: name_of(arguments[name]) for name in arguments.keys() & {"init", "opponent"}}
    file = Path(arguments["config"]) if "config" in arguments else None
    if checkpoint:
        refuse_unused(arguments.keys() & {"preset", "config"}, "a resumed run, which keeps its settings")

    env_id = arguments.get("env")
    table = checkpoint.config if checkpoint else read_config_table(file) if file else {}
    section = table.get("env")
    if not env_id and isinstance(section, dict) and "id" in section:
        env_id = trusted_id(str(section["id"]), checkpoint.path if checkpoint else file)
    if not env_id:
        backend = choose_backend(**hardware)
        defaults = volleyball_preset(arguments.get("preset", "default"), backend.device)
        return VolleyballTask(
            configure(VolleyballConfig, defaults, given, checkpoint, file), backend, checkpoint, arguments.get("init")
        )
    refuse_unused(arguments.keys() & {"preset", "opponent", "rules"}, env_id)
    given["env.id"] = env_id
    # The env's keywords are needed to open it, and the env to know the rest of the defaults.
    table = layered(table, as_table(given))
    env = open_env(env_id, validate(EnvSettings, {"steps": 1} | table["env"], "config: env").kwargs)
    config = configure(EnvConfig, env_preset(env, table), given, checkpoint, file)
    backend = choose_backend(**hardware, runs_python=isinstance(env, GymEnv))
    return EnvTask(config, backend, env, checkpoint, arguments.get("init"))
