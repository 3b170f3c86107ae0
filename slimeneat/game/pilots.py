"""Networks that press buttons one step at a time, by the same routine as in whole-game rollouts."""

from collections.abc import Sequence

import numpy as np

from slimeneat.compute.jit import kernel
from slimeneat.compute.lanes import WIDTH, block_count, zeroed_rows
from slimeneat.errors import InputError
from slimeneat.game import blocks
from slimeneat.game.blocks import BLOCK_ROWS, PRESSES, VIEW, Lineup, line_up
from slimeneat.game.courts import Brain, Courts
from slimeneat.game.features import feature_columns
from slimeneat.game.players import Players
from slimeneat.game.rules import Rules

_LARGEST_STATE = 1e6
_SAMPLE_SEED = -1  # no user can ask for it, so no agent is ever scored on these games


class Pilot:
    """One network playing one side of `count` courts, with a separate memory for each."""

    def __init__(self, player: Players, side: int, count: int) -> None:
        lineup = line_up(player)
        self._side = side
        self._slots = np.r_[feature_columns(player.controls.features), blocks.FEATURE_ROWS : lineup.slots]
        self.brain: Brain = (zeroed_rows(block_count(count), lineup.slots), *lineup)

    def forget(self, which: np.ndarray) -> None:
        courts = np.flatnonzero(which)
        self.brain[0][courts // WIDTH, :, courts % WIDTH] = 0

    def activations(self, court: int) -> np.ndarray:
        """The network's inputs and nodes, by compiled slot."""
        return self.brain[0][court // WIDTH, self._slots, court % WIDTH]

    def press(self, courts: Courts) -> None:
        _decide(courts.blocks, self._side, *self.brain)


class SoloPilot:
    """One network acting on states that come from anywhere."""

    def __init__(self, player: Players) -> None:
        lineup = line_up(player)
        self._arguments = (zeroed_rows(BLOCK_ROWS), zeroed_rows(lineup.slots), *lineup)

    def forget(self) -> None:
        self._arguments[1][:] = 0

    def act(self, state: np.ndarray) -> np.ndarray:
        buttons = np.empty(3, np.int8)
        if not _act(state.ravel(), buttons, *self._arguments):
            raise InputError(f"a state holds NaN, or a number beyond ±{_LARGEST_STATE:g}")
        return buttons


def sample_features(player: Players, features: Sequence[str], games: int, steps: int, rules: Rules) -> np.ndarray:
    """What the right side sees while a player meets itself, as (steps × games, features)."""
    courts = Courts(games, rules, features)
    courts.seed[:], courts.number[:] = _SAMPLE_SEED, np.arange(games)
    courts.restart(np.ones(games, np.bool_))
    pilots = [Pilot(player, side, games) for side in (blocks.RIGHT_SIDE, blocks.LEFT_SIDE)]
    seen = []
    for _ in range(steps):
        for pilot in pilots:
            pilot.press(courts)
        observations, _outcome = courts.report(step=True)
        seen.append(observations[blocks.RIGHT_SIDE])
    return np.concatenate(seen)


@kernel
def _decide(
    games: np.ndarray, side: int, values: np.ndarray, plans: np.ndarray, nodes: np.ndarray, edges: np.ndarray
) -> None:
    for block in range(len(games)):
        blocks.decide(games[block], side, values[block], Lineup(plans, nodes, edges), 0)


@kernel
def _act(
    state: np.ndarray,
    buttons: np.ndarray,
    block: np.ndarray,
    values: np.ndarray,
    plans: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
) -> bool:
    for row in range(len(state)):
        if not abs(state[row]) <= _LARGEST_STATE:
            return False
        block[VIEW + row, 0] = state[row]
    blocks.decide(block, blocks.RIGHT_SIDE, values, Lineup(plans, nodes, edges), 0)
    for button in range(3):
        buttons[button] = block[PRESSES + button, 0] > 0
    return True
