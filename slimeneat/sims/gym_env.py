"""Any Gymnasium env, as an environment for policies."""

import inspect
import weakref
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import load_env_creator

from slimeneat.errors import InputError
from slimeneat.sims.base import Environment
from slimeneat.sims.episode import decode


class GymEnv(Environment):
    """The spaces of a registered env, and a pool of its instances, since making one can cost more than an episode.

    The pool is closed by `close`, or else when this object goes. A copy starts with an empty one.
    """

    def __init__(self, env_id: str) -> None:
        self.id = env_id
        with self.make() as env:
            observations, actions = env.observation_space, env.action_space
            if "rgb_array" in env.metadata.get("render_modes", ()):
                self.render_fps = env.metadata.get("render_fps") or 30
        if not isinstance(observations, spaces.Box | spaces.MultiBinary) or len(observations.shape) != 1:
            raise InputError(f"{env_id} observes {observations!s:.60}, but a network needs a vector")
        if not isinstance(actions, spaces.Discrete | spaces.Box | spaces.MultiBinary):
            raise InputError(f"{env_id} acts in {actions!s:.60}, but a network needs Discrete, Box or MultiBinary")
        assert env.spec
        self.spec = env.spec
        self.action_space = actions
        self.state_names = tuple(map(str, range(observations.shape[0])))
        self.__setstate__({})

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._pool: list[gymnasium.Env[Any, Any]] = []
        weakref.finalize(self, _close_all, self._pool)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pool": []}

    def close(self) -> None:
        _close_all(self._pool)

    def instances(self, count: int, steps: int) -> list[gymnasium.Env[Any, Any]]:
        """Lend instances from the pool, whose episodes are cut at `steps`."""
        if self._pool and self._pool[0].spec and self._pool[0].spec.max_episode_steps != steps:
            self.close()
        while len(self._pool) < count:
            self._pool.append(self.make(max_episode_steps=steps))
        return self._pool[:count]

    def make(self, **options: Any) -> gymnasium.Env[Any, Any]:
        """Make an instance. A bad id is bad input, but an error in the env's own code keeps its traceback."""
        module, colon, _ = self.id.rpartition(":")
        if colon and not (all(map(str.isidentifier, module.split("."))) and find_spec(module.partition(".")[0])):
            raise InputError(f"cannot make the env {self.id}: there is no module {module!r}")
        try:
            return gymnasium.make(self.id, disable_env_checker=True, **options)
        except (gymnasium.error.Error, ImportError) as error:
            raise InputError(f"cannot make the env {self.id}: {error}") from error

    @cached_property
    def has_vector_env(self) -> bool:
        """Whether it has a vector env of its own, which takes a time limit."""
        entry = self.spec.vector_entry_point
        creator = load_env_creator(entry) if isinstance(entry, str) else entry
        parameters = inspect.signature(creator).parameters.values() if creator else ()
        return any(each.name == "max_episode_steps" or each.kind is each.VAR_KEYWORD for each in parameters)

    def actions(self, outputs: np.ndarray) -> np.ndarray:
        """Turn (rows, outputs) of networks into an action per row."""
        space = self.action_space
        actions = np.array(decode(space, list(outputs.T.astype(np.float64)))).T
        if isinstance(space, spaces.Box) and space.dtype.kind != "f":
            actions = actions.round()
        return actions.astype(space.dtype, order="C").reshape(len(outputs), *space.shape or ())


def _close_all(envs: list[gymnasium.Env[Any, Any]]) -> None:
    while envs:
        envs.pop().close()
