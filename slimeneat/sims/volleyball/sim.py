"""Slime volleyball as a Sim."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, get_args

import numpy as np
from gymnasium import spaces

from slimeneat.compute.ops import Batch, where
from slimeneat.compute.tracing import flatten
from slimeneat.errors import InputError, check_choice
from slimeneat.sims.base import LogEntry, Sim
from slimeneat.sims.policy import Policy
from slimeneat.sims.results import Evaluation, Rollouts
from slimeneat.sims.volleyball import drawing, rules
from slimeneat.sims.volleyball.features import OBSERVATIONS, aiming, derived
from slimeneat.sims.volleyball.rules import DT, LIVES, SERVES, Body, Buttons, Game, Observation, Rules, Tally

DISCRETE_BUTTONS = np.array([(0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1), (0, 1, 1), (0, 1, 0)], np.float64)
UNDECIDED = -1.0
_FASTEST_SERVE = 100.0
_PIXEL_PALETTE = drawing.Palette(right=(255, 191, 0), left=(255, 191, 0))  # one colour, so a policy plays either side


class Shot(NamedTuple):
    """A ball that the right player sends across the net. The bodies are as in `state`, at the moment of crossing."""

    ball: Body
    opponent: Body
    outcome: Batch  # UNDECIDED, until it is 1 for a point won or 0 for a ball that came back


@dataclass(frozen=True)
class VolleyballEvaluation(Evaluation):
    clean_400: float  # the share of games with no point lost in the first 400 steps
    rules: Rules
    wins: int  # games with a score above 0
    draws: int
    losses: int

    def _episodes(self) -> str:
        record = f"won {self.wins:,}, drew {self.draws:,}, lost {self.losses:,}"
        drops = f"no drop in the first 400 steps: {self.clean_400:.1%}"
        return f"{self.games:,} games under {self.rules}; {record}; {drops}"


@dataclass(frozen=True)
class Volleyball(Sim):
    """Two slimes play until one has lost five points. docs/env.md describes the observations and actions.

    Attributes:
        rules: "v1" has a solid net, and "v0" is the original game.
        is_stated: False for the game of an agent whose file names no rules.
    """

    rules: Rules = "v1"
    is_stated: bool = field(default=True, compare=False, repr=False)

    players = ("right", "left")
    default_opponent = "baseline"
    test_episodes = 1000
    random_ranges = ((-20.0, 20.0), (10.0, 25.0)) * SERVES
    action_space = spaces.MultiBinary(3)
    action_names = Buttons._fields
    action_tables: ClassVar[dict[str, Any]] = {"buttons": None, "discrete": DISCRETE_BUTTONS}
    action_meanings = ("NOOP", "LEFT", "UPLEFT", "UP", "UPRIGHT", "RIGHT")
    observations = OBSERVATIONS
    observation_bound = 20.0  # above every feature of the fastest ball
    blank_log_values = Shot(Body(0, 0, 0, 0), Body(0, 0, 0, 0), 0)
    render_fps = round(1 / DT)
    pixel_shape = (84, 168, 3)

    def __post_init__(self) -> None:
        check_choice("rules", self.rules, get_args(Rules))

    @property
    def id(self) -> str:  # type: ignore[override]
        return f"slimeneat/SlimeVolley-{self.rules}"

    def reset(self, randoms: tuple[Batch, ...]) -> Game:
        return rules.new_game(tuple(zip(randoms[::2], randoms[1::2], strict=True)))

    def step(self, state: Game, actions: tuple[Any, ...]) -> tuple[Game, Batch, Batch]:
        game = rules.step(state, Buttons(*actions[0]), Buttons(*actions[1]), solid_net=self.rules == "v1")
        reward = (game.tally.won - game.tally.lost) - (state.tally.won - state.tally.lost)
        return game, reward, ~game.tally.in_play()

    def observe(self, state: Game, player: int) -> Observation:
        seen = state.seen
        return Observation(seen.opponent, rules.mirror(seen.ball), seen.own) if player else seen

    def features(self, observation: Observation, names: Sequence[str]) -> tuple[Batch, ...]:
        known = dict(zip(self.state_names, flatten(observation), strict=True))
        for group in (derived, aiming):
            if not known.keys() >= set(names):
                known |= group(observation)
        return tuple(known[name] for name in names)

    def statistics(self, state: Game) -> Tally:
        return state.tally

    def log(self, entry: LogEntry, before: Game, after: Game) -> LogEntry:
        """Log each shot, and then its outcome. Under v0, a ball can cross and win in the same step."""
        won = after.tally.won > before.tally.won
        on_far_side = after.ball.x < 0.0
        taken = before.tally.in_play() & (before.ball.x > 0.0) & (on_far_side | won)
        shot = where(taken, Shot(after.seen.ball, after.seen.opponent, UNDECIDED), entry.values)
        decided = (shot.outcome <= UNDECIDED) & ~on_far_side
        shot = shot._replace(outcome=where(decided, where(won, 1.0, 0.0), shot.outcome))
        return LogEntry(taken | decided, entry.count + where(taken, 1.0, 0.0), shot)

    def evaluation(self, rollouts: Rollouts, seconds: float) -> VolleyballEvaluation:
        return VolleyballEvaluation(
            **vars(Evaluation.of(rollouts, seconds)),
            clean_400=float(rollouts.statistics.clean_for(400).mean()),
            rules=self.rules,
            wins=int((rollouts.score > 0).sum()),
            draws=int((rollouts.score == 0).sum()),
            losses=int((rollouts.score < 0).sum()),
        )

    def file_sections(self, policy: Policy) -> dict[str, Any]:
        section: dict[str, Any] = {"features": list(policy.features)}
        for name, (output, sign, threshold) in zip(Buttons._fields, policy.readouts, strict=True):
            section[name] = {"output": output, "above" if sign > 0 else "below": threshold} if sign else None
        return {"player": section | ({"rules": self.rules} if self.is_stated else {})}

    def info(self, state: Game, player: int) -> dict[str, Batch]:
        lives = LIVES - state.tally.lost, LIVES - state.tally.won
        return {"lives": lives[player], "opponent_lives": lives[1 - player]}

    def fixed_randoms(self, options: dict[str, Any]) -> np.ndarray:
        try:
            serves = np.array([] if options.get("serves") is None else options["serves"], np.float32)
            if serves.size and (serves.shape[1:] != (2,) or not (np.hypot(*serves.T) <= _FASTEST_SERVE).all()):
                raise ValueError
        except (TypeError, ValueError):
            raise InputError(f"serves should be a list of [vx, vy], none faster than {_FASTEST_SERVE:g}") from None
        return serves.ravel()

    def scene(self, state: Game, player: int) -> drawing.Scene:
        right, left, ball, tally = state.right, state.left, state.ball, state.tally
        if player:
            return drawing.Scene(left.x, left.y, right.x, right.y, -ball.x, ball.y, tally.lost, tally.won)
        return drawing.Scene(right.x, right.y, left.x, left.y, ball.x, ball.y, tally.won, tally.lost)

    def render(self, scene: np.ndarray) -> np.ndarray:
        return drawing.draw(scene)

    def draw_pixels(self, canvas: np.ndarray, scene: np.ndarray) -> None:
        drawing.draw_on(canvas, scene, _PIXEL_PALETTE)
