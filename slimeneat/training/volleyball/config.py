"""A run's whole configuration, and how presets, files and overrides combine into it."""

import tomllib
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self

import tomli_w
from pydantic import Field, field_validator, model_validator

from slimeneat.compute.lanes import WIDTH
from slimeneat.errors import InputError
from slimeneat.files import Model, read_document, validate
from slimeneat.game.features import OBSERVATIONS, check_features
from slimeneat.game.players import NEVER, Controls, Trigger
from slimeneat.game.rules import MAX_STEPS
from slimeneat.game.serves import MAX_SEED
from slimeneat.networks.activations import ACTIVATIONS
from slimeneat.networks.numba_backward import DIFFERENTIABLE
from slimeneat.training.evolution.settings import Evolution, LayerSizes, Probability, Scale

LIMITS = ("seconds", "generations")
MAX_GAMES_PER_GENERATION, MAX_PRACTICE_GAMES = 2**24, 2**16
NOT_DIFFERENTIABLE = "policy_step needs networks of tanh, relu and identity nodes, with no delayed edges or leaks"
_PRESETS = files(__package__) / "presets"


class PlayerSettings(Model):
    observation: Literal["aiming", "relative", "state", "dx"] = Field(
        default="relative", description="the networks' inputs"
    )
    features: list[str] = Field(
        default=[], max_length=256, description="named features to use in place of `observation`"
    )
    outputs: Literal["buttons", "direction"] = Field(
        default="buttons", description="one output per button, or one that picks forward or back"
    )
    threshold: float = Field(default=0.0, ge=-1000, le=1000, description="an output above this presses its button")

    _known_features = field_validator("features")(check_features)

    def controls(self) -> Controls:
        triggers = tuple(Trigger(output, 1, self.threshold) for output in range(3))
        if self.outputs == "direction":
            triggers = (Trigger(0, 1, self.threshold), Trigger(0, -1, self.threshold), NEVER)
        return Controls(tuple(self.features or OBSERVATIONS[self.observation]), triggers)


class FitnessSettings(Model):
    goal: Literal["score", "survival"] = Field(default="score", description="win points, or put off the first drop")
    games: int = Field(default=32, ge=1, le=2**16, description="games per candidate and generation")
    steps: int = Field(default=1000, ge=1, le=MAX_STEPS, description="steps at which those games are cut")
    loss_weight: float = Field(
        default=1.0, ge=0, le=1000, description="what a lost point costs, when a won point earns 1"
    )


class ChampionSettings(Model):
    every: int = Field(default=10, ge=1, description="generations between challenges, once that many have passed")
    games: int = Field(
        default=256, ge=1, le=2**16, description="fresh games per challenger; a rematch has four times as many"
    )


class LeagueSettings(Model):
    fixed: int = Field(
        default=1, ge=0, le=64, description="places among a generation's opponents that `opponent` takes"
    )
    peers: int = Field(default=0, ge=0, le=64, description="places drawn from the population")
    veterans: int = Field(default=0, ge=0, le=64, description="places drawn from the hall of fame")
    hall: int = Field(default=16, ge=2, le=256, multiple_of=2, description="most members of the hall of fame; even")

    @property
    def places(self) -> int:
        return self.fixed + self.peers + self.veterans


class PolicyStepSettings(Model):
    enabled: bool = Field(default=False, description="refine the weights by policy gradient before each judging")
    updates: int = Field(default=100, ge=1, le=10**5, description="gradient steps per generation")
    games: int = Field(default=128, ge=1, le=2**15, description="practice games per genome, rounded up to 32")
    rate: float = Field(default=0.003, ge=0, le=1, description="Adam's step size at the start")
    half_life: float = Field(default=1e9, ge=1, description="generations in which that step size halves")
    last_loss_weight: Scale | None = Field(
        default=None, description="what `fitness.loss_weight` tends to as the step size dies away"
    )
    decay: Probability = Field(default=0.0, description="weight decay, in units of the step size")
    discount: Probability = Field(default=0.985, description="what a point loses in worth per step that it lies ahead")
    trace: Probability = Field(default=0.85, description="λ of the advantage estimate")
    drills: Probability = Field(default=0.04, description="share of games that start a drill after each gradient step")
    critic: LayerSizes = Field(default=[48, 24], description="sizes of the critic's hidden layers")


