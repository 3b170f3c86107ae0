"""The rules and players on tensors of shape (players, games).

A step is a few pieces that write in place. Each piece is the same program for any topology, so nothing is compiled
again as networks grow, and all of them can be recorded as one CUDA graph.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from slimeneat.compute.torch_runner import fused
from slimeneat.game import rules
from slimeneat.game.features import FEATURES, Aiming, aim, derive
from slimeneat.game.players import Players
from slimeneat.game.rules import Body, Buttons, Game, Tally, View
from slimeneat.game.shots import COLUMNS, OUTCOME, UNDECIDED, shot_events
from slimeneat.networks.activations import ACTIVATIONS, IDENTITY, TANH
from slimeneat.networks.torch_step import TorchNetworks, fire

Reading = tuple[Tensor, Tensor, Tensor, Tensor]  # values, and each button's slot, threshold and sign


def tensors(game: Game) -> Iterator[Tensor]:
    for part in (game.right, game.left, game.ball, (game.held,), game.tally, *game.seen):
        yield from part


def separate(game: Game) -> Game:
    """A copy in which no two numbers share memory, so that it can be written in place."""

    def body(parts: Any) -> Body:
        return Body(*(part.clone(memory_format=torch.contiguous_format) for part in parts))

    held = game.held.clone(memory_format=torch.contiguous_format)
    seen = View(*map(body, game.seen))
    return Game(body(game.right), body(game.left), body(game.ball), held, Tally(*body(game.tally)), seen)


def overwrite(game: Game, new: Game) -> None:
    for old, fresh in zip(tensors(game), tensors(new), strict=True):
        old.copy_(fresh)


def features(seen: View, left: bool, names: tuple[str, ...]) -> Tensor:
    view = rules.other_side(seen) if left else seen
    table = [*view.own, *view.ball, *view.opponent, *derive(view)]
    if any(name in Aiming._fields for name in names):
        table += aim(view)
    return torch.stack([table[FEATURES.index(name)] for name in names])


def buttons(reading: Reading) -> Buttons:
    values, slot, threshold, sign = reading
    pressed = (values.gather(0, slot.expand(-1, -1, values.shape[2])) - threshold) * sign > 0
    return Buttons(pressed[0], pressed[1], pressed[2])


def fused_kinds(players: Players) -> tuple[int, ...]:
    """Two programs serve every mix of activations."""
    plain = np.isin(players.networks.nodes["activation"], (TANH, IDENTITY)).all()
    return (TANH, IDENTITY) if plain else tuple(range(len(ACTIVATIONS)))


class Side:
    """One side's networks and their memory."""

    def __init__(
        self, players: Players, members: np.ndarray, left: bool, games: int, device: torch.device, fuse: bool
    ) -> None:
        model, controls = TorchNetworks(players.networks.take(members), device), players.controls
        self.values, self._levels = model.zeros(games), model.levels()
        # Detached, so that torch.compile sees plain tensors rather than views of `values`.
        self._written = [self.values[level.writes].detach() for level in self._levels]
        self._inputs, self._left, self._names = self.values[: model.inputs].detach(), left, controls.features

        output, sign, threshold = zip(*controls.triggers, strict=True)
        bounds = (torch.tensor(part, dtype=torch.float32, device=device)[:, None, None] for part in (threshold, sign))
        self.reading: Reading = (self.values, model.output_slots[list(output)].contiguous(), next(bounds), next(bounds))

        self._look: Callable[..., None] = fused(_look) if fuse else _look
        self._fire: Callable[..., None] = fused(_fire) if fuse else _fire
        self._kinds = fused_kinds(players) if fuse else model.kinds

    def think(self, game: Game) -> None:
        self._look(self._inputs, game.seen, self._left, self._names)
        for level, written in zip(self._levels, self._written, strict=True):
            self._fire(level.sums(self.values), written, level.bias, level.activation, level.leak, self._kinds)


def _look(inputs: Tensor, seen: View, left: bool, names: tuple[str, ...]) -> None:
    inputs.copy_(features(seen, left, names))


def _fire(
    sums: Tensor, written: Tensor, bias: Tensor, activation: Tensor, leak: Tensor, kinds: tuple[int, ...]
) -> None:
    written.copy_(fire(sums, written, bias, activation, leak, kinds))


class ShotLog(NamedTuple):
    rows: Tensor  # (COLUMNS, capacity + 1, players, games); games with nothing to log write to the spare last place
    counts: Tensor  # (players, games), like the next
    in_flight: Tensor


class Games:
    """Two sides at play. `serves` has shape (2, SERVES, players, games)."""

    def __init__(self, right: Side, left: Side, serves: Tensor, solid_net: bool, capacity: int, fuse: bool) -> None:
        self._right, self._left, self._serves = right, left, serves
        self._advance: Callable[..., None] = fused(_advance) if fuse else _advance
        self.game = separate(rules.new_game(*serves[:, 0]))
        self._solid_net, shape = solid_net, serves.shape[2:]
        self.log: ShotLog | None = None
        if capacity:
            rows = serves.new_zeros((COLUMNS, capacity + 1, *shape))
            self.log = ShotLog(
                rows, serves.new_zeros(shape, dtype=torch.long), serves.new_zeros(shape, dtype=torch.bool)
            )

    def step(self) -> None:
        self._right.think(self.game)
        self._left.think(self.game)
        self._advance(self.game, self._right.reading, self._left.reading, self._serves, self._solid_net, self.log)


def _advance(game: Game, right: Reading, left: Reading, serves: Tensor, solid_net: bool, log: ShotLog | None) -> None:
    moved, landed = rules.step(game, buttons(right), buttons(left), solid_net)
    number = (moved.tally.won + moved.tally.lost).long()[None]
    served = rules.serve(moved, landed, serves[0].gather(0, number)[0], serves[1].gather(0, number)[0])
    if log is not None:
        _log_shots(log, game, served)
    overwrite(game, served)


def _log_shots(log: ShotLog, before: Game, after: Game) -> None:
    events, spare = shot_events(before, after, log.in_flight), log.rows.shape[1] - 1
    counts = log.counts + events.taken
    latest = (counts - 1).clamp(max=spare)
    row = torch.stack((*after.seen.ball, *after.seen.opponent, torch.full_like(after.held, UNDECIDED)))
    log.rows.scatter_(1, torch.where(events.taken, latest, spare).expand(COLUMNS, 1, -1, -1), row[:, None])
    log.rows[OUTCOME].scatter_(0, torch.where(events.decided, latest, spare)[None], events.won.float()[None])
    log.counts.copy_(counts)
    log.in_flight.copy_(events.in_flight)
