"""A recorded game."""

from dataclasses import dataclass

import numpy as np

from slimeneat.agents.agent import Agent
from slimeneat.agents.seats import Match


@dataclass(frozen=True)
class Replay:
    right_name: str
    left_name: str
    scenes: np.ndarray  # one for the start and one per step, as `drawing.draw` takes them


def record(right: Agent, left: Agent, names: tuple[str, str], seed: int) -> Replay:
    """Play game 0 of `seed`."""
    match = Match(right, left, seed)
    return Replay(*names, np.array([match.courts.scene(0) for _ in match.next_game()]))
