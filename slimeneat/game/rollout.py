"""Whole games, on whichever back end is asked for."""

from dataclasses import replace

import numpy as np

from slimeneat.compute.device import Backend
from slimeneat.compute.lanes import WIDTH
from slimeneat.game import numba_rollout
from slimeneat.game.players import Players, Results


def play(players: Players, opponent: Players, serves: np.ndarray, steps: int, backend: Backend) -> Results:
    """Each player plays every game of `serves` against the one opponent, for at most `steps` steps."""
    if cluster := backend.cluster:
        worker = replace(backend, cluster=None, threads=1)
        if len(players) < len(serves) // WIDTH:
            calls = ((players, opponent, serves[share], steps, worker) for share in cluster.shares(len(serves)))
            return Results.joined(cluster.map(play, calls))
        teams = (Players(players.genomes.take(share), players.controls) for share in cluster.shares(len(players)))
        return Results.joined(cluster.map(play, ((team, opponent, serves, steps, worker) for team in teams)), axis=0)
    if backend.name == "torch":
        from slimeneat.game import torch_rollout

        return torch_rollout.play(players, opponent, serves, steps, backend)
    return numba_rollout.play(players, opponent, serves, steps, backend.threads)
