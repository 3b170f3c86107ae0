"""Showing a replay in a window."""

import pygame

from slimeneat.game.drawing import FRAME_WIDTH, NIGHT, draw
from slimeneat.game.window import Window
from slimeneat.replays.replay import Replay

_LAST_FRAME_HOLD = 45


def show(replay: Replay) -> None:
    """Play to the end, or until the window is closed."""
    window = Window("slimeneat", (FRAME_WIDTH, FRAME_WIDTH // 2))
    pygame.font.init()
    name_font, score_font = pygame.Font(size=28), pygame.Font(size=56)
    left = name_font.render(replay.left_name[-32:], True, NIGHT.left)
    right = name_font.render(replay.right_name[-32:], True, NIGHT.right)
    try:
        for scene in [*replay.scenes, *[replay.scenes[-1]] * _LAST_FRAME_HOLD]:
            window.paint(draw(scene))
            score = score_font.render(f"{scene[7]:.0f} : {scene[6]:.0f}", True, "white")
            window.surface.blit(score, score.get_rect(midtop=(FRAME_WIDTH // 2, 14)))
            window.surface.blit(left, (14, 44))
            window.surface.blit(right, right.get_rect(topright=(FRAME_WIDTH - 14, 44)))
            if not window.flip():
                return
    finally:
        window.close()
