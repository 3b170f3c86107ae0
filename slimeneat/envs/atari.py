"""The parts of an Atari emulator that Gymnasium's and Stable-Baselines3's Atari wrappers call."""

import numpy as np

from slimeneat.envs.interface import PIXEL_PALETTE, PIXEL_WIDTH
from slimeneat.game.courts import Courts
from slimeneat.game.drawing import draw, draw_on
from slimeneat.game.rules import LIVES

ACTION_MEANINGS = ("NOOP", "LEFT", "UPLEFT", "UP", "UPRIGHT", "RIGHT")
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Emulator:
    def __init__(self, courts: Courts) -> None:
        self._courts = courts

    def lives(self) -> int:
        return LIVES - int(self._courts.tally(0)[1])

    def getScreenRGB(self, out: np.ndarray) -> None:  # noqa: N802
        draw_on(out, self._courts.scene(0), PIXEL_PALETTE)

    def getScreenGrayscale(self, out: np.ndarray) -> None:  # noqa: N802
        out[:] = draw(self._courts.scene(0), PIXEL_WIDTH, PIXEL_PALETTE) @ _LUMA + 0.5