class Config(Evolution):
    seed: int = Field(default=0, ge=0, le=MAX_SEED, description="decides the whole run")
    seconds: float | None = Field(default=None, gt=0, le=1e9, description="stop after this much training")
    generations: int | None = Field(default=None, ge=1, le=10**9, description="stop after this many generations")
    opponent: str = Field(default="baseline", description="the agent to train against")
    init: str | None = Field(
        default=None, description="an agent that every founder copies, in place of `network` and `player`"
    )
    player: PlayerSettings = PlayerSettings()
    fitness: FitnessSettings = FitnessSettings()
    champion: ChampionSettings = ChampionSettings()
    league: LeagueSettings = LeagueSettings()
    policy_step: PolicyStepSettings = PolicyStepSettings()

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if not self.league.places:
            raise ValueError("the league has no opponents: set league.fixed, league.peers or league.veterans")
        if self.population.size * self.fitness.games * self.league.places > MAX_GAMES_PER_GENERATION:
            raise ValueError(
                f"population.size × fitness.games × the league's places should be at most {MAX_GAMES_PER_GENERATION:,}"
            )
        return self

    @model_validator(mode="after")
    def _can_practise(self) -> Self:
        if not self.policy_step.enabled:
            return self
        if self.population.size * max(self.policy_step.games, WIDTH) > MAX_PRACTICE_GAMES:
            raise ValueError(f"population.size × policy_step.games should be at most {MAX_PRACTICE_GAMES:,}")
        kinds = {ACTIVATIONS.index(name) for name in self.network.activations}
        if self.mutation.delayed or self.mutation.leak_rate or not kinds.issubset(DIFFERENTIABLE):
            raise ValueError(NOT_DIFFERENTIABLE)
        if self.fitness.goal != "score":
            raise ValueError("policy_step needs fitness.goal = 'score'")
        return self

    def pace(self, generation: int) -> float:
        """The policy step's size, as a share of its first."""
        return 0.5 ** (generation / self.policy_step.half_life)

    def loss_weight(self, generation: int) -> float:
        """Squared, so that it stays near its first value for long enough to find an attack."""
        first, last = self.fitness.loss_weight, self.policy_step.last_loss_weight
        return first if last is None else first + (last - first) * (1 - self.pace(generation)) ** 2

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))


def preset_names() -> list[str]:
    return sorted(entry.name.removesuffix(".toml") for entry in _PRESETS.iterdir())


def build_config(
    preset: str = "default",
    file: Path | None = None,
    assignments: Iterable[str] = (),
    device: str = "cpu",
    **overrides: Any,
) -> Config:
    """Lay a TOML file, then `KEY=VALUE` assignments, then top-level overrides that are not None, over a preset."""
    if preset not in preset_names():
        raise InputError(f"no preset {preset!r}; the presets are {', '.join(preset_names())}")
    table = tomllib.loads((_PRESETS / f"{preset}.toml").read_text(encoding="utf-8"))
    for_gpu = table.pop("cuda", {})  # enough games at once to fill one
    if device == "cuda":
        table = _merged(table, for_gpu)
    if file:
        table = _layered(table, read_config_table(file))
    assigned: dict[str, Any] = {}
    for assignment in assignments:
        assigned = _merged(assigned, _parse_assignment(assignment))
    assigned |= {key: value for key, value in overrides.items() if value is not None}
    return validate(Config, _layered(table, assigned), f"config ({file})" if file else "config")


def read_config_table(file: Path) -> dict[str, Any]:
    return read_document(file, tomllib.loads, "a TOML config")


def _parse_assignment(assignment: str) -> dict[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()  # a bare word, whose quotes the shell has eaten
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return value


def _layered(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """A layer that sets either limit lifts the other."""
    if any(limit in above for limit in LIMITS):
        below = {key: value for key, value in below.items() if key not in LIMITS}
    return _merged(below, above)


def _merged(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _merged(below.get(key), value) for key, value in above.items()}
