"""People playing at the keyboard."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np
import pygame

from slimeneat.agents.agent import Agent
from slimeneat.agents.seats import Match
from slimeneat.game.rules import Rules
from slimeneat.replays.painter import Painter
from slimeneat.replays.replay import Replay
from slimeneat.replays.viewer import open_window, split_off_footer, write_footer

_ARROWS, _LETTERS = (pygame.K_LEFT, pygame.K_RIGHT, pygame.K_UP), (pygame.K_d, pygame.K_a, pygame.K_w)


class _Person:
    def __init__(self, keys: tuple[int, ...], *down: set[int]) -> None:
        self._keys, self._down = keys, down

    def reset(self) -> None:
        pass

    def act(self, state: np.ndarray) -> list[bool]:
        return [any(key in keys for keys in self._down) for key in self._keys]


class Play:
    """A person on the right against `opponent`, or against a second person. Each game waits for Space."""

    def __init__(self, opponent: Agent | None, opponent_name: str, seed: int, rules: Rules | None = None) -> None:
        self._held: set[int] = set()
        self._tapped: set[int] = set()  # since the last step, so that a quick tap is not lost
        self.paused, self.over = True, False
        right = _Person(_ARROWS, self._held, self._tapped)
        left = opponent or _Person(_LETTERS, self._held, self._tapped)
        self._match = Match(right, left, seed, rules)
        self._names = ("you", opponent_name) if opponent else ("arrow keys", "A W D")
        self._keys = (
            f"Left Right move    Up jump{'' if opponent else '    A D move    W jump'}    Space pause    Esc quit"
        )
        self._painter = Painter()
        self._begin()

    def handle(self, event: pygame.Event) -> None:
        if event.type == pygame.KEYUP:
            self._held.discard(event.key)
        elif event.type == pygame.KEYDOWN:
            self._held.add(event.key)
            self._tapped.add(event.key)
            if event.key == pygame.K_SPACE:
                if self.over:
                    self._begin()
                self.paused = not self.paused

    def tick(self) -> None:
        if not (self.paused or self.over):
            self.over = next(self._steps, "over") == "over"
            if not self.over:
                self._scenes.append(self._match.courts.scene(0))
        self._tapped.clear()

    def paint(self, surface: pygame.Surface) -> None:
        above, footer = split_off_footer(surface)
        self._painter.paint(above, self.replay(), len(self._scenes) - 1)
        status = "Game over: Space starts another" if self.over else "Press Space to play" if self.paused else ""
        write_footer(footer, status, self._keys)

    def replay(self) -> Replay:
        """The latest game, as far as it went."""
        return Replay(*self._names, self._match.rules, np.array(self._scenes))

    def _begin(self) -> None:
        self._steps: Iterator[None] = self._match.next_game()
        next(self._steps)
        self._scenes, self.paused, self.over = [self._match.courts.scene(0)], True, False


def play(opponent: Agent | None, opponent_name: str, seed: int, rules: Rules | None = None) -> Replay:
    game = Play(opponent, opponent_name, seed, rules)
    with closing(open_window(with_panel=False)) as window:
        while not window.closed:
            game.paint(window.surface)
            for event in window.flip():
                game.handle(event)
            game.tick()
    return game.replay()
