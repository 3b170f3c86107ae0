"""Whole games, on whichever back end is asked for."""

from dataclasses import replace

import numpy as np

from slimeneat.compute.device import Backend
from slimeneat.compute.lanes import WIDTH
from slimeneat.game import numba_rollout
from slimeneat.game.players import Players, Results
from slimeneat.game.rules import Rules, has_solid_net
from slimeneat.game.shots import Shots


def play(
    players: Players, opponent: Players, serves: np.ndarray, steps: int, rules: Rules, backend: Backend
) -> Results:
    """Each player plays every game of `serves` against the one opponent, for at most `steps` steps."""
    if backend.cluster and len(players) < len(serves) // WIDTH:  # too few players to share out, so share the games
        shares = backend.cluster.shares(len(serves))
        calls = ((players, opponent, serves[share], steps, rules, _worker(backend)) for share in shares)
        return Results.joined(backend.cluster.map(play, calls))
    return play_and_log(players, opponent, serves, steps, rules, backend, capacity=0)[0]


def play_and_log(
    players: Players, opponent: Players, serves: np.ndarray, steps: int, rules: Rules, backend: Backend, capacity: int
) -> tuple[Results, Shots]:
    """Like `play`, and also gives the first `capacity` shots of each game."""
    solid_net = has_solid_net(rules)
    if backend.cluster:
        shares = backend.cluster.shares(len(players))
        teams = (replace(players, genomes=players.genomes.take(share)) for share in shares)
        calls = ((team, opponent, serves, steps, rules, _worker(backend), capacity) for team in teams)
        results, shots = zip(*backend.cluster.map(play_and_log, calls), strict=True)
        return Results.joined(results, axis=0), Shots.joined(shots)
    if backend.name == "torch":
        from slimeneat.game import torch_rollout

        return torch_rollout.play(players, opponent, serves, steps, solid_net, capacity, backend)
    return numba_rollout.play(players, opponent, serves, steps, solid_net, capacity, backend.threads)


def _worker(backend: Backend) -> Backend:
    return replace(backend, cluster=None, threads=1)
