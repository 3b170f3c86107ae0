"""Dates and times as people write them, read as days since 1970 began."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Literal

import numpy as np

from slimeneat.training.tables.cells import CellError, agreed, converted

Order = Literal["dmy", "mdy", "ymd"]

_EPOCH, _DAY = datetime(1970, 1, 1, tzinfo=UTC), timedelta(days=1)
_DOUBTFUL_FROM = (datetime(2050, 1, 1, tzinfo=UTC) - _EPOCH) / _DAY  # strptime reads 50 to 68 as years to come
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_TIME = re.compile(r"(?:^|,? +|T)(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:([ap])m)?(?: UTC)?$", re.IGNORECASE)
_SHAPE = re.compile(r"\w{1,9}\.?[-/., ]{1,2}\w{1,9}([-/., ]{1,2}\d{1,4})?")
_PLAIN = ("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y-%m", "%Y/%m", "%m/%Y", "%d.%m.%Y", "%d.%m.%y")
_NAMED = ("%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %y", "%b %d, %Y", "%b %d %Y", "%b %Y", "%b-%Y", "%Y-%b-%d")
_ANY_ORDER = (*_PLAIN, *_NAMED, *(form.replace("%b", "%B") for form in _NAMED))
_FORMS: dict[str, tuple[str, ...]] = {
    "dmy": ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y"),
    "mdy": ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y", "%m-%d-%y", "%m.%d.%Y"),
    "ymd": ("%y-%m-%d", "%y/%m/%d", "%y.%m.%d"),
}
_ONLY_WHEN_ASKED = ("%m.%d.%Y", "%y/%m/%d", "%y.%m.%d")  # so rare that they should not make usual dates ambiguous


def count_in(values: list[str]) -> int:
    """Count the values that are dates in some order."""
    return sum(any(_days(value, _forms(order, False)) is not None for order in _FORMS) for value in values)


def parse(cells: np.ndarray, order: Order | None, likely_order: Order | None) -> np.ndarray:
    """Read a column of text. Without `order`, its cells decide that, or failing them `likely_order`."""
    readings, errors = {}, []
    for each in [order] if order else _FORMS:
        try:
            readings[each] = converted(cells, partial(_days, forms=_forms(each, bool(order))), "is not a date")
        except CellError as error:
            errors.append(error)
        if readings and (np.strings.find(cells, "-") == 4).all():  # the year is first, whatever the order
            break
    if not readings:
        row = max(error.row for error in errors)  # the order that got furthest is the one meant
        in_order = f" in the order {order or 'of those above it'}" if count_in([str(cells[row])]) else ""
        raise CellError(row, f"is not a date{in_order}")
    if likely_order in readings:
        readings = {likely_order: readings[likely_order]}
    days = agreed(readings, "--dates", lambda days: f"{_EPOCH + days * _DAY:%Y-%m-%d}")
    for row in np.flatnonzero(days >= _DOUBTFUL_FROM).tolist():
        if not re.search(r"\d{4}", cells[row]):
            raise CellError(row, "could be in either century; write the years with four digits", is_ambiguous=True)
    return days


def _forms(order: str, is_asked: bool) -> tuple[str, ...]:
    return (*(form for form in _FORMS[order] if is_asked or form not in _ONLY_WHEN_ASKED), *_ANY_ORDER)


def _days(cell: str, forms: tuple[str, ...]) -> float | None:
    """Read a date, a time of day or both. A time with no zone counts as UTC."""
    if _ISO.match(cell):
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell)
            return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / _DAY
    if not (time := _TIME.search(cell)):
        return _whole_days(cell, forms)
    hours, minutes, seconds = (float(part or 0) for part in time.groups()[:3])
    if time[4]:
        hours = hours % 12 + (12 if time[4].lower() == "p" else 0)
    days = _whole_days(cell[: time.start()], forms) if time.start() else 0.0
    return None if days is None else days + timedelta(hours=hours, minutes=minutes, seconds=seconds) / _DAY


@lru_cache(maxsize=2**14)
def _whole_days(text: str, forms: tuple[str, ...]) -> float | None:
    if _SHAPE.fullmatch(text) and re.search(r"\d\d", text):
        separator = next(character for character in text if not character.isalnum())
        for form in forms:
            if form[2] == separator:
                with suppress(ValueError):
                    return (datetime.strptime(text, form).replace(tzinfo=UTC) - _EPOCH) / _DAY
    return None
