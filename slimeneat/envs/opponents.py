"""The left side of an env's courts, where the opponent can change between games."""

import numpy as np
from gymnasium.error import ResetNeeded

from slimeneat.agents.loading import AgentSpec, load_agent
from slimeneat.agents.seats import ObjectPilot, seat
from slimeneat.game.blocks import LEFT_SIDE, RIGHT_SIDE
from slimeneat.game.courts import Courts, Report
from slimeneat.game.pilots import Pilot


class Opponents:
    """A game is finished by the opponent who began it, so after a change two or more play side by side."""

    def __init__(self, spec: AgentSpec, courts: Courts) -> None:
        self._courts = courts
        self._playing: list[tuple[Pilot | ObjectPilot, np.ndarray]] = []  # each with the mask of its courts
        self.change(spec)

    def change(self, spec: AgentSpec) -> None:
        self._next = seat(load_agent(spec), LEFT_SIDE, self._courts.count)

    def begin(self, which: np.ndarray) -> None:
        """Seat the newest opponent on the courts that `which` marks."""
        self._next.forget(which)
        if not self._playing or self._playing[-1][0] is not self._next:
            self._playing.append((self._next, np.zeros_like(which)))
        *earlier, (newest, taken) = self._playing
        self._playing = [(pilot, rest) for pilot, courts in earlier if (rest := courts & ~which).any()]
        self._playing.append((newest, taken | which))

    def step(self, buttons: np.ndarray) -> Report:
        """Play one step against the right side's `buttons`."""
        if len(self._playing) == 1 and isinstance(pilot := self._playing[0][0], Pilot):
            return self._courts.step_against(buttons, pilot.brain)
        if not self._playing:
            raise ResetNeeded("call reset() before step()")
        courts, theirs = self._courts, np.zeros((self._courts.count, 3))
        courts.press(RIGHT_SIDE, buttons)
        for pilot, taken in self._playing:
            pilot.press(courts)
            np.copyto(theirs, courts.presses(LEFT_SIDE), where=taken[:, None])
        courts.press(LEFT_SIDE, theirs)
        return courts.report(step=True)
