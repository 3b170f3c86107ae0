"""Any agent playing one side of some courts."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from slimeneat.agents.agent import Agent, NetworkAgent, rules_for
from slimeneat.errors import InputError
from slimeneat.game.blocks import LEFT_SIDE, RIGHT_SIDE
from slimeneat.game.courts import Courts
from slimeneat.game.pilots import Pilot
from slimeneat.game.rules import MAX_STEPS, Rules

_DOUBLE = np.dtype(np.float64)


def as_buttons(action: Any, shape: tuple[int, ...] = (3,)) -> np.ndarray:
    try:
        buttons = np.asarray(action, _DOUBLE)
    except (TypeError, ValueError):
        raise InputError(f"an action should be numbers of shape {shape}, not {action!r:.60}") from None
    if buttons.shape != shape:
        raise InputError(f"an action should have shape {shape} (forward, backward, jump), not {buttons.shape}")
    return buttons


class ObjectPilot:
    """A `Pilot` for a Python object. Several courts get a copy each, since it may remember its game."""

    def __init__(self, agent: Agent, side: int, count: int) -> None:
        self._side, self._shared = side, count == 1
        self._original = agent if self._shared else _copy_of(agent)  # now, so that later learning does not leak in
        self._agents: dict[int, Agent] = {}

    def forget(self, which: np.ndarray) -> None:
        for court in np.flatnonzero(which).tolist():
            if court not in self._agents:
                self._agents[court] = self._original if self._shared else copy.deepcopy(self._original)
            self._agents[court].reset()

    def press(self, courts: Courts) -> None:
        for court, agent in self._agents.items():
            courts.press(self._side, as_buttons(agent.act(courts.state(self._side, court))), court)


def _copy_of(agent: Agent) -> Agent:
    try:
        return copy.deepcopy(agent)
    except (TypeError, RuntimeError, copy.Error) as error:
        raise InputError(f"each game needs its own copy of the {type(agent).__name__}, which failed: {error}") from None


def seat(agent: Agent, side: int, count: int) -> Pilot | ObjectPilot:
    return Pilot(agent.player, side, count) if isinstance(agent, NetworkAgent) else ObjectPilot(agent, side, count)


class Match:
    """Two agents of any kind on one court."""

    def __init__(self, right: Agent, left: Agent, seed: int, rules: Rules | None) -> None:
        self.rules = rules_for((right, left)) if rules is None else rules
        self.courts = Courts(1, self.rules)
        self.courts.seed[0] = seed
        self.pilots = seat(right, RIGHT_SIDE, 1), seat(_copy_of(left) if left is right else left, LEFT_SIDE, 1)

    def next_game(self) -> Iterator[None]:
        """Play the seed's next game, pausing at its start and after each step."""
        court = np.ones(1, np.bool_)
        self.courts.restart(court)
        for pilot in self.pilots:
            pilot.forget(court)
        yield
        for _ in range(MAX_STEPS):
            for pilot in self.pilots:
                pilot.press(self.courts)
            _, outcome = self.courts.report(step=True)
            yield
            if not (outcome[1, 0] and outcome[2, 0]):
                return
