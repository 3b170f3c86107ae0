"""Many games as one Gymnasium vector env, stepped by the SIMD kernel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from slimeneat.agents.loading import AgentSpec
from slimeneat.envs.arena import Arena
from slimeneat.envs.interface import RENDERING, decode
from slimeneat.envs.opponents import Opponents
from slimeneat.errors import InputError, require
from slimeneat.game.courts import Report
from slimeneat.game.drawing import draw
from slimeneat.game.rules import DEFAULT_RULES, MAX_STEPS, Rules

_MOST_FRAMES = 256  # of 1.4 MB each


class SlimeVolleyVectorEnv(VectorEnv[np.ndarray, Any, np.ndarray]):
    """Equal, step for step, to a `SyncVectorEnv` of single envs. A human window shows game `shown_game`."""

    def __init__(
        self,
        num_envs: int = 1,
        observation: str = "state",
        actions: str = "buttons",
        opponent: AgentSpec = "baseline",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = MAX_STEPS,
        rules: Rules = DEFAULT_RULES,
    ) -> None:
        self._arena = arena = Arena(num_envs, observation, actions, rules, render_mode)
        self.rules = rules
        self._opponents = Opponents(opponent, arena.courts)
        self.num_envs, self.render_mode, self.shown_game = num_envs, render_mode, 0
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.max_episode_steps = np.inf if max_episode_steps in (None, -1) else max_episode_steps or 0
        if self.max_episode_steps < 1:
            raise InputError("max_episode_steps should be at least 1, or −1 for no limit")
        self.metadata = {**RENDERING, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = arena.observation_space, arena.action_space
        self.observation_space = batch_space(arena.observation_space, num_envs)
        self.action_space = batch_space(arena.action_space, num_envs)
        self._ended: np.ndarray | None = None  # courts that wait for their next game

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        which = self._reset_mask((options or {}).get("reset_mask"))
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(int(seed), int(seed) + self.num_envs)
        elif seed is not None and len(seed) != self.num_envs:
            raise InputError(f"expected one seed or {self.num_envs}, but got {len(seed)}")
        self._arena.reset(which, [None] * self.num_envs if seed is None else seed, options, self.np_random)
        self._opponents.begin(which)
        self._ended = ~which if self._ended is None else self._ended & ~which
        report = self._arena.observe(self._arena.courts.report(step=False))
        self._show()
        return report[0][0], _masked_info(report, which)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        arena, waiting = self._arena, self._ended
        if waiting is None:
            raise ResetNeeded("call reset() before step()")
        restarts = np.count_nonzero(waiting)
        if restarts and self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(f"game {waiting.argmax()} is over; reset it with options={{'reset_mask': mask}}")
        buttons = decode(actions, arena.discrete, (self.num_envs,))
        report = observations, outcome = arena.observe(self._opponents.step(buttons))
        if restarts:
            self._restart(waiting, report)

        rewards, terminated = outcome[0].astype(np.float64), outcome[1] * outcome[2] == 0
        truncated = outcome[3] >= self.max_episode_steps
        ended, final = terminated | truncated, {}
        if self.autoreset_mode is not AutoresetMode.SAME_STEP:
            self._ended = ended
        elif np.count_nonzero(ended):
            final = _final_info(report, ended)
            self._restart(ended, report)
        self._show()
        return observations[0], rewards, terminated, truncated, _info(report, arena.everywhere) | final

    def set_opponent(self, opponent: AgentSpec) -> None:
        """Play this opponent in every game that starts from now on."""
        self._opponents.change(opponent)

    def render_game(self, index: int) -> np.ndarray:
        """One game as an RGB array, whatever the render mode."""
        return draw(self._arena.courts.scene(range(self.num_envs)[index]))

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return self._arena.render(range(self.num_envs)[self.shown_game])
        if self.num_envs > _MOST_FRAMES:
            raise InputError(f"render() draws at most {_MOST_FRAMES} games; use render_game(index)")
        return tuple(map(self.render_game, range(self.num_envs)))

    def close_extras(self, **_: Any) -> None:
        self._arena.screen.close()

    def _restart(self, which: np.ndarray, report: Report) -> None:
        self._arena.restart(which, report)
        self._opponents.begin(which)

    def _show(self) -> None:
        if self.render_mode == "human":
            self.render()

    def _reset_mask(self, mask: Any) -> np.ndarray:
        if mask is None:
            return self._arena.everywhere
        which = np.array(mask)
        if which.shape != (self.num_envs,) or which.dtype != np.bool_:
            raise InputError(f"reset_mask should be {self.num_envs} booleans, not {which.dtype} of shape {which.shape}")
        if self._ended is None and not which.all():
            raise ResetNeeded("the first reset() must start every game")
        return which


def _info(report: Report, which: np.ndarray) -> dict[str, Any]:
    observations, outcome = report
    return {
        "lives": outcome[1],
        "_lives": which.copy(),
        "opponent_lives": outcome[2],
        "_opponent_lives": which.copy(),
        "opponent_observation": observations[1],
        "_opponent_observation": which.copy(),
    }


def _masked_info(report: Report, which: np.ndarray) -> dict[str, Any]:
    """In new arrays, with zeros for the other games."""
    info, games = _info(report, which), np.flatnonzero(which)
    for key, values in info.items():
        info[key] = np.zeros(values.shape, values.dtype)
        info[key][games] = values[games]
    return info


def _final_info(report: Report, ended: np.ndarray) -> dict[str, Any]:
    last = np.full(len(ended), None, object)
    for game in np.flatnonzero(ended):
        last[game] = report[0][0, game].copy()
    return {
        "final_obs": last,
        "_final_obs": ended.copy(),
        "final_info": _masked_info(report, ended),
        "_final_info": ended,
    }


def make_vector_env(device: Any = None, **settings: Any) -> VectorEnv[Any, Any, Any]:
    """What `gymnasium.make_vec` calls. With a torch `device`, the env takes and returns tensors on it."""
    if device is None:
        return SlimeVolleyVectorEnv(**settings)
    require("torch", "torch")
    from slimeneat.envs.tensors import TensorVectorEnv

    return TensorVectorEnv(SlimeVolleyVectorEnv(**settings), device)
