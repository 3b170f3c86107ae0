"""The kernels behind `Courts`, which move values between a caller's arrays and blocks of games."""

import numpy as np

from slimeneat.compute.jit import kernel, routine, rule
from slimeneat.compute.lanes import WIDTH, load, store_columns
from slimeneat.game import blocks
from slimeneat.game.blocks import BLOCK_ROWS, PRESSES, SERVE_TABLE, TALLY, Lineup
from slimeneat.game.rules import LIVES
from slimeneat.game.serves import SERVES, serve_velocity


@kernel
def restart(
    games: np.ndarray,
    which: np.ndarray,
    seed: np.ndarray,
    number: np.ndarray,
    first_serves: np.ndarray,
    scratch: np.ndarray,
) -> None:
    for court in range(len(which)):
        if which[court]:
            for serve in range(SERVES):
                vx, vy = serve_velocity(seed[court], number[court], serve, 0)
                if serve < len(first_serves):
                    vx, vy = first_serves[serve, 0], first_serves[serve, 1]
                scratch[SERVE_TABLE + 2 * serve, 0], scratch[SERVE_TABLE + 2 * serve + 1, 0] = vx, vy
            blocks.begin(scratch)
            for row in range(BLOCK_ROWS):
                games[court // WIDTH, row, court % WIDTH] = scratch[row, 0]
            number[court] += 1


@kernel
def look(block: np.ndarray, side: int, values: np.ndarray) -> None:
    blocks.look(block, side, 0, values)


@kernel
def press(games: np.ndarray, side: int, first_court: int, buttons: np.ndarray) -> bool:
    """Either one court, or all from the first."""
    for start in range(0, len(buttons), 3 * WIDTH):
        court = first_court + start // 3
        _set_presses(games[court // WIDTH], side, court % WIDTH, buttons[start : start + 3 * WIDTH])
    return _has_no_nan(buttons)


@kernel
def report(
    games: np.ndarray,
    step: bool,
    solid_net: bool,
    columns: np.ndarray,
    scratch: np.ndarray,
    observations: np.ndarray,
    outcome: np.ndarray,
) -> None:
    for number in range(len(games)):
        first, stop = number * WIDTH, min((number + 1) * WIDTH, outcome.shape[1])
        _describe(games[number], step, solid_net, first, stop, columns, scratch, observations, outcome)


@kernel
def step_against(
    games: np.ndarray,
    solid_net: bool,
    buttons: np.ndarray,
    columns: np.ndarray,
    scratch: np.ndarray,
    observations: np.ndarray,
    outcome: np.ndarray,
    values: np.ndarray,
    plans: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
) -> bool:
    if not _has_no_nan(buttons):
        return False
    for number in range(len(games)):
        block, first, stop = games[number], number * WIDTH, min((number + 1) * WIDTH, outcome.shape[1])
        _set_presses(block, blocks.RIGHT_SIDE, 0, buttons[3 * first : 3 * stop])
        blocks.decide(block, blocks.LEFT_SIDE, values[number], Lineup(plans, nodes, edges), 0)
        _describe(block, True, solid_net, first, stop, columns, scratch, observations, outcome)
    return True


@kernel
def amend(
    games: np.ndarray,
    which: np.ndarray,
    columns: np.ndarray,
    scratch: np.ndarray,
    observations: np.ndarray,
    outcome: np.ndarray,
) -> None:
    for court in range(len(which)):
        if which[court]:
            _describe(games[court // WIDTH], False, False, court, court + 1, columns, scratch, observations, outcome)


@rule
def _has_no_nan(buttons: np.ndarray) -> bool:
    valid = True
    for index in range(len(buttons)):
        valid &= buttons[index] == buttons[index]
    return valid


@rule
def _set_presses(block: np.ndarray, side: int, first_lane: int, buttons: np.ndarray) -> None:
    for button in range(3):
        row = block[PRESSES + 3 * side + button, first_lane:]
        for lane in range(len(buttons) // 3):
            row[lane] = buttons[3 * lane + button] > 0


@routine
def _describe(
    block: np.ndarray,
    step: bool,
    solid_net: bool,
    first: int,
    stop: int,
    columns: np.ndarray,
    scratch: np.ndarray,
    observations: np.ndarray,
    outcome: np.ndarray,
) -> None:
    """Optionally step a block, and report its courts from `first` to `stop`."""
    lane, count = first % WIDTH, stop - first
    won, lost, steps = block[TALLY, lane:], block[TALLY + 1, lane:], block[TALLY + 2, lane:]
    reward, lives, other_lives, clock = outcome[0, first:], outcome[1, first:], outcome[2, first:], outcome[3, first:]
    for i in range(count):
        reward[i] = lost[i] - won[i]
    if step:
        blocks.advance(block, solid_net)
    for i in range(count):
        reward[i] += int(won[i] - lost[i])
        lives[i], other_lives[i], clock[i] = LIVES - int(lost[i]), LIVES - int(won[i]), steps[i]
    last_feature = 0
    for column in columns:
        last_feature = max(last_feature, column)
    for side in range(2):
        blocks.look(block, side, last_feature, scratch)
        _transpose(scratch, columns, lane, observations[side, first:stop])


@rule
def _transpose(rows: np.ndarray, columns: np.ndarray, lane: int, table: np.ndarray) -> None:
    """`table[i, j] = rows[columns[j], lane + i]`"""
    if len(table) == WIDTH and len(columns) >= 4:
        for start in range(0, len(columns), 4):
            j = min(start, len(columns) - 4)
            a, b, c, d = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
            store_columns(table, j, (load(rows, a), load(rows, b), load(rows, c), load(rows, d)))
    else:
        for i in range(len(table)):
            for j in range(len(columns)):
                table[i, j] = rows[columns[j], lane + i]
