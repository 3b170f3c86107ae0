"""A pygame window that shows frames at the game's own pace."""

import os
import sys

import numpy as np
import pygame

from slimeneat.errors import InputError
from slimeneat.game.rules import DT


class Window:
    def __init__(self, title: str, size: tuple[int, int]) -> None:
        try:
            if not _has_display():
                raise pygame.error("there is no display")
            self._window = pygame.Window(title, size)
        except pygame.error as error:
            raise InputError(f"cannot open a window: {error}") from None
        self.surface = self._window.get_surface()
        self._clock = pygame.Clock()

    def paint(self, frame: np.ndarray) -> None:
        self.surface.blit(pygame.image.frombuffer(frame.data, (frame.shape[1], frame.shape[0]), "RGB"))

    def flip(self) -> bool:
        """Show what was painted and wait for the next step's turn. Returns False once the user closes the window."""
        self._window.flip()
        self._clock.tick(1 / DT)
        closed = pygame.event.get((pygame.QUIT, pygame.WINDOWCLOSE))
        pygame.event.clear(pump=False)
        return not closed

    def close(self) -> None:
        self._window.destroy()


def _has_display() -> bool:
    """With no screen SDL quietly draws into memory, which only someone who asked for that driver wants."""
    asked = os.environ.get("SDL_VIDEODRIVER")
    if sys.platform == "linux" and not (asked or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return False  # before SDL probes Wayland, which prints errors of its own
    pygame.display.init()
    return bool(asked) or pygame.display.get_driver() not in ("offscreen", "dummy")
