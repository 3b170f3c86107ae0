"""The settings that every resumable run has, and how presets, files and overrides combine into a config."""

import tomllib
from collections.abc import Iterable
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any, TypeVar

import tomli_w
from pydantic import Field

from slimeneat.errors import InputError
from slimeneat.files import read_document, validate
from slimeneat.game.serves import MAX_SEED
from slimeneat.training.evolution.settings import Evolution

LIMITS = ("seconds", "generations")


class RunConfig(Evolution):
    seed: int = Field(default=0, ge=0, le=MAX_SEED, description="decides the whole run")
    seconds: float | None = Field(default=None, gt=0, le=1e9, description="stop after this much training")
    generations: int | None = Field(default=None, ge=1, le=10**9, description="stop after this many generations")

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(exclude_none=True))


AnyConfig = TypeVar("AnyConfig", bound=RunConfig)


def read_preset(file: Traversable) -> dict[str, Any]:
    return tomllib.loads(file.read_text(encoding="utf-8"))


def read_config_table(file: Path) -> dict[str, Any]:
    return read_document(file, tomllib.loads, "a TOML config")


def assemble(
    model: type[AnyConfig],
    preset: dict[str, Any],
    file: Path | None = None,
    assignments: Iterable[str] = (),
    **overrides: Any,
) -> AnyConfig:
    """Lay a TOML file, then `KEY=VALUE` assignments, then top-level overrides that are not None, over a preset."""
    table = layered(preset, read_config_table(file)) if file else preset
    assigned: dict[str, Any] = {}
    for assignment in assignments:
        assigned = merged(assigned, _parse_assignment(assignment))
    assigned = merged(assigned, {key: value for key, value in overrides.items() if value is not None})
    return validate(model, layered(table, assigned), f"config ({file})" if file else "config")


def nested(key: str, value: Any) -> dict[str, Any]:
    """From a dotted key to the table that sets it."""
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return value


def _parse_assignment(assignment: str) -> dict[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
    try:
        return nested(key, tomllib.loads(f"value = {text}")["value"])
    except tomllib.TOMLDecodeError:
        return nested(key, text.strip())  # a bare word, whose quotes the shell has eaten


def layered(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """A layer that sets either limit lifts the other."""
    if any(limit in above for limit in LIMITS):
        below = {key: value for key, value in below.items() if key not in LIMITS}
    return merged(below, above)


def merged(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: merged(below.get(key), value) for key, value in above.items()}
