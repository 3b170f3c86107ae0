"""Whole games in batched torch, in pieces that fit the device's memory."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from slimeneat.compute.device import Backend
from slimeneat.compute.torch_runner import can_fuse, first_step, memory_budget, thread_limit
from slimeneat.game.players import Players, Results
from slimeneat.game.rules import in_play
from slimeneat.game.shots import COLUMNS, Shots
from slimeneat.game.torch_games import Games, Side, fused_kinds
from slimeneat.networks.compiler import Networks
from slimeneat.networks.levels import arrange, buckets

_CHECK_EVERY = 100  # steps between looks at whether any game goes on, which are the only waits for the device
_GAME_FLOATS = 128  # the state, the serves, and what the rules hold while they work
_ALIGNMENT = 4  # games; fused kernels want every row to start on 16 bytes
_FULL_SIZE = 2**18
_compiled: set[object] = set()


def play(
    players: Players,
    opponent: Players,
    serves: np.ndarray,
    steps: int,
    solid_net: bool,
    capacity: int,
    backend: Backend,
) -> tuple[Results, Shots]:
    """`rollout.play_and_log` on a torch device."""
    device = torch.device(backend.device)
    tallies = np.empty((len(Results._fields), len(players), len(serves)), np.int64)
    log = np.empty((len(players), len(serves), capacity, COLUMNS), np.float32)
    counts = np.zeros(log.shape[:2], np.int64)
    with torch.no_grad(), thread_limit(backend.threads):
        if can_fuse(device):
            _compile_at_full_size(players, opponent, serves, solid_net, capacity, device)
        for members, span in pieces(players.networks, opponent.networks, len(serves), capacity, memory_budget(device)):
            games = set_up(players, members, opponent, serves[span], solid_net, capacity, device, can_fuse(device))
            _finish(games, steps, device)
            shape = len(members), len(serves[span])
            tallies[:, members, span] = _to_host(torch.stack(games.game.tally), *shape)
            if games.log:
                log[members, span] = _to_host(games.log.rows[:, :capacity], *shape).transpose(2, 3, 1, 0)
                counts[members, span] = _to_host(games.log.counts, *shape)
            del games  # before the next piece takes its memory
    return Results(*tallies), Shots.from_log(log, counts)


def _to_host(tensor: torch.Tensor, players: int, games: int) -> np.ndarray:
    """Undo `set_up`'s layout of the last two axes, and drop its spare games."""
    return tensor.cpu().numpy().reshape(*tensor.shape[:-2], players, -1)[..., :games]


def pieces(
    right: Networks, left: Networks, games: int, capacity: int, budget: int
) -> Iterator[tuple[np.ndarray, slice]]:
    """Which players and which games to play together."""
    left_slots = int(arrange(left).bounds[-1])
    for bucket in buckets(right):
        slots = int(arrange(right.take(bucket)).bounds[-1])
        per_game = 4 * (_GAME_FLOATS + 3 * (slots + left_slots) + capacity * COLUMNS)
        per_player = 12 * (slots**2 + left_slots**2)
        span = max(_ALIGNMENT, min(games, budget // (2 * per_game)))
        together = max(2, budget // (per_player + span * per_game))
        for members in np.array_split(bucket, math.ceil(len(bucket) / together)):
            for start in range(0, games, span):
                yield members, slice(start, start + span)


def set_up(
    players: Players,
    members: np.ndarray,
    opponent: Players,
    serves: np.ndarray,
    solid_net: bool,
    capacity: int,
    device: torch.device,
    fuse: bool,
) -> Games:
    """The games of one piece. Spare games at the end repeat the first ones."""
    if len(members) == 1:  # torch.compile would treat one row as a new case, so a lone player's games take two
        members, rows = members.repeat(2), 2
    else:
        rows = 1
    count = _ALIGNMENT * math.ceil(len(serves) / (rows * _ALIGNMENT))
    table = torch.from_numpy(np.resize(serves, (rows, count, *serves.shape[1:]))).to(device)
    table = table.permute(3, 2, 0, 1).expand(-1, -1, len(members), -1).contiguous()
    right = Side(players, members, False, count, device, fuse)
    left = Side(opponent, np.zeros_like(members), True, count, device, fuse)
    return Games(right, left, table, solid_net, capacity, fuse)


def _compile_at_full_size(
    players: Players, opponent: Players, serves: np.ndarray, solid_net: bool, capacity: int, device: torch.device
) -> None:
    """torch.compile sizes its GPU blocks by the first batch that it sees, so that one must not be small."""
    program = (
        device,
        solid_net,
        capacity > 0,
        *((side.controls.features, fused_kinds(side)) for side in (players, opponent)),
    )
    if program not in _compiled:
        members, span = next(pieces(players.networks, opponent.networks, _FULL_SIZE, capacity, memory_budget(device)))
        many = np.resize(serves, (span.stop, *serves.shape[1:]))
        set_up(players, members[:1], opponent, many, solid_net, capacity, device, True).step()
        _compiled.add(program)


def _finish(games: Games, steps: int, device: torch.device) -> None:
    step = first_step(games.step, device)
    for done in range(1, steps):
        if done % _CHECK_EVERY == 0 and not in_play(games.game.tally).any():
            break
        step()
