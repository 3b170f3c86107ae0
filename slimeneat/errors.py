"""Errors that stand for a user's mistake rather than ours."""

from collections.abc import Iterable
from importlib.util import find_spec


class InputError(ValueError):
    """Bad input. The message is one line that names the cause."""


class MissingExtraError(ModuleNotFoundError):
    """An optional dependency is missing. The message gives the command that installs it."""


def require(module: str, extra: str) -> None:
    if not find_spec(module):
        raise MissingExtraError(f'{module} is not installed; in the slimeneat folder, run: pip install ".[{extra}]"')


def refuse_unused(names: Iterable[str], subject: str) -> None:
    """Refuse options or settings that were given, but that would change nothing about `subject`."""
    if unused := sorted(names):
        raise InputError(f"{unused[0]} does not apply to {subject}")


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} should be one of {', '.join(map(repr, choices))}, not {value!r}")
