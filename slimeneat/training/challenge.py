"""Choosing a champion where fitness is noisy."""

from collections.abc import Callable

import numpy as np

from slimeneat.networks.genomes import Genomes
from slimeneat.training.state import Champion, Verdict

CHALLENGERS, REMATCH_FACTOR = 3, 4

Trial = Callable[[Genomes, np.ndarray], tuple[np.ndarray, int]]  # each one's score in each numbered game, and the steps


def challenge(
    champion: Champion,
    to_beat: float | None,
    contenders: Genomes,
    number: int,
    games: int,
    trial: Trial,
    at_once: bool = False,
) -> Verdict:
    """The fittest genome of generation `number` is mostly lucky, so it must reach the mark twice on fresh games.

    `at_once` has every contender play the rematch's games too, for a task in which a trial costs more than its games.
    """
    numbers = np.arange((1 + REMATCH_FACTOR) * games) + number * (1 + REMATCH_FACTOR) * games
    contenders = contenders.take(np.arange(min(len(contenders), CHALLENGERS)))
    mark = -np.inf if to_beat is None else to_beat
    scores, steps = trial(contenders, numbers if at_once else numbers[:games])
    means = scores[:, :games].mean(axis=1)
    if means.max() >= mark:
        challenger = contenders.take([means.argmax()])
        rematch, more_steps = (scores[means.argmax(), games:], 0) if at_once else trial(challenger, numbers[games:])
        steps += more_steps
        if rematch.mean() >= mark:
            champion = Champion(challenger, number + 1, float(rematch.mean()))
    return Verdict(champion, float(means[0]), steps)
