"""The vector env as a Stable-Baselines3 `VecEnv`."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from slimeneat.envs.vector import SimVectorEnv
from slimeneat.errors import InputError, require

require("stable_baselines3", "stable-baselines3")

from stable_baselines3.common.vec_env import VecEnv, VecMonitor  # noqa: E402


class SB3VecEnv(VecEnv):
    """All games share one env object, so attributes and methods apply to all of them at once."""

    def __init__(self, num_envs: int, **settings: Any) -> None:
        self.games = SimVectorEnv(num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **settings)
        super().__init__(num_envs, self.games.single_observation_space, self.games.single_action_space)
        self.metadata["render_fps"] = self.games.metadata["render_fps"]

    def reset(self) -> np.ndarray:
        if any(options != self._options[0] for options in self._options if options is not self._options[0]):
            raise InputError("every game takes the same reset options")
        observations, info = self.games.reset(seed=self._seeds, options=self._options[0])
        self.reset_infos = _per_game(info, self.num_envs)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.games.step(self._actions)
        final_observations, final_info = info.pop("final_obs", None), info.pop("final_info", {})
        infos = _per_game(info, self.num_envs)
        done = terminated | truncated
        for game in done.nonzero()[0].tolist() if final_observations is not None else ():
            self.reset_infos[game] = infos[game]
            (infos[game],) = _per_game({key: values[game : game + 1] for key, values in final_info.items()}, 1)
            infos[game] |= {
                "terminal_observation": final_observations[game],
                "TimeLimit.truncated": not terminated[game],
            }
        return observations, rewards.astype(np.float32), done, infos

    def get_images(self) -> list[np.ndarray]:
        return list(self.games.render())

    def close(self) -> None:
        self.games.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.games, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._check_all(indices)
        setattr(self.games, attr_name, value)

    def env_method(self, method_name: str, *method_args: Any, indices: Any = None, **method_kwargs: Any) -> list[Any]:
        self._check_all(indices)
        return [getattr(self.games, method_name)(*method_args, **method_kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _check_all(self, indices: Any) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InputError("these games share one env, so a change applies to all of them; leave out `indices`")


def _per_game(info: dict[str, Any], count: int) -> list[dict[str, Any]]:
    infos: list[dict[str, Any]] = [{"TimeLimit.truncated": False} for _ in range(count)]
    for key, values in info.items():
        if key[0] != "_":
            for each, value in zip(infos, values.tolist() if values.ndim == 1 else values, strict=False):
                each[key] = value
    return infos


def sb3_vec_env(num_envs: int = 64, **settings: Any) -> VecEnv:
    """Make a Stable-Baselines3 `VecEnv` that logs episode returns.

    Args:
        num_envs: How many episodes run side by side.
        settings: The keywords of `gymnasium.make_vec`, apart from `autoreset_mode` and `device`.
    """
    return VecMonitor(SB3VecEnv(num_envs, **settings))
