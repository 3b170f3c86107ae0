"""Tables of named columns, from CSV files or from Python."""

from __future__ import annotations

import glob
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from slimeneat.errors import InputError

MAX_CSV_BYTES = 200 * 2**20
_LARGEST = 1e100  # its square still fits a float64
_NUMBER_LIKE = re.compile(r"[-+−(]?[$€£]?\s*[\d.,'\s]*\d[.,]?([eE][-+]?\d+)?\s*[%$€£)]?")


@dataclass(frozen=True)
class Table:
    """A column holds numbers, or text with no spaces around it."""

    columns: dict[str, np.ndarray]
    origin: str
    decimal: str = "."
    filled: np.ndarray | None = None  # which of a file's rows these are; the others held only delimiters

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def check_has(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.columns:
                raise InputError(f"{self.origin} has no column {name!r}; its header reads {list(self.columns)!r:.200}")

    def without(self, names: Collection[str]) -> Table:
        self.check_has(names)
        return replace(self, columns={name: cells for name, cells in self.columns.items() if name not in names})

    def cells(self, name: str) -> np.ndarray:
        self.check_has([name])
        cells = self.columns[name]
        self._refuse(name, cells == "" if cells.dtype.kind == "T" else np.isnan(cells), "is missing")
        return cells

    def is_numeric(self, name: str) -> bool:
        """Whether the column is meant as numbers. One bad cell must not turn it into categories."""
        cells = self.cells(name)
        if cells.dtype.kind != "T":
            return True
        distinct = set(cells[:: 1 + len(cells) // 2000].tolist())
        return 2 * sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in distinct) >= len(distinct)

    def numbers(self, name: str) -> np.ndarray:
        cells = self.cells(name)
        if cells.dtype.kind == "T" and self.decimal == ",":  # swapped, so that a stray point is refused
            cells = np.strings.replace(np.strings.replace(cells, ".", "?"), ",", ".")
        try:
            values = cells.astype(np.float64)
        except ValueError:
            values = np.array([_number_or_nan(cell) for cell in cells.tolist()])
        faulty = ~(np.abs(values) <= _LARGEST)
        has_comma = self.decimal == "." and "," in str(cells[faulty.argmax()])
        advice = "for decimal commas, use --decimal ," if has_comma else "if these are labels, use --categorical"
        self._refuse(name, faulty, f"is not a usable number; {advice}")
        return values

    def codes(self, name: str, categories: list[str]) -> np.ndarray:
        number = {category: code for code, category in enumerate(categories)}
        codes = np.array([number.get(str(cell), -1) for cell in self.cells(name).tolist()], np.int64)
        self._refuse(name, codes < 0, "is a category that the model has not seen")
        return codes

    def _refuse(self, name: str, faulty: np.ndarray, reason: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            cell = str(self.columns[name][row])[:40]
            number = 1 + (row if self.filled is None else np.flatnonzero(self.filled)[row])
            value = repr(cell) if cell else "the value"
            raise InputError(f"{self.origin}, data row {number}, column {name!r}: {value} {reason}")


def _number_or_nan(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def read_csv(path: Path, decimal: str = ".") -> Table:
    """Read a CSV file, whose first row after any title names the columns. DuckDB works out its dialect."""
    import duckdb

    if not path.is_file():
        raise InputError(f"cannot read {path}: there is no such file")
    if path.stat().st_size > MAX_CSV_BYTES:
        raise InputError(f"{path} is larger than {MAX_CSV_BYTES >> 20} MB")
    try:
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            options = {"header": True, "all_varchar": True, "comment": "", "hive_partitioning": False}
            columns = database.read_csv(glob.escape(str(path.resolve())), **options).fetchnumpy()  # type: ignore[arg-type]
    except duckdb.Error as error:
        lines = [line for line in str(error).splitlines() if line and not line.startswith("Original Line")]
        raise InputError(f"cannot read {path} as CSV: {' '.join(lines[:2]):.300}") from None
    text = {name.strip(): _stripped(np.ma.filled(columns.pop(name), "")) for name in list(columns)}
    filled = {name: cells != "" for name, cells in text.items()}
    rows = np.any(list(filled.values()), axis=0)
    if not rows.any():
        raise InputError(f"{path} has no rows of data")
    return Table({name: cells[rows] for name, cells in text.items() if filled[name].any()}, str(path), decimal, rows)


def as_table(data: Any) -> Table:
    """Convert a mapping or data frame of columns, or a 2-D array whose columns become x0, x1, …"""
    if isinstance(data, Table):
        return data
    if not hasattr(data, "keys"):
        array = np.asarray(data)
        if array.ndim != 2:
            raise InputError(f"expected a 2-D array of rows and columns, but got shape {array.shape}")
        data = {f"x{index}": column for index, column in enumerate(array.T)}
    return Table(_columns(data), "the data")


def _columns(data: Mapping[Any, Any]) -> dict[str, np.ndarray]:
    arrays = {str(name): np.asarray(data[name]) for name in data}
    shapes = {cells.shape for cells in arrays.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
        raise InputError("the columns should be one-dimensional, equally long and not empty")
    return {name: cells if cells.dtype.kind in "biuf" else _as_text(cells) for name, cells in arrays.items()}


def _as_text(cells: np.ndarray) -> np.ndarray:
    if cells.dtype == object:
        missing = [not isinstance(cell, str) and str(cell) in ("None", "nan", "NaT", "<NA>") for cell in cells]
        cells = np.where(missing, "", cells)
    return _stripped(cells)


def _stripped(cells: np.ndarray) -> np.ndarray:
    return np.strings.strip(cells.astype(np.dtypes.StringDType()))
