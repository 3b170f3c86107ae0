"""Anti-aliased pictures of the court at any size, with no display or graphics library.

A scene is eight numbers: x and y of the right slime, the left slime (x away from the net) and the ball, then the
points that the right player has won and lost.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from slimeneat.compute.jit import kernel, routine
from slimeneat.game.rules import BALL_RADIUS, GROUND, HALF_COURT, LIVES, NET_HEIGHT, NET_RADIUS, SLIME_RADIUS

Colour = tuple[int, int, int]


class Palette(NamedTuple):
    sky: Colour = (11, 16, 19)
    ground: Colour = (116, 114, 117)
    net: Colour = (102, 56, 35)
    ball: Colour = (217, 79, 0)
    right: Colour = (255, 236, 0)
    left: Colour = (35, 93, 188)


NIGHT = Palette()
FRAME_WIDTH = 960
_OTHER_SIDE = np.array([2, 3, 0, 1, 4, 5, 7, 6])


def draw(scene: np.ndarray, width: int = FRAME_WIDTH, palette: Palette = NIGHT) -> np.ndarray:
    """A new (width // 2, width, 3) RGB image."""
    canvas = np.empty((width // 2, width, 3), np.uint8)
    draw_on(canvas, scene, palette)
    return canvas


def draw_on(canvas: np.ndarray, scene: np.ndarray, palette: Palette) -> None:
    canvas[:], colours = _backdrop(canvas.shape[1], palette)
    _draw_bodies(canvas, scene, colours)


def mirrored(scene: np.ndarray) -> np.ndarray:
    """The scene as the left player sees it."""
    other = scene[_OTHER_SIDE]
    other[4] = -other[4]
    return other


@functools.lru_cache(maxsize=4)
def _backdrop(width: int, palette: Palette) -> tuple[np.ndarray, np.ndarray]:
    scale = width / (2 * HALF_COURT)
    x = (np.arange(width) + 0.5) / scale - HALF_COURT
    y = (np.arange(width // 2)[::-1, None] + 0.5) / scale
    picture = np.full((width // 2, width, 3), palette.sky, np.float32)
    inside_net = NET_RADIUS - np.hypot(x, np.maximum(y - NET_HEIGHT, 0))
    for colour, inside in ((palette.net, inside_net), (palette.ground, GROUND - y)):
        picture += (colour - picture) * (inside * scale + 0.5).clip(0, 1)[..., None]
    colours = np.array([palette.right, palette.left, palette.ball, (255, 255, 255), (0, 0, 0)], np.float32)
    return picture.round().astype(np.uint8), colours


@kernel
def _draw_bodies(canvas: np.ndarray, scene: np.ndarray, colours: np.ndarray) -> None:
    ball_x, ball_y = float(scene[4]), float(scene[5])
    for side in range(2):
        outward = 1 - 2 * side
        x, y = outward * float(scene[2 * side]), float(scene[2 * side + 1])
        _disc(canvas, x, y, SLIME_RADIUS, y, colours[side])
        eye_x, eye_y = x - outward * 0.45, y + 0.78
        gaze = 0.22 / max(math.hypot(ball_x - eye_x, ball_y - eye_y), 0.22)
        _disc(canvas, eye_x, eye_y, 0.45, 0.0, colours[3])
        _disc(canvas, eye_x + (ball_x - eye_x) * gaze, eye_y + (ball_y - eye_y) * gaze, 0.18, 0.0, colours[4])
        for life in range(LIVES - int(scene[7 - side])):
            _disc(canvas, outward * (HALF_COURT - 1.2 - 1.4 * life), HALF_COURT - 1.2, 0.45, 0.0, colours[side])
    _disc(canvas, ball_x, ball_y, BALL_RADIUS, 0.0, colours[2])


@routine
def _disc(canvas: np.ndarray, x: float, y: float, radius: float, floor: float, colour: np.ndarray) -> None:
    """Blend in the part of a disc that lies above `floor`, by how much of each pixel it covers."""
    height, width = canvas.shape[0], canvas.shape[1]
    scale = width / (2 * HALF_COURT)
    x, y, radius, floor = (x + HALF_COURT) * scale, height - y * scale, radius * scale, height - floor * scale
    for row in range(max(int(y - radius - 0.5), 0), min(int(min(y + radius + 0.5, floor)) + 1, height)):
        above_floor = min(floor - row, 1.0)
        for column in range(max(int(x - radius - 0.5), 0), min(int(x + radius + 0.5) + 1, width)):
            distance = math.sqrt((column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2)
            cover = min(radius - distance + 0.5, 1.0) * above_floor
            if cover > 0:
                for channel in range(3):
                    behind = canvas[row, column, channel]
                    canvas[row, column, channel] = int(behind + (colour[channel] - behind) * cover + 0.5)
