"""One game as a Gymnasium env."""

from typing import Any

import gymnasium
import numpy as np

from slimeneat.agents.loading import AgentSpec, load_agent
from slimeneat.agents.seats import seat
from slimeneat.envs import interface
from slimeneat.envs.screen import Screen
from slimeneat.game.blocks import LEFT_SIDE, RIGHT_SIDE
from slimeneat.game.courts import Courts
from slimeneat.game.features import OBSERVATIONS

_THE_COURT = np.ones(1, np.bool_)


class SlimeVolleyEnv(gymnasium.Env[np.ndarray, Any]):
    """Slime volleyball, played from the right.

    ## Action space
    `actions="buttons"`: forward, backward and jump, each pressed when above 0. `actions="discrete"`: none, forward,
    forward + jump, jump, backward + jump, backward.

    ## Observation space
    `observation="state"`: x, y, vx and vy of the player, the ball and the opponent, divided by 10. `"dx"`: the ball's
    x minus the player's. `"relative"`: that, then features that speed learning.

    ## Rewards
    +1 for a point won and −1 for a point lost.

    ## Starting state
    `reset(seed=s)` starts game 0 of seed `s`, and each later `reset()` the next game. These are the games that
    `slimeneat eval --seed s` plays. `options={"serves": [[vx, vy], ...]}` fixes the first serves.

    ## Episode end
    Terminated when a side has lost five points. `gymnasium.make` adds truncation at 3,000 steps.
    """

    metadata = interface.RENDERING

    def __init__(
        self,
        observation: str = "state",
        actions: str = "buttons",
        opponent: AgentSpec = "baseline",
        render_mode: str | None = None,
    ) -> None:
        self.observation_space = interface.observation_space(observation)
        self.action_space = interface.action_space(actions)
        self.render_mode, self._screen = render_mode, Screen(render_mode)
        self._discrete, self._seeded = actions == "discrete", False
        self._courts = Courts(1, OBSERVATIONS[observation])
        self._opponent = seat(load_agent(opponent), LEFT_SIDE, 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        serves = interface.first_serves(options)
        super().reset(seed=seed)
        if seed is not None or not self._seeded:
            self._courts.seed[0], self._courts.number[0] = interface.game_seed(seed, self.np_random), 0
            self._seeded = True
        self._courts.restart(_THE_COURT, serves)
        self._opponent.forget(_THE_COURT)
        observation, _, _, _, info = self._report(step=False)
        return observation, info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._courts.press(RIGHT_SIDE, interface.decode(action, self._discrete))
        self._opponent.press(self._courts)
        return self._report(step=True)

    def render(self) -> Any:
        return self._screen.render(self._courts.scene(0))

    def close(self) -> None:
        self._screen.close()

    def _report(self, step: bool) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        observations, outcome = self._courts.report(step)
        (reward,), (lives,), (opponent_lives,) = outcome.tolist()
        if self.render_mode == "human":
            self.render()
        info = {"lives": lives, "opponent_lives": opponent_lives, "opponent_observation": observations[1, 0]}
        return observations[0, 0], float(reward), not (lives and opponent_lives), False, info
