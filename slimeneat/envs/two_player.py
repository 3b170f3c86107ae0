"""Both sides of one game as a PettingZoo env. Each player sees itself on the right, so one policy plays either."""

import copy
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from slimeneat.envs.arena import Arena
from slimeneat.envs.interface import RENDERING, decode, observation_space
from slimeneat.errors import InputError, require
from slimeneat.game.blocks import RIGHT_SIDE
from slimeneat.game.rules import DEFAULT_RULES, MAX_STEPS, Rules

require("pettingzoo", "rl")

from pettingzoo import AECEnv, ParallelEnv  # noqa: E402
from pettingzoo.utils import parallel_to_aec  # noqa: E402

PLAYERS = ("right", "left")  # in the order of the courts' sides


class SlimeVolleyParallelEnv(ParallelEnv[str, np.ndarray, Any]):
    metadata = RENDERING

    def __init__(
        self,
        observation: str = "state",
        actions: str = "buttons",
        render_mode: str | None = None,
        max_cycles: int = MAX_STEPS,
        rules: Rules = DEFAULT_RULES,
    ) -> None:
        self._arena = arena = Arena(1, observation, actions, rules, render_mode)
        self.rules = rules
        self.metadata = {**RENDERING, "name": f"slime_volley_{rules}"}
        self.possible_agents = list(PLAYERS)
        self.agents: list[str] = []
        self.observation_spaces = {player: copy.deepcopy(arena.observation_space) for player in PLAYERS}
        self.action_spaces = {player: copy.deepcopy(arena.action_space) for player in PLAYERS}
        self.state_space, self.render_mode, self.max_cycles = observation_space("state"), render_mode, max_cycles

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._arena.reset(self._arena.everywhere, [seed], options, np.random.default_rng())
        self.agents = list(PLAYERS)
        observations, _, _, _, infos = self._report(step=False)
        return observations, infos

    def step(self, actions: dict[str, Any]) -> Any:
        if not self.agents:
            raise ResetNeeded("no game is in play; call reset() before step()")
        for side, player in enumerate(PLAYERS):
            if player not in actions:
                raise InputError(f"no action for {player!r}")
            self._arena.courts.press(side, decode(actions[player], self._arena.discrete))
        return self._report(step=True)

    def state(self) -> np.ndarray:
        return self._arena.courts.state(RIGHT_SIDE, 0)

    def render(self) -> np.ndarray | None:
        return self._arena.render(0)

    def close(self) -> None:
        self._arena.screen.close()

    def _report(self, step: bool) -> tuple[dict[str, Any], ...]:
        observations, outcome = self._arena.observe(self._arena.courts.report(step))
        (reward,), (right,), (left,), (steps,) = outcome.tolist()
        terminated, truncated = not (right and left), steps >= self.max_cycles
        if terminated or truncated:
            self.agents = []
        if self.render_mode == "human":
            self.render()
        return (
            {"right": observations[0, 0], "left": observations[1, 0]},
            {"right": float(reward), "left": float(-reward)},
            dict.fromkeys(PLAYERS, terminated),
            dict.fromkeys(PLAYERS, truncated),
            {"right": {"lives": right, "opponent_lives": left}, "left": {"lives": left, "opponent_lives": right}},
        )


parallel_env = SlimeVolleyParallelEnv


def env(**settings: Any) -> AECEnv[str, np.ndarray, Any]:
    """The same game in PettingZoo's turn-by-turn form."""
    return parallel_to_aec(parallel_env(**settings))
