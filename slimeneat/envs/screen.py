"""Rendering for the envs."""

from typing import TYPE_CHECKING, Any

import numpy as np

from slimeneat.envs.interface import RENDERING
from slimeneat.errors import check_choice
from slimeneat.game.drawing import draw

if TYPE_CHECKING:
    from slimeneat.game.window import Window


class Screen:
    """Opens its window on first use. A copy of a screen has no window yet."""

    def __init__(self, mode: str | None) -> None:
        check_choice("render_mode", mode, (None, *RENDERING["render_modes"]))
        self._mode, self._dismissed = mode, False
        self._window: Window | None = None

    def render(self, scene: np.ndarray) -> np.ndarray | None:
        if self._mode == "rgb_array":
            return draw(scene)
        if self._mode == "human" and not self._dismissed:
            from slimeneat.game.window import Window

            frame = draw(scene)
            self._window = self._window or Window("slimeneat", (frame.shape[1], frame.shape[0]))
            self._window.paint(frame)
            self._window.flip()
            if self._window.closed:  # the program that owns the env goes on without a picture
                self._dismissed = True
                self.close()
        return None

    def close(self) -> None:
        if self._window:
            self._window.close()
            self._window = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Screen, (self._mode,)
