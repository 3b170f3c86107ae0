"""Named functions of the `state` observation. Files store the names, so a feature is never redefined."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slimeneat.compute.jit import rule
from slimeneat.compute.ops import Batch, at_least, clip, fma, sqrt
from slimeneat.game.rules import BALL_RADIUS, GRAVITY, HALF_COURT, STATE_SCALE, Body, View

_FALL = -GRAVITY * STATE_SCALE
_WALL = (HALF_COURT - BALL_RADIUS) * STATE_SCALE
_STRIKE_HEIGHT = 0.35  # where a falling ball meets a standing slime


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


STATE = tuple(f"{body}_{part}" for body in View._fields for part in Body._fields)
FEATURES = STATE + Derived._fields
OBSERVATIONS = {
    "state": STATE,
    "dx": ("dx",),
    "relative": (*Derived._fields, "own_vy", "opponent_vx"),
}


@rule
def derive(view: View) -> Derived:
    own, ball, opponent = view
    time = at_least(ball.vy + sqrt(at_least(fma(ball.vy, ball.vy, (ball.y - _STRIKE_HEIGHT) * (2 * _FALL)), 0.0)), 0.0)
    time = time * (1 / _FALL)
    landing = fma(ball.vx, time, ball.x)
    landing = fma(clip(landing, -_WALL, _WALL), 2.0, -landing)  # folded back at the walls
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


def feature_columns(names: Sequence[str]) -> np.ndarray:
    return np.array([FEATURES.index(name) for name in names], np.int32)


def check_features(names: list[str]) -> list[str]:
    for name in names:
        if name not in FEATURES:
            raise ValueError(f"unknown feature {name!r}; the features are {', '.join(FEATURES)}")
    return names
