"""Scoring an agent over many games."""

import math
import time
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from slimeneat.agents.agent import Agent, NetworkAgent, rules_for
from slimeneat.agents.env_agents import EnvAgent
from slimeneat.agents.episodes import play_episodes
from slimeneat.agents.loading import AgentSpec, load_agent
from slimeneat.agents.seats import Match
from slimeneat.compute.device import CPU, Backend
from slimeneat.errors import InputError
from slimeneat.game.players import Results
from slimeneat.game.rollout import play
from slimeneat.game.rules import MAX_STEPS, Rules
from slimeneat.game.serves import MAX_SEED, Stream, serve_table

MAX_GAMES = 10_000_000
_GAMES_AT_ONCE = 2**18  # bounds the memory of the serves


@dataclass(frozen=True)
class Evaluation:
    mean: float
    std: float  # between games
    ci95: float  # half the width of the mean's 95% interval
    games: int
    steps: int
    seconds: float
    # The rest are volleyball's, and None on another env.
    clean_400: float | None = None  # the share of games with no point lost in the first 400 steps
    rules: Rules | None = None
    wins: int | None = None  # games with a score above 0
    draws: int | None = None
    losses: int | None = None

    @staticmethod
    def of(scores: np.ndarray, steps: np.ndarray, seconds: float) -> "Evaluation":
        mean, std = float(scores.mean()), float(scores.std(ddof=min(1, scores.size - 1)))
        return Evaluation(mean, std, 1.96 * std / math.sqrt(scores.size), scores.size, int(steps.sum()), seconds)

    def __str__(self) -> str:
        score = f"{self.mean:+.3f} ± {self.ci95:.3f} (95% interval, std {self.std:.3f}) over {self.games:,}"
        if self.clean_400 is None:
            return f"{score} episodes"
        record = f"won {self.wins:,}, drew {self.draws:,}, lost {self.losses:,}"
        return f"{score} games under {self.rules}; {record}; no drop in the first 400 steps: {self.clean_400:.1%}"


def evaluate(
    agent: AgentSpec,
    opponent: AgentSpec = "baseline",
    games: int = 1000,
    seed: int = 0,
    backend: Backend = CPU,
    rules: Rules | None = None,
) -> Evaluation:
    """Play the first `games` games of `seed`: the ones that the env plays, and that no training run ever sees.

    `rules` is "v1" or "v0". Left out, it is v1, unless the agents' files say only v0.
    """
    _check_range(games, seed)
    right, left = load_agent(agent), load_agent(opponent)
    rules = rules_for((right, left)) if rules is None else rules
    if isinstance(right, NetworkAgent) and isinstance(left, NetworkAgent):
        players = right.player, left.player
        play(*players, serve_table(seed, np.arange(2)), 1, rules, backend)  # compile before the clock starts
        started = time.perf_counter()
        batches = np.array_split(np.arange(games), math.ceil(games / _GAMES_AT_ONCE))
        parts = [play(*players, serve_table(seed, batch), MAX_STEPS, rules, backend) for batch in batches]
        results = Results.joined(parts)
    elif backend.name != CPU.name or backend.cluster:
        raise InputError("an agent that is a Python object plays only on the numba back end, on this machine's CPU")
    else:
        started = time.perf_counter()
        results = _play_one_by_one(right, left, games, seed, rules)
    seconds = time.perf_counter() - started
    return replace(
        Evaluation.of(results.score, results.steps, seconds),
        clean_400=float(results.clean_for(400).mean()),
        rules=rules,
        wins=int((results.score > 0).sum()),
        draws=int((results.score == 0).sum()),
        losses=int((results.score < 0).sum()),
    )


def evaluate_on_env(agent: EnvAgent, games: int = 100, seed: int = 0, backend: Backend = CPU) -> Evaluation:
    """Play episodes that no training run ever sees."""
    _check_range(games, seed)
    started, keys = time.perf_counter(), [(Stream.PUBLIC, seed, number) for number in range(games)]
    returns, steps = play_episodes(agent.env.id, agent.genome, keys, agent.steps, backend.cluster)
    return Evaluation.of(returns, steps, time.perf_counter() - started)


def _check_range(games: int, seed: int) -> None:
    if not 1 <= games <= MAX_GAMES:
        raise InputError(f"the number of games should be from 1 to {MAX_GAMES:,}")
    if not 0 <= seed <= MAX_SEED:
        raise InputError(f"the seed should be from 0 to {MAX_SEED}")


def _play_one_by_one(right: Agent, left: Agent, games: int, seed: int, rules: Rules) -> Results:
    match, tallies = Match(right, left, seed, rules), []
    for _ in range(games):
        deque(match.next_game(), maxlen=0)
        tallies.append(match.courts.tally(0))
    return Results(*np.transpose(tallies))
