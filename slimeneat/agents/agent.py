"""What an agent is, and the kind that is a network."""

from collections.abc import Iterable
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from slimeneat.errors import InputError
from slimeneat.game.features import STATE
from slimeneat.game.pilots import SoloPilot
from slimeneat.game.players import Players
from slimeneat.game.rules import DEFAULT_RULES, Rules


@runtime_checkable
class Agent(Protocol):
    def reset(self) -> None:
        """Forget the last game."""

    def act(self, state: np.ndarray) -> ArrayLike:
        """From the 12 `state` numbers to forward, backward and jump. A value above 0 is a press."""


class NetworkAgent:
    """A network with its features and controls. Envs and `eval` run it inside their kernels."""

    def __init__(self, player: Players) -> None:
        self.player = player
        self._pilot: SoloPilot | None = None

    def reset(self) -> None:
        if self._pilot:
            self._pilot.forget()

    def act(self, state: ArrayLike) -> np.ndarray:
        state = np.asarray(state, np.float32)
        if state.shape != (len(STATE),):
            raise InputError(f"an agent acts on the {len(STATE)} numbers of `state`, but got shape {state.shape}")
        self._pilot = self._pilot or SoloPilot(self.player)
        return self._pilot.act(state)


def rules_for(agents: Iterable[Agent]) -> Rules:
    """The rules when none are asked for: those that the agents were trained under, or v1 if they differ or none say."""
    stated = {agent.player.rules for agent in agents if isinstance(agent, NetworkAgent) and agent.player.rules}
    return stated.pop() if len(stated) == 1 else DEFAULT_RULES
