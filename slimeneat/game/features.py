"""Named functions of the `state` observation. Files store the names, so a feature is never redefined."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slimeneat.compute.jit import rule
from slimeneat.compute.ops import Batch, at_least, at_most, clip, fma, sin, sqrt
from slimeneat.game.rules import BALL_RADIUS, DT, GRAVITY, HALF_COURT, RUN_SPEED, STATE_SCALE, Body, View

_FALL = -GRAVITY * STATE_SCALE
_WALL = (HALF_COURT - BALL_RADIUS) * STATE_SCALE
_STRIKE_HEIGHT = 0.35  # where a falling ball meets a standing slime
_LEAP_HEIGHT = 0.6  # and one near the top of its jump
_STRIDE = RUN_SPEED * DT * STATE_SCALE


class Derived(NamedTuple):
    """Apart from `dx`, each is centred and scaled to about ±1. docs/env.md gives the formulas."""

    dx: Batch
    near_dx: Batch
    landing_dx: Batch
    landing_x: Batch
    landing_time: Batch
    near_dy: Batch
    ball_run: Batch
    ball_rise: Batch
    own_place: Batch
    own_height: Batch
    opponent_place: Batch
    opponent_height: Batch


class Aiming(NamedTuple):
    """What a placed shot needs beyond `Derived`, scaled likewise."""

    ball_place: Batch
    ball_speed: Batch
    leap_dx: Batch
    leap_time: Batch
    closeness: Batch
    contact_x: Batch
    contact_y: Batch
    rebound_run: Batch
    rebound_rise: Batch
    opponent_gap: Batch
    stride_sin: Batch
    stride_cos: Batch


STATE = tuple(f"{body}_{part}" for body in View._fields for part in Body._fields)
FEATURES = STATE + Derived._fields + Aiming._fields
_RELATIVE = (*Derived._fields, "own_vy", "opponent_vx")
OBSERVATIONS = {
    "state": STATE,
    "dx": ("dx",),
    "relative": _RELATIVE,
    "aiming": (*_RELATIVE, "opponent_vy", *Aiming._fields),
}


@rule
def derive(view: View) -> Derived:
    own, ball, opponent = view
    time, landing = _fall_to(ball, _STRIKE_HEIGHT)
    dx = ball.x - own.x
    return Derived(
        dx,
        clip(dx * 4.0, -2.0, 2.0),
        clip((landing - own.x) * 4.0, -2.0, 2.0),
        clip(landing * 0.75, -2.0, 2.0),
        fma(time, 2.0, -1.5),
        clip(fma(ball.y - own.y, 3.0, -1.5), -2.0, 2.0),
        ball.vx * 0.8,
        ball.vy * 0.8,
        fma(own.x, 1.6, -2.0),
        fma(own.y, 6.0, -1.5),
        fma(opponent.x, 1.6, -2.0),
        fma(opponent.y, 6.0, -1.5),
    )


@rule
def aim(view: View) -> Aiming:
    own, ball, opponent = view
    _, landing = _fall_to(ball, _STRIKE_HEIGHT)
    leap_time, leap = _fall_to(ball, _LEAP_HEIGHT)
    dx, dy = ball.x - own.x, ball.y - own.y
    inverse = 1.0 / sqrt(fma(dx, dx, fma(dy, dy, 1e-6)))
    nx, ny = dx * inverse, dy * inverse
    kick = fma(ball.vx, nx, (ball.vy - own.vy) * ny) * -2.0
    strides = (landing - own.x) * (2 * math.pi / _STRIDE)
    return Aiming(
        ball.x,
        fma(sqrt(fma(ball.vx, ball.vx, ball.vy * ball.vy)), 2.0, -3.0),
        clip((leap - own.x) * 4.0, -2.0, 2.0),
        clip(fma(leap_time, 4.0, -2.0), -2.0, 2.0),
        at_most(fma(inverse, 0.8, -1.5), 3.0),
        nx * 1.5,
        fma(ny, 2.0, -1.0),
        fma(nx, kick, ball.vx) * 0.6,
        fma(ny, kick, ball.vy) * 0.6,
        clip((landing + opponent.x) * 2.0, -2.0, 2.0),
        sin(strides),
        sin(strides + math.pi / 2),
    )


@rule
def _fall_to(ball: Body, height: float) -> tuple[Batch, Batch]:
    """When and where the ball comes down through `height`, or peaks if it stays below."""
    time = at_least(ball.vy + sqrt(at_least(fma(ball.vy, ball.vy, (ball.y - height) * (2 * _FALL)), 0.0)), 0.0)
    time = time * (1 / _FALL)
    x = fma(ball.vx, time, ball.x)
    return time, fma(clip(x, -_WALL, _WALL), 2.0, -x)  # folded back at the walls


def feature_columns(names: Sequence[str]) -> np.ndarray:
    return np.array([FEATURES.index(name) for name in names], np.int32)


def check_features(names: list[str]) -> list[str]:
    for name in names:
        if name not in FEATURES:
            raise ValueError(f"unknown feature {name!r}; the features are {', '.join(FEATURES)}")
    return names
