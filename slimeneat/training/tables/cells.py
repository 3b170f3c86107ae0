"""What the readers of numbers and dates share."""

from collections.abc import Callable, Collection

import numpy as np

TEXT = np.dtypes.StringDType()
# What R, pandas, databases and spreadsheets write for a missing value, in lower case.
MISSING_WORDS = frozenset(("na", "n/a", "nan", "null", "<na>", "#n/a", "?"))
_NO_NUMBER = MISSING_WORDS | {"", "none", "nat", "n.a.", "-", "--", "–", "—", ".", "\\n"}
_NO_NUMBER |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#nv", "#wert!", "0000-00-00"}
_SAMPLE_SIZE = 200


class CellError(ValueError):
    def __init__(self, row: int, reason: str, is_ambiguous: bool = False) -> None:
        self.row = row
        self.reason = reason
        self.is_ambiguous = is_ambiguous


def is_missing(cell: str) -> bool:
    """Whether a cell among numbers or dates stands for none."""
    return cell.lower() in _NO_NUMBER


def is_blank(value: object, missing: Collection[str]) -> bool:
    """Whether a value from Python stands for none, as pandas' own markers do, or is one that the user calls missing."""
    text = str(value)
    is_marker = not isinstance(value, str) and text in ("None", "nan", "NaT", "<NA>")
    return is_marker or text in missing or text.removesuffix(".0") in missing


def sample(cells: np.ndarray) -> list[str]:
    """Return some of a column's different values, from all along it, and none that is missing."""
    for step in (1 + len(cells) // _SAMPLE_SIZE, 1):
        values = [cell for cell in map(str.strip, dict.fromkeys(cells[::step].tolist())) if not is_missing(cell)]
        if len(values) > _SAMPLE_SIZE // 10:
            break
    return values[:: 1 + len(values) // _SAMPLE_SIZE]


def converted(cells: np.ndarray, convert: Callable[[str], float | None], reason: str) -> np.ndarray:
    """Convert each different value once. A missing one becomes NaN, and one that converts to None is refused."""
    texts = cells.tolist()
    values = dict.fromkeys(texts, np.nan)
    for text in values:
        if not is_missing(text):
            if (value := convert(text)) is None:
                raise CellError(texts.index(text), reason)
            values[text] = value
    return np.fromiter(map(values.__getitem__, texts), np.float64, len(texts))


def agreed(readings: dict[str, np.ndarray], option: str, show: Callable[[float], str]) -> np.ndarray:
    """Return a column's values if they are the same under each value of `option` that can read it."""
    first, *others = readings.values()
    for other in others:
        if (differs := (first != other) & ~np.isnan(first)).any():
            row = int(differs.argmax())
            choices = " or ".join(f"{show(values[row])} ({option} {name})" for name, values in readings.items())
            raise CellError(row, f"could be {choices}", is_ambiguous=True)
    return first
