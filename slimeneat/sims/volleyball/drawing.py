"""Anti-aliased pictures of the court at any size, with no display or graphics library."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from slimeneat.compute.jit import Array, kernel, subroutine
from slimeneat.sims.volleyball.rules import BALL_RADIUS, GROUND, HALF_COURT, LIVES, NET_HEIGHT, NET_RADIUS, SLIME_RADIUS

Colour = tuple[int, int, int]


class Scene(NamedTuple):
    """What a picture shows, in the order of the arrays that hold it. A slime's x is measured away from the net."""

    right_x: Any
    right_y: Any
    left_x: Any
    left_y: Any
    ball_x: Any
    ball_y: Any
    right_points: Any
    left_points: Any


class Palette(NamedTuple):
    sky: Colour = (11, 16, 19)
    ground: Colour = (116, 114, 117)
    net: Colour = (102, 56, 35)
    ball: Colour = (217, 79, 0)
    right: Colour = (255, 236, 0)
    left: Colour = (35, 93, 188)


NIGHT = Palette()
FRAME_WIDTH = 960


def draw(scene: np.ndarray, width: int = FRAME_WIDTH, palette: Palette = NIGHT) -> np.ndarray:
    """Return a new (width // 2, width, 3) RGB image."""
    canvas = np.empty((width // 2, width, 3), np.uint8)
    draw_on(canvas, scene, palette)
    return canvas


def draw_on(canvas: np.ndarray, scene: np.ndarray, palette: Palette) -> None:
    backdrop, colours = _backdrop(canvas.shape[1], palette)
    canvas[:] = backdrop
    _draw_bodies(canvas, scene, colours)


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
def _draw_bodies(canvas: Array, scene: Array, colours: Array) -> None:
    right_x, right_y, left_x, left_y, ball_x, ball_y, right_points, left_points = scene
    white, black = colours[3], colours[4]
    for side, x, y, lost in ((0, right_x, right_y, left_points), (1, left_x, left_y, right_points)):
        outward = 1 - 2 * side
        x, y = outward * np.float64(x), np.float64(y)
        _disc(canvas, x, y, SLIME_RADIUS, y, colours[side])
        eye_x, eye_y = x - outward * 0.45, y + 0.78
        gaze = 0.22 / max(math.hypot(ball_x - eye_x, ball_y - eye_y), 0.22)
        _disc(canvas, eye_x, eye_y, 0.45, 0.0, white)
        _disc(canvas, eye_x + (ball_x - eye_x) * gaze, eye_y + (ball_y - eye_y) * gaze, 0.18, 0.0, black)
        for life in range(LIVES - int(lost)):
            _disc(canvas, outward * (HALF_COURT - 1.2 - 1.4 * life), HALF_COURT - 1.2, 0.45, 0.0, colours[side])
    _disc(canvas, np.float64(ball_x), np.float64(ball_y), BALL_RADIUS, 0.0, colours[2])


@subroutine
def _disc(canvas: Array, x: float, y: float, radius: float, floor: float, colour: Array) -> None:
    """Blend in the part of a disc that lies above `floor`, by how much of each pixel it covers."""
    height, width = canvas.shape[:2]
    scale = width / (2 * HALF_COURT)
    x, y = (x + HALF_COURT) * scale, height - y * scale
    radius *= scale
    floor = height - floor * scale
    for row in range(max(int(y - radius - 0.5), 0), min(int(min(y + radius + 0.5, floor)) + 1, height)):
        above_floor = min(floor - row, 1.0)
        for column in range(max(int(x - radius - 0.5), 0), min(int(x + radius + 0.5) + 1, width)):
            distance = math.sqrt((column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2)
            cover = min(radius - distance + 0.5, 1.0) * above_floor
            if cover > 0:
                for channel in range(3):
                    behind = canvas[row, column, channel]
                    canvas[row, column, channel] = int(behind + (colour[channel] - behind) * cover + 0.5)
