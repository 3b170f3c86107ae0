"""Whole games, on whichever back end is asked for."""

import numpy as np

from slimeneat.compute.device import Backend
from slimeneat.game import numba_rollout
from slimeneat.game.players import Players, Results


def play(players: Players, opponent: Players, serves: np.ndarray, steps: int, backend: Backend) -> Results:
    """Each player plays every game of `serves` against the one opponent, for at most `steps` steps."""
    if backend.name == "torch":
        from slimeneat.game import torch_rollout

        return torch_rollout.play(players, opponent, serves, steps, backend)
    return numba_rollout.play(players, opponent, serves, steps, backend.threads)
