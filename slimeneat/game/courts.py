"""Games that are stepped from outside, by the same routines as whole-game rollouts."""

from collections.abc import Sequence

import numpy as np

from slimeneat.compute.lanes import WIDTH, block_count, from_blocks, zeroed_rows
from slimeneat.errors import InputError
from slimeneat.game import court_kernels
from slimeneat.game.blocks import BALL, BLOCK_ROWS, LEFT, PRESSES, RIGHT, TALLY, VIEW
from slimeneat.game.features import FEATURES, STATE, feature_columns
from slimeneat.game.rules import Rules, has_solid_net

# Observations by (side, court, feature), and rows of the right player's reward, both sides' lives and the step count.
Report = tuple[np.ndarray, np.ndarray]
Brain = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # each block's memory, then a lineup of one

NO_SERVES = np.zeros((0, 2), np.float32)
_POSITION_ROWS = np.array([RIGHT, RIGHT + 1, LEFT, LEFT + 1, BALL, BALL + 1, TALLY, TALLY + 1])
_FLOAT, _INTEGER = np.dtype(np.float32), np.dtype(np.int64)
_NAN = "an action holds NaN"


class Courts:
    """`count` games. Game number `number[i]` of seed `seed[i]` is the next to start on court `i`."""

    def __init__(self, count: int, rules: Rules, features: Sequence[str] = STATE) -> None:
        self.count = count
        self._solid_net = has_solid_net(rules)
        self.seed, self.number = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self.blocks = zeroed_rows(block_count(count), BLOCK_ROWS)
        self._columns, self._scratch = feature_columns(features), zeroed_rows(max(BLOCK_ROWS, len(FEATURES)))
        self._shapes = (2, count, len(features)), (4, count)

    def restart(self, which: np.ndarray, first_serves: np.ndarray = NO_SERVES) -> None:
        """Start the next game on the courts that the mask `which` marks."""
        court_kernels.restart(self.blocks, which, self.seed, self.number, first_serves, self._scratch)

    def press(self, side: int, buttons: np.ndarray, first_court: int = 0) -> None:
        """Set one side's buttons for the next step, from a float64 array with three values per court."""
        if not court_kernels.press(self.blocks, side, first_court, buttons.ravel()):
            raise InputError(_NAN)

    def presses(self, side: int) -> np.ndarray:
        return from_blocks(self.blocks[:, PRESSES + 3 * side : PRESSES + 3 * side + 3], self.count)

    def report(self, step: bool) -> Report:
        """Optionally play a step, and describe every court in new arrays."""
        observations, outcome = np.empty(self._shapes[0], _FLOAT), np.empty(self._shapes[1], _INTEGER)
        court_kernels.report(self.blocks, step, self._solid_net, self._columns, self._scratch, observations, outcome)
        return observations, outcome

    def step_against(self, buttons: np.ndarray, left: Brain) -> Report:
        """Both sides' presses and a step in one call and one pass over memory: the envs' usual path."""
        observations, outcome = np.empty(self._shapes[0], _FLOAT), np.empty(self._shapes[1], _INTEGER)
        if not court_kernels.step_against(
            self.blocks, self._solid_net, buttons.ravel(), self._columns, self._scratch, observations, outcome, *left
        ):
            raise InputError(_NAN)
        return observations, outcome

    def amend(self, report: Report, which: np.ndarray) -> None:
        """Bring a report up to date for the courts that have restarted since."""
        court_kernels.amend(self.blocks, which, self._columns, self._scratch, *report)

    def state(self, side: int, court: int) -> np.ndarray:
        """The 12 `state` numbers as one side sees them."""
        court_kernels.look(self.blocks[court // WIDTH], side, self._scratch)
        return self._scratch[: len(STATE), court % WIDTH].copy()

    def tally(self, court: int) -> np.ndarray:
        return self.blocks[court // WIDTH, TALLY:VIEW, court % WIDTH].astype(np.int64)

    def scene(self, court: int) -> np.ndarray:
        """What `drawing.draw` needs."""
        return self.blocks[court // WIDTH, :, court % WIDTH][_POSITION_ROWS]
