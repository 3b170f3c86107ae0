"""One game as a Gymnasium env."""

from typing import Any

import gymnasium
import numpy as np

from slimeneat.agents.loading import AgentSpec
from slimeneat.envs.arena import Arena
from slimeneat.envs.atari import ACTION_MEANINGS, Emulator
from slimeneat.envs.interface import RENDERING, decode
from slimeneat.envs.opponents import Opponents
from slimeneat.game.courts import Report
from slimeneat.game.rules import DEFAULT_RULES, Rules


class SlimeVolleyEnv(gymnasium.Env[np.ndarray, Any]):
    """Slime volleyball, played from the right.

    ## Rules
    `rules="v1"` has a solid net. `rules="v0"` is the original game, in which a ball can be pressed through the net.
    An id's version sets this keyword.

    ## Action space
    `actions="buttons"`: forward, backward and jump, each pressed when above 0. `actions="discrete"`: none, forward,
    forward + jump, jump, backward + jump, backward.

    ## Observation space
    `observation="state"`: x, y, vx and vy of the player, the ball and the opponent, divided by 10. `"dx"`: the ball's
    x minus the player's. `"relative"`: that, then features that speed learning. `"aiming"`: more of those.
    `"pixels"`: an 84 × 168 × 3 picture.

    ## Rewards
    +1 for a point won and −1 for a point lost.

    ## Info
    `lives`, `opponent_lives` and `opponent_observation`.

    ## Starting state
    `reset(seed=s)` starts game 0 of seed `s`, and each later `reset()` the next game. These are the games that
    `slimeneat eval --seed s` plays. `options={"serves": [[vx, vy], ...]}` fixes the first serves.

    ## Episode end
    Terminated when a side has lost five points. `gymnasium.make` adds truncation at 3,000 steps.
    """

    metadata = RENDERING
    _frameskip = 1  # read by the Atari wrappers, like `ale` and `get_action_meanings`

    def __init__(
        self,
        observation: str = "state",
        actions: str = "buttons",
        opponent: AgentSpec = "baseline",
        render_mode: str | None = None,
        rules: Rules = DEFAULT_RULES,
    ) -> None:
        self._arena = arena = Arena(1, observation, actions, rules, render_mode)
        self.rules = rules
        self._opponents = Opponents(opponent, arena.courts)
        self.observation_space, self.action_space = arena.observation_space, arena.action_space
        self.render_mode, self.ale = render_mode, Emulator(arena.courts)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._arena.reset(self._arena.everywhere, [seed], options, self.np_random)
        self._opponents.begin(self._arena.everywhere)
        observation, _, _, _, info = self._results(self._arena.courts.report(step=False))
        return observation, info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        return self._results(self._opponents.step(decode(action, self._arena.discrete)))

    def set_opponent(self, opponent: AgentSpec) -> None:
        """Play this opponent from the next game on."""
        self._opponents.change(opponent)

    def get_action_meanings(self) -> list[str]:
        return list(ACTION_MEANINGS)

    def render(self) -> Any:
        return self._arena.render(0)

    def close(self) -> None:
        self._arena.screen.close()

    def _results(self, report: Report) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observations, outcome = self._arena.observe(report)
        (reward,), (lives,), (opponent_lives,), _ = outcome.tolist()
        if self.render_mode == "human":
            self.render()
        info = {"lives": lives, "opponent_lives": opponent_lives, "opponent_observation": observations[1, 0]}
        return observations[0, 0], float(reward), not (lives and opponent_lives), False, info
