"""An episode's random numbers as a pure function of the seed and its number, so no order of play can change them."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from slimeneat.compute.jit import Array, inlined, kernel
from slimeneat.sims.base import Sim

MAX_SEED = 2**63 - 1
_WORD = 0xFFFFFFFF


class Stream(IntEnum):
    """Disjoint sets of episodes. A score on one is untouched by choices made on another."""

    PUBLIC = 0  # the envs, `eval` and `watch`
    TRAINING = 1
    VALIDATION = 2
    POLICY_GRADIENT = 3


def random_table(sim: Sim, seed: int, episodes: ArrayLike, stream: Stream = Stream.PUBLIC) -> np.ndarray:
    """Return the random numbers of the numbered episodes, as an (episodes, ranges) array."""
    episodes = np.array(episodes, np.int64)
    table = np.empty((len(episodes), len(sim.random_ranges)), np.float32)
    _fill(table, np.array(sim.random_ranges, np.float64).reshape(-1, 2), int(seed), episodes, int(stream))
    return table


@inlined
def random_number(ranges: Array, index: int, seed: int, episode: int, stream: int) -> float:
    """Draw one of 65,536 evenly spaced numbers from `ranges[index]`."""
    word = _mix(_mix(_mix(stream * len(ranges) + index + 1) ^ (seed & _WORD)) ^ (seed >> 32))
    fraction = (_mix(_mix(word ^ (episode & _WORD)) ^ (episode >> 32)) >> 16) * 2.0**-16
    return ranges[index, 0] + (ranges[index, 1] - ranges[index, 0]) * fraction


@inlined
def _mix(word: int) -> int:
    """Scramble 32 bits. The factors are below 2³¹, so that int64 arithmetic never overflows."""
    word = (word ^ (word >> 16)) * 0x21F0AAAD & _WORD  # constants found by Chris Wellons's hash prospector
    word = (word ^ (word >> 15)) * 0x735A2D97 & _WORD
    return word ^ (word >> 15)


@kernel
def _fill(table: Array, ranges: Array, seed: int, episodes: Array, stream: int) -> None:
    for row in range(len(episodes)):
        for index in range(len(ranges)):
            table[row, index] = random_number(ranges, index, seed, episodes[row], stream)
