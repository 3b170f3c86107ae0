"""A volleyball run's settings and presets."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from slimeneat.compute.lanes import WIDTH
from slimeneat.errors import InputError
from slimeneat.files import Model
from slimeneat.game.features import OBSERVATIONS, check_features
from slimeneat.game.players import NEVER, Controls, Trigger
from slimeneat.game.rules import DEFAULT_RULES, MAX_STEPS, Rules
from slimeneat.networks.activations import ACTIVATIONS
from slimeneat.networks.numba_backward import DIFFERENTIABLE
from slimeneat.training.config import RunConfig, assemble, layered, read_preset
from slimeneat.training.evolution.settings import LayerSizes, Probability, Scale

MAX_GAMES_PER_GENERATION, MAX_PRACTICE_GAMES = 2**24, 2**16
MAX_LOGGED_STEPS = 10**9  # a log of about 2 GB, with two probes to a pair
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
    goal: Literal["score", "shots", "survival"] = Field(
        default="score", description="win points, make shots that are likely to win, or put off the first drop"
    )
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
    fixed: int = Field(default=1, ge=0, le=64, description="places in a generation's league that `opponent` takes")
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
    rate: float = Field(default=0.006, ge=0, le=1, description="Adam's step size at the start")
    half_life: float = Field(default=1e9, ge=1, description="generations in which that step size halves")
    last_loss_weight: Scale | None = Field(
        default=None, description="what `fitness.loss_weight` tends to as the step size dies away"
    )
    discount: Probability = Field(default=0.995, description="what a point loses in worth per step that it lies ahead")
    trace: Probability = Field(default=0.8, description="λ of the advantage estimate")
    drills: Probability = Field(default=0.04, description="share of games that start a drill after each gradient step")
    critic: LayerSizes = Field(default=[48, 24], description="sizes of the critic's hidden layers")


class Config(RunConfig):
    rules: Rules = Field(default=DEFAULT_RULES, description="`v1` has a solid net, and `v0` is the original game")
    opponent: str = Field(default="baseline", description="the agent to train against")
    init: str | None = Field(
        default=None, description="an agent that every founder copies, in place of `network` and `player`"
    )
    whiten: bool = Field(default=False, description="fit the weight step's noise to how the features vary together")
    player: PlayerSettings = PlayerSettings()
    fitness: FitnessSettings = FitnessSettings()
    champion: ChampionSettings = ChampionSettings()
    league: LeagueSettings = LeagueSettings()
    policy_step: PolicyStepSettings = PolicyStepSettings()

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if not self.league.places:
            raise ValueError("the league has no opponents: set league.fixed, league.peers or league.veterans")
        if self.fitness.goal == "survival" and not self.league.fixed:
            raise ValueError("fitness.goal = 'survival' chooses its champion against `opponent`, so needs league.fixed")
        players, name = self.population.size, "population.size"
        if self.weight_step.enabled and self.pairs_per_genome > 1:
            players, name = players * self.pairs_per_genome, "weight_step.pairs"
        games, product = (
            players * self.fitness.games * self.league.places,
            f"{name} × fitness.games × the league's places",
        )
        if games > MAX_GAMES_PER_GENERATION:
            raise ValueError(f"{product} should be at most {MAX_GAMES_PER_GENERATION:,}")
        if self.fitness.goal == "shots" and games * self.fitness.steps > MAX_LOGGED_STEPS:
            raise ValueError(
                f"to log every shot, {product} × fitness.steps should be at most {MAX_LOGGED_STEPS:,};"
                " fitness.goal = 'score' needs no log"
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
        if self.fitness.goal == "survival":
            raise ValueError("policy_step needs fitness.goal = 'score' or 'shots'")
        return self

    def pace(self, generation: int) -> float:
        """The policy step's size, as a share of its first."""
        return 0.5 ** (generation / self.policy_step.half_life)

    def loss_weight(self, generation: int) -> float:
        """Squared, so that it stays near its first value for long enough to find an attack."""
        first, last = self.fitness.loss_weight, self.policy_step.last_loss_weight
        return first if last is None else first + (last - first) * (1 - self.pace(generation)) ** 2


def preset_names() -> list[str]:
    return sorted(entry.name.removesuffix(".toml") for entry in _PRESETS.iterdir())


def build_config(
    preset: str = "default",
    file: Path | None = None,
    assignments: Iterable[str] = (),
    device: str = "cpu",
    **overrides: Any,
) -> Config:
    if preset not in preset_names():
        raise InputError(f"no preset {preset!r}; the presets are {', '.join(preset_names())}")
    table = read_preset(_PRESETS / f"{preset}.toml")
    if base := table.pop("base", None):
        table = layered(read_preset(_PRESETS / f"{base}.toml"), table)
    for_gpu = table.pop("cuda", {})  # enough games at once to fill one
    return assemble(Config, layered(table, for_gpu if device == "cuda" else {}), file, assignments, **overrides)
