"""Serves as a pure function of seed, game and serve number, so that no order of play can change them."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from slimeneat.compute.jit import kernel, rule
from slimeneat.game.rules import LIVES

SERVES = 2 * LIVES  # a 5–4 game, and the serve that follows its last point
MAX_SEED = 2**63 - 1
VX_RANGE, VY_RANGE = (-20.0, 20.0), (10.0, 25.0)
_WORD = 0xFFFFFFFF


class Stream(IntEnum):
    """Disjoint sets of games. A score on one is untouched by choices made on another."""

    PUBLIC = 0  # the envs, `eval` and `watch`
    TRAINING = 1
    SELECTION = 2
    PRACTICE = 3


@rule
def _mix(word: int) -> int:
    """Scramble 32 bits. The factors are below 2³¹, so that int64 arithmetic never overflows."""
    word = (word ^ (word >> 16)) * 0x21F0AAAD & _WORD  # constants found by Chris Wellons's hash prospector
    word = (word ^ (word >> 15)) * 0x735A2D97 & _WORD
    return word ^ (word >> 15)


@rule
def _fraction(seed: int, game: int, draw: int) -> float:
    word = _mix(_mix(_mix(draw + 1) ^ (seed & _WORD)) ^ (seed >> 32))
    return (_mix(_mix(word ^ (game & _WORD)) ^ (game >> 32)) >> 16) * 2.0**-16


@rule
def serve_velocity(seed: int, game: int, number: int, stream: int) -> tuple[float, float]:
    """Every result is exact in float32."""
    draw = 2 * (stream * SERVES + number)
    return (
        VX_RANGE[0] + (VX_RANGE[1] - VX_RANGE[0]) * _fraction(seed, game, draw),
        VY_RANGE[0] + (VY_RANGE[1] - VY_RANGE[0]) * _fraction(seed, game, draw + 1),
    )


def serve_table(seed: int, games: ArrayLike, stream: Stream = Stream.PUBLIC) -> np.ndarray:
    """The (vx, vy) of every serve of the numbered games, as a (games, SERVES, 2) array."""
    games = np.array(games, np.int64)
    table = np.empty((len(games), SERVES, 2), np.float32)
    _fill(table, int(seed), games, int(stream))
    return table


@kernel
def _fill(table: np.ndarray, seed: int, games: np.ndarray, stream: int) -> None:
    for row in range(len(games)):
        for number in range(SERVES):
            table[row, number, 0], table[row, number, 1] = serve_velocity(seed, games[row], number, stream)
