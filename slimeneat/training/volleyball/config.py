"""A run's whole configuration, and how presets, files and overrides combine into it."""

import tomllib
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, Self

import tomli_w
from pydantic import Field, field_validator, model_validator

from slimeneat.errors import InputError
from slimeneat.files import Model, read_document, validate
from slimeneat.game.features import OBSERVATIONS, check_features
from slimeneat.game.players import NEVER, Controls, Trigger
from slimeneat.game.rules import MAX_STEPS
from slimeneat.game.serves import MAX_SEED
from slimeneat.training.evolution.settings import Evolution

LIMITS = ("seconds", "generations")
MAX_GAMES_PER_GENERATION = 2**24
_PRESETS = files(__package__) / "presets"


class PlayerSettings(Model):
    observation: Literal["relative", "state", "dx"] = Field(default="relative", description="the networks' inputs")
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

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if self.population.size * self.fitness.games > MAX_GAMES_PER_GENERATION:
            raise ValueError(f"population.size × fitness.games should be at most {MAX_GAMES_PER_GENERATION:,}")
        return self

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
