"""A shot is a ball that the right player sends across the net. Rollouts can log each one, and whether it won.

A back end fills a log of shape (players, games, capacity, COLUMNS), with a row per shot.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slimeneat.compute.jit import rule
from slimeneat.compute.ops import Batch
from slimeneat.game.rules import Game, in_play

# A row holds the ball and the opponent, as in `state`, at the moment of crossing. Its last column is the outcome.
OUTCOME, COLUMNS = 8, 9
UNDECIDED = -1.0  # the outcome until it becomes 1 for a point won or 0 for a ball that came back
_STEPS_PER_SHOT = 40  # a rally has a shot in about 120 steps; a game with more than fit keeps its first ones


class ShotEvents(NamedTuple):
    """What one step did, as masks over games."""

    taken: Batch
    decided: Batch  # the latest shot won or came back
    won: Batch
    in_flight: Batch  # the latest shot is still on the far side


@rule
def shot_events(before: Game, after: Game, in_flight: Batch) -> ShotEvents:
    """`after` includes any new serve. Under v0, a ball can cross and win in the same step."""
    won = after.tally.won > before.tally.won
    on_far_side = after.ball.x < 0.0
    taken = in_play(before.tally) & (before.ball.x > 0.0) & (on_far_side | won)
    in_flight = in_flight | taken
    return ShotEvents(taken, in_flight & ~on_far_side, won, in_flight & on_far_side)


def log_capacity(steps: int) -> int:
    """The most shots that are logged of a game of this length."""
    return steps // _STEPS_PER_SHOT + 1


class Shots(NamedTuple):
    """Logged shots, in order of player, game and time."""

    counts: np.ndarray  # (players,)
    rows: np.ndarray  # (shots, COLUMNS)

    @staticmethod
    def from_log(log: np.ndarray, counts: np.ndarray) -> "Shots":
        """`counts` has shape (players, games), and says how many shots each game had."""
        filled = np.arange(log.shape[2]) < counts[..., None]
        return Shots(filled.sum(axis=(1, 2)), log.reshape(-1, COLUMNS).compress(filled.ravel(), axis=0))

    @staticmethod
    def joined(parts: Sequence["Shots"]) -> "Shots":
        """The shots of several groups of players, one after another."""
        return Shots(*(np.concatenate(field) for field in zip(*parts, strict=True)))
