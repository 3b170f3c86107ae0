"""Who a generation plays: the run's opponent, its own members, and a hall of fame."""

import numpy as np

from slimeneat.compute.device import Backend
from slimeneat.game.players import Players, Results
from slimeneat.game.rollout import play_and_log
from slimeneat.game.serves import Stream, serve_table
from slimeneat.game.shots import Shots, log_capacity
from slimeneat.networks.genomes import Genomes
from slimeneat.training.volleyball.config import Config, LeagueSettings


def draw_opponents(
    opponent: Players, population: Players, hall: Genomes | None, settings: LeagueSettings, rng: np.random.Generator
) -> list[Players]:
    """Until the hall has a member, the population stands in for it."""
    drawn = [opponent] * settings.fixed
    for pool, count in ((population.genomes, settings.peers), (hall or population.genomes, settings.veterans)):
        members = np.resize(rng.permutation(len(pool)), count)
        drawn += [Players(pool.take([member]), population.controls) for member in members]
    return drawn


def play_league(
    candidates: Players, opponents: list[Players], config: Config, number: int, backend: Backend
) -> tuple[Results, list[Shots]]:
    """Every candidate of generation `number` plays the same games, a set against each opponent.

    Gives the results, and each set's shots, of which none are logged unless fitness needs them.
    """
    games = config.fitness.games * len(opponents)
    serves = serve_table(config.seed, number * games + np.arange(games), Stream.TRAINING)
    sets = zip(opponents, np.split(serves, len(opponents)), strict=True)
    steps = config.fitness.steps
    capacity = log_capacity(steps) if config.fitness.goal == "shots" else 0
    played = [play_and_log(candidates, rival, own, steps, config.rules, backend, capacity) for rival, own in sets]
    return Results.joined([results for results, _ in played]), [shots for _, shots in played]


def inducted(hall: Genomes | None, leader: Genomes, number: int, size: int) -> Genomes:
    """The hall after generation `number`. It holds the leaders of evenly spaced generations, back to the first."""
    if hall is None:
        return leader
    spacing = 1 << ((number - 1) // size).bit_length()
    if number % spacing:
        return hall
    hall = Genomes.joined([hall, leader])
    return hall if len(hall) <= size else hall.take(np.arange(0, len(hall), 2))
