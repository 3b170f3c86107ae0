"""Guided mutation on volleyball: a rater, fitted to the run's last generations, picks among each child's drafts."""

import time
from collections import deque
from typing import NamedTuple

import numpy as np

from slimeneat.agents.agent import NetworkAgent
from slimeneat.agents.evaluation import evaluate
from slimeneat.compute.device import Backend
from slimeneat.game.players import Players
from slimeneat.networks.genomes import Genomes
from slimeneat.training.evolution.generation import Guide
from slimeneat.training.evolution.selection import ranks
from slimeneat.training.statistics import rank_correlation
from slimeneat.training.supervised.ridge import solve
from slimeneat.training.volleyball.config import build_config
from slimeneat.training.volleyball.state import VolleyballState

DRAFTS, _MEMORY, _PENALTY, _TEST_GAMES = 4, 6, 0.02, 256
_SMALL = ("population.size=64", "fitness.games=32", "fitness.steps=500")


class Rater:
    """A network without hidden nodes, from a genome's weights by innovation number to its rank in its generation."""

    def __init__(self) -> None:
        self._lessons: deque[tuple[Genomes, np.ndarray]] = deque(maxlen=_MEMORY)

    def learn(self, genomes: Genomes, fitness: np.ndarray) -> None:
        self._lessons.append((genomes, ranks(fitness)))
        self._innovations = np.unique(genomes.genes["innovation"])
        tables = [self._table(genomes) for genomes, _ in self._lessons]
        centred = np.concatenate([table - table.mean(axis=0) for table in tables])  # ranks compare only contemporaries
        self._weights = solve(centred.T, np.concatenate([rank for _, rank in self._lessons])[None], _PENALTY)[0][0]

    def rate(self, genomes: Genomes) -> np.ndarray:
        return self._table(genomes) @ self._weights

    def _table(self, genomes: Genomes) -> np.ndarray:
        genes, table = genomes.genes, np.zeros((len(genomes), len(self._innovations)))
        column = np.searchsorted(self._innovations, genes["innovation"]).clip(max=table.shape[1] - 1)
        known = (self._innovations[column] == genes["innovation"]) & (genes["enabled"] != 0)
        table[genomes.owner[known], column[known]] = genes["weight"][known]
        return table


class Trained(NamedTuple):
    score: float  # the last generation's fittest against the baseline, on fresh games
    generations: int
    seconds: float
    correlation: float | None


def run_volleyball(
    children: str, seed: int, generations: int, full_size: bool, backend: Backend, seconds: float = 0.0
) -> list[Trained]:
    """`children` is guided, shuffled or plain. Gives the result after `generations`, then after `seconds` at least."""
    config = build_config("classic", assignments=() if full_size else _SMALL, seed=seed)
    state, rater = VolleyballState.initial(config), Rater()
    rng, correlations, marks, started = np.random.default_rng(seed), [], [], time.perf_counter()
    while True:
        (_, fitness, _), genomes, guide = state.play(backend), state.generation.genomes, None
        if children != "plain":
            if state.generation.number:
                correlations.append(rank_correlation(rater.rate(genomes), fitness))
            rater.learn(genomes, rng.permutation(fitness) if children == "shuffled" else fitness)
            guide = Guide(rater.rate, DRAFTS)
        outcome = state.generation.breed(fitness, state.config, guide)
        state, taken = state.succeeded_by(outcome), time.perf_counter() - started
        over = state.generation.number >= generations and taken >= seconds
        if over or state.generation.number == generations:
            marks.append((Players(outcome.leaders.take([0]), state.controls), state.generation.number, taken))
        if over:
            break
    correlation = float(np.mean(correlations)) if correlations else None
    scores = [evaluate(NetworkAgent(best), games=_TEST_GAMES, seed=seed, backend=backend).mean for best, *_ in marks]
    return [Trained(score, *mark[1:], correlation) for score, mark in zip(scores, marks, strict=True)]
