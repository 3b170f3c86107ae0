"""One generation of volleyball: play, breed, and let the best challenge the champion."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slimeneat.compute.device import Backend
from slimeneat.game.players import Players, Results
from slimeneat.game.rollout import play
from slimeneat.game.rules import MAX_STEPS
from slimeneat.game.serves import Stream, serve_table
from slimeneat.networks.genomes import Genomes
from slimeneat.training.volleyball.config import FitnessSettings
from slimeneat.training.volleyball.league import draw_opponents, inducted
from slimeneat.training.volleyball.policy_step import practise
from slimeneat.training.volleyball.state import Champion, State

_CHALLENGERS, _REMATCH_FACTOR = 3, 4


class Metrics(NamedTuple):
    """A row of metrics.csv. docs/training.md describes the columns."""

    generation: int
    seconds: float
    steps: int
    steps_per_second: int
    best_fitness: float
    mean_fitness: float
    fresh_score: float | None
    champion_score: float | None
    species: int
    hidden: float
    edges: float


def advance(state: State, backend: Backend) -> tuple[State, Metrics]:
    """Only `seconds` depends on anything but the arguments."""
    started, config, generation = time.perf_counter(), state.config, state.generation
    controls, rng, done = state.champion.player.controls, generation.task_random(), generation.number + 1
    population, hall, critic, steps = Players(generation.genomes, controls), state.hall, state.critic, 0
    opponents = draw_opponents(state.opponent, population, hall, config.league, rng)
    if critic:
        genomes, critic, steps = practise(
            population, critic, opponents, config, generation.number, rng, backend.threads
        )
        generation = replace(generation, genomes=genomes)
    results = _play_league(Players(generation.candidates(config), controls), opponents, state, backend)
    outcome = generation.breed(_fitness(results, config.fitness, config.loss_weight(generation.number)), config)
    if config.league.veterans:
        hall = inducted(hall, outcome.leaders.take([0]), generation.number, config.league.hall)

    champion, fresh_score, steps = state.champion, None, steps + int(results.steps.sum())
    if done <= config.champion.every or done % config.champion.every == 0:
        champion, fresh_score, challenge_steps = _challenge(state, outcome.leaders, backend)
        steps += challenge_steps

    seconds = time.perf_counter() - started
    state = State(
        config, state.opponent, outcome.next, champion, state.seconds + seconds, state.steps + steps, hall, critic
    )
    return state, Metrics(
        generation=done,
        seconds=state.seconds,
        steps=state.steps,
        steps_per_second=round(steps / seconds),
        best_fitness=float(outcome.fitness.max()),
        mean_fitness=float(outcome.fitness.mean()),
        fresh_score=fresh_score,
        champion_score=champion.score,
        species=len(generation.species),
        hidden=float(generation.genomes.hidden_counts().mean()),
        edges=float(generation.genomes.edge_counts().mean()),
    )


def _play_league(candidates: Players, opponents: list[Players], state: State, backend: Backend) -> Results:
    """Every candidate plays the same games, a set against each opponent."""
    config, games = state.config, state.config.fitness.games * len(opponents)
    serves = serve_table(config.seed, state.generation.number * games + np.arange(games), Stream.TRAINING)
    sets = zip(opponents, np.split(serves, len(opponents)), strict=True)
    return Results.joined([play(candidates, rival, own, config.fitness.steps, backend) for rival, own in sets])


def _fitness(results: Results, settings: FitnessSettings, loss_weight: float) -> np.ndarray:
    if settings.goal == "survival":
        return np.where(results.clean_for(settings.steps), 2.0, results.clean_steps / settings.steps).mean(axis=1) / 2
    # Points per step tell beginners apart, where every final score is −5.
    return (results.won - loss_weight * results.lost).sum(axis=1) * MAX_STEPS / results.steps.sum(axis=1)


def _challenge(state: State, leaders: Genomes, backend: Backend) -> tuple[Champion, float, int]:
    """The fittest genome is mostly lucky, so it must beat the champion's score twice on fresh games.

    In a league that leaves the run's opponent out, it must instead hold its own against the champion.
    Returns the champion, the fittest genome's first fresh score, and the steps played.
    """
    config, champion, number = state.config, state.champion, state.generation.number
    survival, games = config.fitness.goal == "survival", config.champion.games
    numbers = np.arange((1 + _REMATCH_FACTOR) * games) + number * (1 + _REMATCH_FACTOR) * games
    judge = state.opponent if config.league.fixed else champion.player

    def trial(genomes: Genomes, game_numbers: np.ndarray) -> tuple[np.ndarray, int]:
        players = Players(genomes, champion.player.controls)
        serves = serve_table(config.seed, game_numbers, Stream.SELECTION)
        results = play(players, judge, serves, config.fitness.steps if survival else MAX_STEPS, backend)
        scores = results.clean_for(config.fitness.steps) if survival else results.score
        return scores.mean(axis=1), int(results.steps.sum())

    to_beat = -np.inf if champion.score is None else champion.score if config.league.fixed else 0.0
    scores, steps = trial(leaders.take(np.arange(min(len(leaders), _CHALLENGERS))), numbers[:games])
    if scores.max() >= to_beat:
        challenger = leaders.take([scores.argmax()])
        (score,), rematch_steps = trial(challenger, numbers[games:])
        steps += rematch_steps
        if score >= to_beat:
            champion = Champion(Players(challenger, champion.player.controls), number + 1, float(score))
    return champion, float(scores[0]), steps
