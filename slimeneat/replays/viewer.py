"""Watching replays in a window."""

from collections.abc import Callable, Sequence
from contextlib import closing

import pygame

from slimeneat.game.drawing import FRAME_WIDTH
from slimeneat.game.rules import DT
from slimeneat.game.window import Window
from slimeneat.replays.painter import Painter, picture_size
from slimeneat.replays.panel import BACKGROUND, TEXT, label
from slimeneat.replays.replay import Replay

FOOTER, FRAME_RATE = 44, 60
_BAR, _SEEK_STEPS, _SPEEDS = 6, 60, (1 / 8, 16)
_KEYS = "Space pause    , . step    Left Right seek    Up Down speed    Home restart    N network    Esc quit"


class Viewer:
    """Shows the last of `games`, each of which is played only when it is chosen."""

    def __init__(self, games: Sequence[Callable[[], Replay]]) -> None:
        self._games, self._painter = games, Painter()
        self.paused, self.speed, self.with_panel = False, 1.0, True
        self._choose(len(games) - 1)

    def handle(self, event: pygame.Event, size: tuple[int, int]) -> None:
        dragging = event.type == pygame.MOUSEMOTION and event.buttons[0]
        if event.type == pygame.KEYDOWN:
            self._press(event.key)
        elif (dragging or event.type == pygame.MOUSEBUTTONDOWN) and event.pos[1] >= size[1] - FOOTER:
            self._seek(self._last * event.pos[0] / size[0])

    def tick(self, seconds: float) -> None:
        if not self.paused:
            self._seek(self.moment + self.speed * seconds / DT)

    def paint(self, surface: pygame.Surface) -> None:
        above, footer = split_off_footer(surface)
        self._painter.paint(above, self.replay, self.moment, self.with_panel)
        status = "game over" if self.moment == self._last else "paused" if self.paused else f"speed ×{self.speed:g}"
        more = f"    PgUp PgDn champion {self.chosen + 1} of {len(self._games)}" if len(self._games) > 1 else ""
        write_footer(footer, f"step {int(self.moment)} of {self._last}    {status}{more}", _KEYS)
        footer.fill(TEXT, (0, 0, footer.get_width() * self.moment / max(self._last, 1), _BAR))

    def _press(self, key: int) -> None:
        if key == pygame.K_SPACE:
            self.paused = not self.paused
        elif key in (pygame.K_COMMA, pygame.K_PERIOD):
            self.paused = True
            self._seek(int(self.moment) + (1 if key == pygame.K_PERIOD else -1))
        elif key in (pygame.K_LEFT, pygame.K_RIGHT):
            self._seek(self.moment + (_SEEK_STEPS if key == pygame.K_RIGHT else -_SEEK_STEPS))
        elif key in (pygame.K_UP, pygame.K_DOWN):
            self.speed = min(max(self.speed * (2 if key == pygame.K_UP else 0.5), _SPEEDS[0]), _SPEEDS[1])
        elif key in (pygame.K_PAGEUP, pygame.K_PAGEDOWN):
            self._choose((self.chosen + (1 if key == pygame.K_PAGEDOWN else -1)) % len(self._games))
        elif key == pygame.K_HOME:
            self._seek(0)
        elif key == pygame.K_n:
            self.with_panel = not self.with_panel

    def _choose(self, index: int) -> None:
        self.chosen, self.replay, self.moment = index, self._games[index](), 0.0
        self._last = len(self.replay.scenes) - 1

    def _seek(self, moment: float) -> None:
        self.moment = min(max(moment, 0), self._last)


def split_off_footer(surface: pygame.Surface) -> tuple[pygame.Surface, pygame.Surface]:
    width, top = surface.get_width(), max(0, surface.get_height() - FOOTER)
    return surface.subsurface(0, 0, width, top), surface.subsurface(0, top, width, surface.get_height() - top)


def write_footer(footer: pygame.Surface, status: str, keys: str) -> None:
    footer.fill(BACKGROUND)
    footer.fill((52, 60, 68), (0, 0, footer.get_width(), _BAR))
    size = min(20, footer.get_width() // 36)
    footer.blit(label(status, size, (255, 255, 255)), (10, _BAR + 4))
    footer.blit(label(keys, size), (10, _BAR + 21))


def open_window(with_panel: bool) -> Window:
    width, height = picture_size(FRAME_WIDTH, with_panel)
    return Window("slimeneat", (width, height + FOOTER), resizable=True)


def show(games: Sequence[Callable[[], Replay]]) -> None:
    """Until the window is closed."""
    viewer = Viewer(games)
    with closing(open_window(viewer.replay.network is not None)) as window:
        pygame.key.set_repeat(300, 40)
        while not window.closed:
            viewer.paint(window.surface)
            for event in window.flip(FRAME_RATE):
                viewer.handle(event, window.surface.get_size())
            viewer.tick(window.frame_seconds)
