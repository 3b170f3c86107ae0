"""Numbers as people write them: with either decimal mark, thousands separators, a currency or a unit."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import numpy as np

from slimeneat.training.tables.cells import CellError, agreed, converted, sample

_OTHER_MARK = {".": ",", ",": "."}
_SEPARATORS = " '’"
_DIGITS = {
    mark: re.compile(
        rf"([1-9]\d{{0,2}}(?P<gap>[{other}{_SEPARATORS}])(\d{{2}}(?P=gap))*(\d{{3}}(?P=gap))*\d{{3}}|\d*)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in _OTHER_MARK.items()
}
_TO_PLAIN = {mark: str.maketrans(mark, ".", other + _SEPARATORS) for mark, other in _OTHER_MARK.items()}
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?P<currency>{_CURRENCY})? *(?P<late_sign>-?)"
    rf"(?P<digits>[.,]?\d([\d.,{_SEPARATORS}]*\d)?[.,]?([eE][-+]?\d+)?)"
    r" *(?P<unit>([%°$€£¥₹₩₽]|[^\W\d_]){1,5}(/[^\W\d_]{1,3})?[23]?\.?)?"
)
# As accountants write a negative amount, and zero.
_LOSS = re.compile(rf"({_CURRENCY})? *\(.+\) *({_CURRENCY})?")
_NOTHING = re.compile(rf"({_CURRENCY}) *-|- *({_CURRENCY})")
_MOST_GRADES = 20
_BOOLEANS = {"true": 1.0, "false": 0.0}


def count_in(values: list[str]) -> int:
    """Count the values that look like numbers in the commonest unit."""
    with suppress(ValueError):
        return len([float(value.replace("_", "?")) for value in values])
    unit = commonest_unit(values)
    amounts = [amount for amount in map(_split, values) if amount and amount[1] in ("", unit)]
    if unit.isalpha() and len(amounts) < len(values) <= _MOST_GRADES:  # as in 1 year, 2 years, 3 years and 10+ years
        amounts = [amount for amount in amounts if not amount[1]]
    return sum(any(pattern.fullmatch(digits.lstrip("-")) for pattern in _DIGITS.values()) for digits, _ in amounts)


def plain_numbers(words: Iterable[str]) -> list[float]:
    return [float(word) for word in words if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", word)]


def marks_shown(values: list[str]) -> set[str]:
    """Return the decimal marks of those values that only one mark can read."""
    digits = [amount[0].lstrip("-") for amount in map(_split, values) if amount]
    possible = ([mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(each)] for each in digits)
    return {marks[0] for marks in possible if len(marks) == 1}


def parse(cells: np.ndarray, decimal: str | None, usual_decimal: Callable[[], str | None]) -> np.ndarray:
    """Read a column of text. Without `decimal`, its cells decide the mark, or failing them `usual_decimal`."""
    marks = [decimal] if decimal else list(_OTHER_MARK)
    readings: dict[str, np.ndarray] = {}
    errors = []
    for mark in marks:
        try:
            readings[mark] = _parse_with(cells, mark)
        except CellError as error:
            errors.append(error)
        if readings and not (_holds(cells, ".") or _holds(cells, ",")):
            break
    if not readings:
        raise max(errors, key=lambda error: error.row)  # the mark that got further is the one meant
    if len(readings) > 1 and (usual := usual_decimal()):
        return readings[usual]
    return agreed(readings, "--decimal", "{:.15g}".format)


def _parse_with(cells: np.ndarray, mark: str) -> np.ndarray:
    if not (_holds(cells, _OTHER_MARK[mark]) or _holds(cells, "_")):
        with suppress(ValueError):  # plain numbers, which are by far the commonest
            plain = np.strings.replace(cells, ",", ".") if mark == "," else cells.copy()
            plain[cells == ""] = "nan"
            return plain.astype(np.float64)
    unit = commonest_unit(sample(cells))
    reason = f"is not a number{f' in {unit}' if unit else ''}{' with a decimal comma' if mark == ',' else ''}"
    convert = partial(_value, mark=mark, unit=unit)
    converted(cells[:20], convert, reason)  # the wrong mark usually fails at once
    return converted(cells, convert, reason)


def _holds(cells: np.ndarray, character: str) -> bool:
    return any((np.strings.find(part, character) >= 0).any() for part in (cells[:20], cells))


def _value(cell: str, mark: str, unit: str) -> float | None:
    if not (amount := _split(cell)):
        return _BOOLEANS.get(cell.lower())
    digits, own_unit = amount
    # Among amounts in a currency a bare number is in it too, but among percentages or "5k" it could be on either scale.
    has_unit = own_unit == unit or (not own_unit and re.fullmatch(_CURRENCY, unit))
    return (
        float(digits.translate(_TO_PLAIN[mark])) if has_unit and _DIGITS[mark].fullmatch(digits.lstrip("-")) else None
    )


def _split(cell: str) -> tuple[str, str] | None:
    """Return a number's digits and marks, after any minus, and its currency or unit."""
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if cell.count("(") == cell.count(")") == 1 and _LOSS.fullmatch(cell):
        cell = "-" + cell.replace("(", "").replace(")", "")
    elif "-" in cell and _NOTHING.fullmatch(cell):
        cell = cell.replace("-", "0")
    if not (amount := _AMOUNT.fullmatch(cell)):
        return None
    sign = "-" if "-" in amount["sign"] + amount["late_sign"] else ""
    return sign + amount["digits"], (amount["currency"] or "") + (amount["unit"] or "")


def commonest_unit(values: Iterable[str]) -> str:
    units = Counter(amount[1] for amount in map(_split, values) if amount)
    return max(units, key=units.__getitem__, default="")
