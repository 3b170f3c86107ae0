"""Whole games in one kernel: both networks and the physics, WIDTH games at a time, on every core."""

import numpy as np

from slimeneat.compute.jit import kernel, rule
from slimeneat.compute.lanes import STRIPS, WIDTH, from_blocks, load, store, to_blocks, zeroed_rows
from slimeneat.compute.ops import anywhere, where
from slimeneat.compute.threads import run_in_chunks
from slimeneat.game import blocks
from slimeneat.game.blocks import (
    BALL,
    BLOCK_ROWS,
    FEATURE_ROWS,
    LEFT_SIDE,
    RIGHT_SIDE,
    SERVE_TABLE,
    TALLY,
    VIEW,
    Lineup,
    line_up,
)
from slimeneat.game.players import Players, Results
from slimeneat.game.shots import COLUMNS, OUTCOME, UNDECIDED, Shots, shot_events
from slimeneat.networks.compiler import PLAIN_TANH, SIGN_ONLY

_EDGE_STEPS_PER_CALL = 5e7  # about 50 ms, which is how long Ctrl-C waits
_PHYSICS_IN_EDGES = 300
_SEEN_BALL = VIEW + 4  # the opponent follows it
_IN_FLIGHT, _TAKEN, _DECIDED, _WON, _EVENT_ROWS = range(5)


def play(
    players: Players,
    opponent: Players,
    serves: np.ndarray,
    steps: int,
    solid_net: bool,
    capacity: int,
    threads: int | None,
) -> tuple[Results, Shots]:
    """`rollout.play_and_log` on this machine's CPU."""
    right, left = _without_final_tanh(line_up(players)), _without_final_tanh(line_up(opponent))
    serve_blocks = to_blocks(serves.reshape(len(serves), -1))
    serve_blocks[-1, :, (len(serves) - 1) % WIDTH + 1 :] = serves[-1].reshape(-1, 1)  # spare lanes end with a real game
    tallies = np.empty((len(players), len(serve_blocks), len(Results._fields), WIDTH), np.float32)
    log = np.empty((len(players), len(serve_blocks) * WIDTH, capacity, COLUMNS), np.float32)
    counts = np.zeros(log.shape[:2], np.int32)

    def work(start: int, stop: int) -> None:
        memory = zeroed_rows(BLOCK_ROWS + right.slots + left.slots)
        space = memory, right.slots, zeroed_rows(BLOCK_ROWS), zeroed_rows(_EVENT_ROWS)
        _play(right, left, serve_blocks, steps, solid_net, start, stop, *space, tallies, log, counts)

    cost = steps * (right.edges.shape[1] + left.edges.shape[1] + _PHYSICS_IN_EDGES)
    run_in_chunks(work, len(players) * len(serve_blocks), int(_EDGE_STEPS_PER_CALL / cost), threads)
    counts[:, len(serves) :] = 0
    results = Results(*np.moveaxis(from_blocks(tallies, len(serves)).astype(np.int64), -1, 0))
    return results, Shots.from_log(log, counts)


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
    solid_net: bool,
    start: int,
    stop: int,
    memory: np.ndarray,
    right_slots: int,
    before: np.ndarray,
    events: np.ndarray,
    tallies: np.ndarray,
    log: np.ndarray,
    counts: np.ndarray,
) -> None:
    block, right_values, left_values = memory, memory[BLOCK_ROWS:], memory[BLOCK_ROWS + right_slots :]
    logging = log.shape[2] > 0
    for job in range(start, stop):
        player, games = job // len(serves), job % len(serves)
        for row in range(len(memory)):
            store(memory, row, 0.0)
        _copy_rows(serves[games], block[SERVE_TABLE:], serves.shape[1])
        blocks.begin(block)
        store(events, _IN_FLIGHT, 0.0)
        for _ in range(steps):
            blocks.decide(block, RIGHT_SIDE, right_values, right, player)
            blocks.decide(block, LEFT_SIDE, left_values, left, 0)
            if logging:
                _copy_rows(block[BALL:], before[BALL:], VIEW - BALL)
            goes_on = blocks.advance(block, solid_net)
            if logging and _find_shot_events(before, block, events):
                _log_shots(block, events, log[player, games * WIDTH :], counts[player, games * WIDTH :])
            if not goes_on:
                break
        _copy_rows(block[TALLY:], tallies[player, games], tallies.shape[2])


@rule
def _find_shot_events(before: np.ndarray, block: np.ndarray, events: np.ndarray) -> bool:
    """Fill `events`, and return whether there is anything to log. `before` needs only the ball and the tally."""
    any_found = False
    for strip in range(STRIPS):
        rows = (events, strip)
        in_flight = load(rows, _IN_FLIGHT) > 0.0
        found = shot_events(blocks.load_game((before, strip)), blocks.load_game((block, strip)), in_flight)
        store(rows, _IN_FLIGHT, where(found.in_flight, 1.0, 0.0))
        store(rows, _TAKEN, where(found.taken, 1.0, 0.0))
        store(rows, _DECIDED, where(found.decided, 1.0, 0.0))
        store(rows, _WON, where(found.won, 1.0, 0.0))
        any_found |= anywhere(found.taken | found.decided)
    return any_found


@rule
def _log_shots(block: np.ndarray, events: np.ndarray, log: np.ndarray, counts: np.ndarray) -> None:
    capacity = log.shape[1]
    for lane in range(WIDTH):
        if events[_TAKEN, lane]:
            counts[lane] += 1
            if counts[lane] <= capacity:
                row = log[lane, counts[lane] - 1]
                for column in range(OUTCOME):
                    row[column] = block[_SEEN_BALL + column, lane]
                row[OUTCOME] = UNDECIDED
        if events[_DECIDED, lane] and counts[lane] <= capacity:
            log[lane, counts[lane] - 1, OUTCOME] = events[_WON, lane]


@rule
def _copy_rows(source: np.ndarray, target: np.ndarray, count: int) -> None:
    for row in range(count):
        store(target, row, load(source, row))
