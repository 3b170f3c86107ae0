"""Errors that stand for a user's mistake rather than ours."""

from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec


class InputError(ValueError):
    """Bad input. The message is one line that names the cause."""


class MissingExtraError(ModuleNotFoundError):
    """An optional dependency is missing. The message gives the command that installs it."""


def require(module: str, package: str | None = None) -> None:
    """Check for an optional dependency. The hint names its own package, so it fits any way of installing ours."""
    if not find_spec(module):
        raise MissingExtraError(f"{module} is not installed; run: pip install {package or module}")


def require_pygame_ce() -> None:
    """Check that plain pygame, which some of Gymnasium's extras bring, has not overwritten pygame-ce's files."""
    try:
        is_ours = getattr(import_module("pygame"), "IS_CE", False)
    except ImportError:
        is_ours = False
    if not is_ours:
        cure = "pip uninstall -y pygame pygame-ce, and then: pip install pygame-ce"
        raise MissingExtraError(f"drawing needs pygame-ce, which plain pygame has replaced or broken; run: {cure}")


def refuse_unused(names: Iterable[str], subject: str) -> None:
    """Refuse options or settings that were given, but that would change nothing about `subject`."""
    if unused := sorted(names):
        raise InputError(f"{unused[0]} does not apply to {subject}")


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} should be one of {', '.join(map(repr, choices))}, not {value!r}")
