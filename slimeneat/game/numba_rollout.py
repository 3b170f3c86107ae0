"""Whole games in one kernel: both networks and the physics, WIDTH games at a time, on every core."""

import numpy as np

from slimeneat.compute.jit import kernel, rule
from slimeneat.compute.lanes import WIDTH, from_blocks, load, store, to_blocks, zeroed_rows
from slimeneat.compute.threads import run_in_chunks
from slimeneat.game import blocks
from slimeneat.game.blocks import BLOCK_ROWS, FEATURE_ROWS, LEFT_SIDE, RIGHT_SIDE, SERVE_TABLE, TALLY, Lineup, line_up
from slimeneat.game.players import Players, Results
from slimeneat.networks.compiler import PLAIN_TANH, SIGN_ONLY

_EDGE_STEPS_PER_CALL = 5e7  # about 50 ms, which is how long Ctrl-C waits
_PHYSICS_IN_EDGES = 300


def play(players: Players, opponent: Players, serves: np.ndarray, steps: int, threads: int | None = None) -> Results:
    """Each player plays every game of `serves` against the one opponent, for at most `steps` steps."""
    right, left = _without_final_tanh(line_up(players)), _without_final_tanh(line_up(opponent))
    serve_blocks = to_blocks(serves.reshape(len(serves), -1))
    serve_blocks[-1, :, (len(serves) - 1) % WIDTH + 1 :] = serves[-1].reshape(-1, 1)  # spare lanes end with a real game
    tallies = np.empty((len(players), len(serve_blocks), len(Results._fields), WIDTH), np.float32)

    def work(start: int, stop: int) -> None:
        memory = zeroed_rows(BLOCK_ROWS + right.slots + left.slots)
        _play(right, left, serve_blocks, steps, start, stop, memory, right.slots, tallies)

    cost = steps * (right.edges.shape[1] + left.edges.shape[1] + _PHYSICS_IN_EDGES)
    run_in_chunks(work, len(players) * len(serve_blocks), int(_EDGE_STEPS_PER_CALL / cost), threads)
    return Results(*np.moveaxis(from_blocks(tallies, len(serves)).astype(np.int64), -1, 0))


def _without_final_tanh(lineup: Lineup) -> Lineup:
    """An output that no edge reads, and that presses at 0, needs only its sign, which tanh does not change."""
    plans, nodes, edges = lineup
    if plans["threshold"].any():
        return lineup
    read, player = np.zeros((len(plans), lineup.slots), np.bool_), np.arange(len(plans))[:, None]
    read[player, edges["source"]] = True
    nodes, outputs = nodes.copy(), (player, plans["slot"] - FEATURE_ROWS)
    shortcut = nodes["shortcut"][outputs]
    nodes["shortcut"][outputs] = np.where((shortcut == PLAIN_TANH) & ~read[player, plans["slot"]], SIGN_ONLY, shortcut)
    return Lineup(plans, nodes, edges)


@kernel
def _play(
    right: Lineup,
    left: Lineup,
    serves: np.ndarray,
    steps: int,
    start: int,
    stop: int,
    memory: np.ndarray,
    right_slots: int,
    tallies: np.ndarray,
) -> None:
    block, right_values, left_values = memory, memory[BLOCK_ROWS:], memory[BLOCK_ROWS + right_slots :]
    for job in range(start, stop):
        player, games = job // len(serves), job % len(serves)
        for row in range(len(memory)):
            store(memory, row, 0.0)
        _copy_rows(serves[games], block[SERVE_TABLE:], serves.shape[1])
        blocks.begin(block)
        for _ in range(steps):
            blocks.decide(block, RIGHT_SIDE, right_values, right, player)
            blocks.decide(block, LEFT_SIDE, left_values, left, 0)
            if not blocks.advance(block):
                break
        _copy_rows(block[TALLY:], tallies[player, games], tallies.shape[2])


@rule
def _copy_rows(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for row in range(count):
        store(target, row, load(source, row))
