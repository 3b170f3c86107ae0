"""A pygame window that shows frames at a steady pace."""

import os
import sys

import numpy as np
import pygame

from slimeneat.errors import InputError

_LONGEST_FRAME = 0.1  # seconds; a stall must not skip part of a game


class Window:
    def __init__(self, title: str, size: tuple[int, int], resizable: bool = False) -> None:
        try:
            if not _has_display():
                raise pygame.error("there is no display")
            self._window = pygame.Window(title, size, resizable=resizable)
        except pygame.error as error:
            raise InputError(f"cannot open a window: {error}") from None
        self._clock = pygame.Clock()
        self.closed = False
        self.frame_seconds = 0.0

    @property
    def surface(self) -> pygame.Surface:
        return self._window.get_surface()

    def paint(self, frame: np.ndarray) -> None:
        self.surface.blit(pygame.image.frombuffer(frame.data, (frame.shape[1], frame.shape[0]), "RGB"))

    def flip(self, rate: float) -> list[pygame.Event]:
        """Show what was painted, wait for the next frame, and return the user's events. Esc sets `closed` too."""
        self._window.flip()
        self.frame_seconds = min(self._clock.tick(rate) / 1000, _LONGEST_FRAME)
        events = pygame.event.get()
        for event in events:
            escape = event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
            self.closed |= escape or event.type in (pygame.QUIT, pygame.WINDOWCLOSE)
        return events

    def close(self) -> None:
        self._window.destroy()


def _has_display() -> bool:
    """Look for a screen. With none, SDL quietly draws into memory, which only someone who asked for that wants."""
    asked = os.environ.get("SDL_VIDEODRIVER")
    if sys.platform == "linux" and not (asked or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return False  # before SDL probes Wayland, which prints errors of its own
    pygame.display.init()
    return bool(asked) or pygame.display.get_driver() not in ("offscreen", "dummy")
