"""Reading users' documents into validated models, and writing files atomically and tables as Markdown."""

import difflib
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from slimeneat.errors import InputError

MAX_DOCUMENT_BYTES = 64 * 2**20


class Model(BaseModel):
    """Base of every config and file schema."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


AnyModel = TypeVar("AnyModel", bound=Model)


def read_document(path: Path, parse: Callable[[str], Any], kind: str) -> dict[str, Any]:
    """Parse a JSON or TOML file whose top level is a table. `kind` names it in errors."""
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise ValueError(f"it is larger than {MAX_DOCUMENT_BYTES >> 20} MB")
        document = parse(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not {kind}: it is not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not {kind}: {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} is not {kind}: its top level is not a table")
    return document


def check_format(document: dict[str, Any], name: str, newest: int, origin: object) -> None:
    """Refuse a file of another kind, or one from a later release."""
    if document.get("format") != name:
        raise InputError(f'{origin} is the wrong kind of file: it lacks "format": "{name}"')
    if document.get("version") not in range(1, newest + 1):
        version = document.get("version")
        raise InputError(f"{origin} has format version {version!r:.20}, but this release reads up to {newest}")


def validate(model: type[AnyModel], document: Any, origin: object) -> AnyModel:
    """Build `model`, or explain the first fault in one line."""
    try:
        return model.model_validate(document)
    except ValidationError as faults:
        fault = faults.errors()[0]
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        close = difflib.get_close_matches(key, _keys(model), n=1, cutoff=0.5)
        raise InputError(f"{origin}: unknown key {key!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
    value = "" if isinstance(fault["input"], dict) else f" = {fault['input']!r:.40}"
    raise InputError(f"{origin}: {key}{value}: {reason}" if key else f"{origin}: {reason}")


def _keys(model: type[Model]) -> list[str]:
    keys = list(model.model_fields)
    for name, field in model.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Model):
                keys += [f"{name}.{key}" for key in _keys(kind)]
    return keys


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Name `path` in any OSError. A full disk names no file, and other faults may name a temporary one."""
    try:
        yield
    except OSError as error:
        raise (OSError(error.errno, error.strerror, str(path)) if error.errno else error) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` only once it is whole and on disk."""
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        with blaming(path):
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def check_new_file(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} already exists; choose another name")
    if not path.parent.is_dir():
        raise InputError(f"cannot save {path}: there is no folder {path.parent}")


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Format a header and rows. Columns are padded, so that they also read well in a terminal."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)
