"""A block is WIDTH games side by side, as rows of lanes. Every CPU path plays through the routines here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slimeneat.compute.jit import routine, rule
from slimeneat.compute.lanes import STRIPS, Rows, load, store
from slimeneat.compute.ops import Batch, anywhere, where
from slimeneat.game import rules
from slimeneat.game.features import FEATURES, STATE, Derived, aim, derive, feature_columns
from slimeneat.game.players import Players
from slimeneat.game.rules import Body, Buttons, Game, Tally, View
from slimeneat.game.serves import SERVES
from slimeneat.networks.numba_step import step_network

# The first row of each part of a block.
RIGHT, LEFT, BALL, HELD, TALLY, VIEW, PRESSES, SERVE_TABLE = 0, 4, 8, 12, 13, 17, 29, 35
BLOCK_ROWS = SERVE_TABLE + 2 * SERVES
RIGHT_SIDE, LEFT_SIDE = 0, 1
DERIVED, AIMING, FEATURE_ROWS = len(STATE), len(STATE) + len(Derived._fields), len(FEATURES)

_PLAN = np.dtype(
    [("node_count", "i4"), ("last_feature", "i4"), ("slot", "i4", 3), ("sign", "f4", 3), ("threshold", "f4", 3)]
)


class Lineup(NamedTuple):
    """Players as kernels take them: in few arrays, and rewired to read a table of all features."""

    plans: np.ndarray
    nodes: np.ndarray
    edges: np.ndarray

    @property
    def slots(self) -> int:
        return FEATURE_ROWS + self.nodes.shape[1]

    @property
    def parameters(self) -> int:
        return self.nodes.shape[1] + self.edges.shape[1]


def line_up(players: Players) -> Lineup:
    columns = feature_columns(players.controls.features)
    networks = players.networks.reading(columns, FEATURE_ROWS)
    output, sign, threshold = zip(*players.controls.triggers, strict=True)
    plans = np.zeros(len(players), _PLAN)
    plans["node_count"], plans["last_feature"] = networks.node_count, columns.max()
    plans["slot"], plans["sign"], plans["threshold"] = networks.outputs[:, output], sign, threshold
    return Lineup(plans, networks.nodes, networks.edges)


def joined(lineups: Sequence[Lineup]) -> Lineup:
    """One lineup from several, whose controls may differ."""

    def stacked(tables: Sequence[np.ndarray]) -> np.ndarray:
        width = max(table.shape[1] for table in tables)
        return np.concatenate([np.pad(table, ((0, 0), (0, width - table.shape[1]))) for table in tables])

    plans, nodes, edges = zip(*lineups, strict=True)
    return Lineup(np.concatenate(plans), stacked(nodes), stacked(edges))


@routine
def begin(block: np.ndarray) -> None:
    """Start the games whose serves the block holds."""
    for number in range(STRIPS):
        strip = (block, number)
        _store_game(strip, rules.new_game(load(strip, SERVE_TABLE), load(strip, SERVE_TABLE + 1)))


@routine
def advance(block: np.ndarray, solid_net: bool) -> bool:
    """Play one step with the block's presses. Returns whether any of its games goes on."""
    goes_on = False
    for number in range(STRIPS):
        strip = (block, number)
        right, left = _load_buttons(strip, PRESSES), _load_buttons(strip, PRESSES + 3)
        game, landed = rules.step(load_game(strip), right, left, solid_net)
        if anywhere(landed):
            game = _serve_next(strip, game, landed)
        _store_game(strip, game)
        goes_on |= anywhere(rules.in_play(game.tally))
    return goes_on


@routine
def look(block: np.ndarray, side: int, last_feature: int, values: np.ndarray) -> None:
    """Fill the feature rows of `values` with what one side sees, at least as far as `last_feature`."""
    for number in range(STRIPS):
        view = _load_view((block, number))
        if side == LEFT_SIDE:
            view = rules.other_side(view)
        _store_view((values, number), 0, view)
        if last_feature >= DERIVED:
            for offset, feature in enumerate(derive(view)):
                store((values, number), DERIVED + offset, feature)
        if last_feature >= AIMING:
            for offset, feature in enumerate(aim(view)):
                store((values, number), AIMING + offset, feature)


@rule
def decide(block: np.ndarray, side: int, values: np.ndarray, lineup: Lineup, player: int) -> None:
    """Let one player, whose memory is `values`, set its side's presses."""
    plan = lineup.plans[player]
    look(block, side, plan.last_feature, values)
    step_network(values, FEATURE_ROWS, plan.node_count, lineup.nodes[player], lineup.edges[player])
    for button in range(3):
        margin = (load(values, plan.slot[button]) - plan.threshold[button]) * plan.sign[button]
        store(block, PRESSES + 3 * side + button, margin)


@rule
def _serve_next(rows: Rows, game: Game, due: Batch) -> Game:
    vx, vy = load(rows, SERVE_TABLE), load(rows, SERVE_TABLE + 1)
    for number in range(1, SERVES):
        reached, row = game.tally.won + game.tally.lost >= number, SERVE_TABLE + 2 * number
        vx, vy = where(reached, load(rows, row), vx), where(reached, load(rows, row + 1), vy)
    return rules.serve(game, due, vx, vy)


@rule
def load_game(rows: Rows) -> Game:
    right, left, ball = _load_body(rows, RIGHT), _load_body(rows, LEFT), _load_body(rows, BALL)
    return Game(right, left, ball, load(rows, HELD), Tally(*_load_body(rows, TALLY)), _load_view(rows))


@rule
def _load_buttons(rows: Rows, row: int) -> Buttons:
    return Buttons(load(rows, row) > 0.0, load(rows, row + 1) > 0.0, load(rows, row + 2) > 0.0)


@rule
def _load_body(rows: Rows, row: int) -> Body:
    return Body(load(rows, row), load(rows, row + 1), load(rows, row + 2), load(rows, row + 3))


@rule
def _load_view(rows: Rows) -> View:
    return View(_load_body(rows, VIEW), _load_body(rows, VIEW + 4), _load_body(rows, VIEW + 8))


@rule
def _store_body(rows: Rows, row: int, body: Body) -> None:
    store(rows, row, body.x)
    store(rows, row + 1, body.y)
    store(rows, row + 2, body.vx)
    store(rows, row + 3, body.vy)


@rule
def _store_view(rows: Rows, row: int, view: View) -> None:
    _store_body(rows, row, view.own)
    _store_body(rows, row + 4, view.ball)
    _store_body(rows, row + 8, view.opponent)


@rule
def _store_game(rows: Rows, game: Game) -> None:
    _store_body(rows, RIGHT, game.right)
    _store_body(rows, LEFT, game.left)
    _store_body(rows, BALL, game.ball)
    store(rows, HELD, game.held)
    _store_body(rows, TALLY, Body(*game.tally))
    _store_view(rows, VIEW, game.seen)
