"""Games that are stepped from outside, by the same routines as whole-game rollouts."""

from collections.abc import Sequence

import numpy as np

from slimeneat.compute.jit import kernel, routine
from slimeneat.compute.lanes import WIDTH, block_count, from_blocks, zeroed_rows
from slimeneat.errors import InputError
from slimeneat.game import blocks
from slimeneat.game.blocks import BALL, BLOCK_ROWS, LEFT, PRESSES, RIGHT, SERVE_TABLE, TALLY, VIEW
from slimeneat.game.features import FEATURES, STATE, feature_columns
from slimeneat.game.rules import LIVES
from slimeneat.game.serves import SERVES, serve_velocity

# Observations by (side, court, feature), and rows of the right player's reward, both sides' lives and the step count.
Report = tuple[np.ndarray, np.ndarray]

NO_SERVES = np.zeros((0, 2), np.float32)
_POSITION_ROWS = np.array([RIGHT, RIGHT + 1, LEFT, LEFT + 1, BALL, BALL + 1, TALLY, TALLY + 1])


class Courts:
    """`count` games. Game number `number[i]` of seed `seed[i]` is the next to start on court `i`."""

    def __init__(self, count: int, features: Sequence[str] = STATE) -> None:
        self.count = count
        self.seed, self.number = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self.blocks = zeroed_rows(block_count(count), BLOCK_ROWS)
        self._columns, self._scratch = feature_columns(features), zeroed_rows(max(BLOCK_ROWS, len(FEATURES)))
        self._shape = (2, count, len(features))

    def restart(self, which: np.ndarray, first_serves: np.ndarray = NO_SERVES) -> None:
        """Start the next game on the courts that the mask `which` marks."""
        _restart(self.blocks, which, self.seed, self.number, first_serves, self._scratch)

    def press(self, side: int, buttons: np.ndarray, first_court: int = 0) -> None:
        """Set one side's buttons for the next step, from a float64 array with three values per court."""
        if not _press(self.blocks, side, first_court, buttons.ravel()):
            raise InputError("an action holds NaN")

    def presses(self, side: int) -> np.ndarray:
        return from_blocks(self.blocks[:, PRESSES + 3 * side : PRESSES + 3 * side + 3], self.count)

    def report(self, step: bool) -> Report:
        """Optionally play a step, and describe every court in new arrays."""
        observations, outcome = np.empty(self._shape, np.float32), np.empty((4, self.count), np.int64)
        _report(self.blocks, step, self._columns, self._scratch, observations, outcome)
        return observations, outcome

    def amend(self, report: Report, which: np.ndarray) -> None:
        """Bring a report up to date for the courts that have restarted since."""
        _amend(self.blocks, which, self._columns, self._scratch, *report)

    def state(self, side: int, court: int) -> np.ndarray:
        """The 12 `state` numbers as one side sees them."""
        _look(self.blocks[court // WIDTH], side, self._scratch)
        return self._scratch[: len(STATE), court % WIDTH].copy()

    def tally(self, court: int) -> np.ndarray:
        return self.blocks[court // WIDTH, TALLY:VIEW, court % WIDTH].astype(np.int64)

    def scene(self, court: int) -> np.ndarray:
        """What `drawing.draw` needs."""
        return self.blocks[court // WIDTH, :, court % WIDTH][_POSITION_ROWS]


@kernel
def _restart(
    games: np.ndarray,
    which: np.ndarray,
    seed: np.ndarray,
    number: np.ndarray,
    first_serves: np.ndarray,
    scratch: np.ndarray,
) -> None:
    for court in range(len(which)):
        if which[court]:
            for serve in range(SERVES):
                vx, vy = serve_velocity(seed[court], number[court], serve, 0)
                if serve < len(first_serves):
                    vx, vy = first_serves[serve, 0], first_serves[serve, 1]
                scratch[SERVE_TABLE + 2 * serve, 0], scratch[SERVE_TABLE + 2 * serve + 1, 0] = vx, vy
            blocks.begin(scratch)
            for row in range(BLOCK_ROWS):
                games[court // WIDTH, row, court % WIDTH] = scratch[row, 0]
            number[court] += 1


@kernel
def _press(games: np.ndarray, side: int, first_court: int, buttons: np.ndarray) -> bool:
    valid = True
    for offset in range(len(buttons) // 3):
        court = first_court + offset
        for button in range(3):
            value = buttons[3 * offset + button]
            valid &= value == value
            games[court // WIDTH, PRESSES + 3 * side + button, court % WIDTH] = value > 0
    return valid


@kernel
def _look(block: np.ndarray, side: int, values: np.ndarray) -> None:
    blocks.look(block, side, False, values)


@kernel
def _report(
    games: np.ndarray,
    step: bool,
    columns: np.ndarray,
    scratch: np.ndarray,
    observations: np.ndarray,
    outcome: np.ndarray,
) -> None:
    for number in range(len(games)):
        block, first = games[number], number * WIDTH
        stop = min(first + WIDTH, outcome.shape[1])
        for court in range(first, stop):
            outcome[0, court] = block[TALLY + 1, court - first] - block[TALLY, court - first]
        if step:
            blocks.advance(block)
        _describe(block, first, stop, columns, scratch, observations, outcome)


@kernel
def _amend(
    games: np.ndarray,
    which: np.ndarray,
    columns: np.ndarray,
    scratch: np.ndarray,
    observations: np.ndarray,
    outcome: np.ndarray,
) -> None:
    for court in range(len(which)):
        if which[court]:
            outcome[0, court] = 0
            _describe(games[court // WIDTH], court, court + 1, columns, scratch, observations, outcome)


@routine
def _describe(
    block: np.ndarray,
    first: int,
    stop: int,
    columns: np.ndarray,
    scratch: np.ndarray,
    observations: np.ndarray,
    outcome: np.ndarray,
) -> None:
    """Report some courts of one block. The reward is added to what `outcome` holds."""
    low, high, offset = (
        np.uint64(first),
        np.uint64(stop),
        np.uint64(first - first % WIDTH),
    )  # unsigned indices are quicker
    for court in range(low, high):
        won, lost = int(block[TALLY, court - offset]), int(block[TALLY + 1, court - offset])
        outcome[0, court] += won - lost
        outcome[1, court], outcome[2, court] = LIVES - lost, LIVES - won
        outcome[3, court] = block[TALLY + 2, court - offset]
    derives = False
    for column in columns:
        derives |= column >= blocks.DERIVED
    for side in range(2):
        blocks.look(block, side, derives, scratch)
        for feature in range(len(columns)):
            row = scratch[columns[feature]]
            for court in range(low, high):
                observations[side, court, feature] = row[court - offset]
