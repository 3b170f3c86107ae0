"""Choosing a champion where fitness is noisy."""

from collections.abc import Callable

import numpy as np

from slimeneat.networks.genomes import Genomes
from slimeneat.training.state import Champion, Verdict

CHALLENGERS, REMATCH_FACTOR = 3, 4

Trial = Callable[[Genomes, np.ndarray], tuple[np.ndarray, int]]  # mean scores on the numbered games, and the steps


def challenge(
    champion: Champion, to_beat: float | None, contenders: Genomes, number: int, games: int, trial: Trial
) -> Verdict:
    """The fittest genome of generation `number` is mostly lucky, so it must reach the mark twice on fresh games."""
    numbers = np.arange((1 + REMATCH_FACTOR) * games) + number * (1 + REMATCH_FACTOR) * games
    scores, steps = trial(contenders.take(np.arange(min(len(contenders), CHALLENGERS))), numbers[:games])
    if to_beat is None or scores.max() >= to_beat:
        challenger = contenders.take([scores.argmax()])
        (score,), rematch_steps = trial(challenger, numbers[games:])
        steps += rematch_steps
        if to_beat is None or score >= to_beat:
            champion = Champion(challenger, number + 1, float(score))
    return Verdict(champion, float(scores[0]), steps)
