"""Reading a CSV file. Its header is found by the names that it must hold, and every line after it is a row."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slimeneat.errors import InputError
from slimeneat.training.tables import numbers
from slimeneat.training.tables.cells import TEXT
from slimeneat.training.tables.encoding import counted
from slimeneat.training.tables.table import ColumnError, Conventions, Table, absence, check_names, folded, stripped

MAX_CSV_BYTES, MAX_COLUMNS = 200 * 2**20, 100_000
UNNAMED = "unnamed column "
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252"]  # among more, a table has too few words to tell
_DELIMITERS = "\t;,|"  # a single column gets the first, which leaves its commas alone
_TITLE_ROWS, _TITLE_CHARACTERS = 30, 2**22
_BATCH_CELLS = 2**16
_END = "\0"  # a last line of our own, which a quote that is never closed would swallow
_TOTAL = re.compile(r"((grand |sub)?totaa?l[se]?|sum|summe|gesamt(ergebnis)?|average|mean):?", re.IGNORECASE)
_FEWEST_SUMMED = 8
_QUOTE_IT = "a cell that holds the delimiter needs quotes"

Row = tuple[int, list[str]]  # the line that it begins on, and its cells


class Header(NamedTuple):
    delimiter: str
    above: list[Row]
    line: int
    names: list[str]

    @property
    def named(self) -> int:
        return len(self.names) - self.names.count("")


def read_csv(path: Path, wanted: Collection[str], conventions: Conventions) -> Table:
    """Read a file whose header should hold the names `wanted`."""
    text, notes = _read_text(path, conventions.encoding)
    header = _find_header(text, wanted, path)
    check_names([name for name in header.names if name], f"{path}, line {header.line}")
    notes += _title_notes(header, path)
    lines, cells = _body(text, header, conventions, path)
    del text
    table = _as_table(header._replace(names=header.names[: len(cells)]), lines, cells, path)
    table = replace(table, conventions=conventions, notes=(*notes, *table.notes))
    _refuse_totals(table, wanted)
    return table


def _as_table(header: Header, lines: np.ndarray, cells: list[np.ndarray], path: Path) -> Table:
    """Leave out blank rows, repeated headers and empty columns with no name. It empties `cells`, to save memory."""
    notes = []
    names = [name or f"{UNNAMED}{index + 1}" for index, name in enumerate(header.names)]
    is_header = np.all([column == name for column, name in zip(cells, header.names, strict=True)], axis=0)
    if is_header.any():
        notes.append(f"Skipped the header where it is repeated, first on line {lines[is_header][0]}.")
    filled = np.any([column != "" for column in cells], axis=0)
    if not (filled & ~is_header).any():
        raise InputError(f"{path} has no rows of data below its header, line {header.line}")
    end = np.flatnonzero(filled)[-1] + 1  # spreadsheets leave blank rows below a table
    filled = (filled | (len(cells) == 1))[:end] & ~is_header[:end]  # in a lone column, a blank row is a missing cell
    columns = {}
    for name, given_name in zip(names, header.names, strict=True):
        column = cells.pop(0)[:end]
        if given_name or (column != "").any():
            columns[name] = column if filled.all() else column[filled]
    likely_decimal = "." if header.delimiter == "," else None
    lines = lines[:end][filled]
    return Table(columns, str(path), lines=lines, filled=filled, likely_decimal=likely_decimal, notes=tuple(notes))


def _read_text(path: Path, encoding: str | None) -> tuple[str, list[str]]:
    import chardet

    if not path.exists() or path.is_dir():
        raise InputError(f"cannot read {path}: there is no such file")
    with path.open("rb") as file:
        data = file.read(MAX_CSV_BYTES + 1)
    if len(data) > MAX_CSV_BYTES:
        raise InputError(f"{path} is larger than {MAX_CSV_BYTES >> 20} MB")
    found = encoding or chardet.detect(data, max_bytes=MAX_CSV_BYTES, include_encodings=_ENCODINGS)["encoding"]
    try:
        text = data.decode(found or "utf-8")
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r:.40}; cp1250, cp1251, cp932 and gbk are usual") from None
    except UnicodeError:
        advice = "save it as CSV in UTF-8, or name its --encoding"
        raise InputError(f"{path} is not text in {encoding or 'UTF-8, UTF-16 or cp1252'}; {advice}") from None
    is_guess = found == "Windows-1252" and not encoding
    notes = [f"Read {path} as cp1252. If its letters come out wrong, name its --encoding."] if is_guess else []
    return unicodedata.normalize("NFC", text).replace("\0", "").replace("\ufeff", ""), notes


def _rows(text: str, delimiter: str, path: Path) -> Iterator[Row]:
    source = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # any kind of line end, in a byte a letter
    reader = csv.reader(itertools.chain(source, [_END]), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and _swallows_rows(cells, delimiter):
                advice = 'delete it, or write it as """"'
                raise InputError(f"{path}, line {line}: a quote opens a cell that swallows the next row; {advice}")
            if cells == [_END]:
                return
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(f"{path}, line {line}: a cell is too long; is a quote left open?") from None


def _swallows_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a row of several lines is really several rows, which a stray quote has joined."""
    if cells[-1].endswith(_END):
        return True
    cell = next(cell for cell in cells if "\n" in cell)
    is_prose = cell.count(delimiter) == cell.count(f"{delimiter} ") and not cell.startswith(delimiter)
    counts = {line.count(delimiter) for line in delimiter.join(cells).split("\n") if line.strip()}
    return counts == {len(cells) - 1} and not is_prose


def _find_header(text: str, wanted: Collection[str], path: Path) -> Header:
    """Return the first row that holds most of the names, under the delimiter that splits it most."""
    keys = set(map(folded, wanted))

    def found(header: Header) -> int:
        return len(keys.intersection(map(folded, header.names)))

    candidates = [header for delimiter in _DELIMITERS for header in _possible_headers(text, delimiter, path)]
    if not candidates:
        raise InputError(f"{path} has no header or rows")
    # A lone cell is more likely a title.
    header = max(candidates, key=lambda each: (found(each), each.named > 1, -each.line, each.named, len(each.names)))
    if len(header.names) > MAX_COLUMNS:
        raise InputError(f"{path} has more than {MAX_COLUMNS:,} columns")
    if not found(header):
        raise InputError(f"{path}: {absence(next(iter(wanted)), header.names)}")
    return header


def _possible_headers(text: str, delimiter: str, path: Path) -> Iterator[Header]:
    above: list[Row] = []
    with suppress(InputError):  # the body's reader will say so, if this is the delimiter
        for line, cells in itertools.islice(_rows(text[:_TITLE_CHARACTERS], delimiter, path), _TITLE_ROWS):
            names = [cell.strip() for cell in cells]
            if any(names):
                yield Header(delimiter, above.copy(), line, names)
                above.append((line, names))


def _title_notes(header: Header, path: Path) -> list[str]:
    """Say what is skipped above the header, unless some of it may be data."""
    full_rows = 0
    for line, cells in header.above:
        values = [cell for cell in cells if cell]
        count = numbers.count_in(values)
        is_full = len(values) >= header.named
        full_rows += is_full and len(values) > 2  # export details come in pairs, and one full row may name groups
        if count > 1 or (is_full and count) or full_rows > 1:
            problem = f"this looks like a row, but the header is on line {header.line}"
            raise InputError(f"{path}, line {line}: {problem}; delete what is above the header")
    return [f"Skipped the title above the header, which is on line {header.line}."] if header.above else []


def _body(text: str, header: Header, conventions: Conventions, path: Path) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the line of each row below the header, and their columns."""

    def below() -> Iterator[Row]:
        return (row for row in _rows(text, header.delimiter, path) if row[0] > header.line)

    width = _row_width(next((cells for _, cells in below() if "".join(cells).strip()), []), header)
    rows = below()
    line_batches = [np.empty(0, int)]
    cell_batches: list[np.ndarray] = [np.empty((0, width), TEXT)]
    while batch := list(itertools.islice(rows, 1 + _BATCH_CELLS // width)):
        batch = [row if len(row[1]) == width else _blank_row(row, width, header, path) for row in batch]
        batch = [row for row in batch if row[1]]
        line_batches.append(np.array([line for line, _ in batch], int))
        cells = np.array([cell for _, cells in batch for cell in cells], TEXT)
        cell_batches.append(stripped(cells, conventions).reshape(-1, width))
    lines = np.concatenate(line_batches)
    columns = [np.concatenate([cells[:, index] for cells in cell_batches]) for index in range(width)]
    for column in columns[len(header.names) :]:
        if (is_filled := column != "").any():
            raise InputError(f"{path}, line {lines[is_filled][0]} has a cell beyond the header's last; {_QUOTE_IT}")
    return lines, columns[: len(header.names)]


def _row_width(first_row: list[str], header: Header) -> int:
    """Return how many cells every row must have. That may differ from the header's count by empty cells at the end."""
    shared = min(len(first_row), len(header.names))
    has_surplus = "".join(first_row[shared:] + header.names[shared:]).strip()
    return len(header.names) if has_surplus else len(first_row)


def _blank_row(row: Row, width: int, header: Header, path: Path) -> Row:
    """Refuse a row of the wrong width, unless it is blank. With no delimiter either, it is no row and gets no cells."""
    line, cells = row
    if not "".join(cells).strip():
        return line, [""] * width if len(cells) > 1 or width == 1 else []
    advice = "complete the row, or delete it"
    if len(cells) > width:
        other_cause = "a column of row names needs a name" if line == header.line + 1 else "a second table its own file"
        advice = f"{_QUOTE_IT}, and {other_cause}"
    others = f"the header on line {header.line}" if width == len(header.names) else "the first row"
    raise InputError(f"{path}, line {line} has {counted(len(cells), 'cell')}, but {others} has {width}; {advice}")


def _refuse_totals(table: Table, wanted: Collection[str]) -> None:
    """Refuse a last row that is called a total, or that holds the sum of a wanted column."""
    first = next(iter(table.columns.values()))
    is_named = _TOTAL.fullmatch(first[-1]) and len(first) > _FEWEST_SUMMED and first[-1] not in first[:-1]
    if is_named or any(_ends_in_its_sum(table, name) for name in wanted):
        raise InputError(f"{table.origin}, {table.where(len(table) - 1)} sums up the rows above it; delete it")


def _ends_in_its_sum(table: Table, name: str) -> bool:
    with suppress(ColumnError):  # which is reported with the others when the column is used
        if table.kind(name := table.find(name)) == "number":
            values = table.numbers(name)
            terms = values[:-1][np.abs(values[:-1]) > 0]
            is_largest = len(terms) >= _FEWEST_SUMMED and values[-1] > 2.1 * terms.max()  # not a doubling series
            return bool(is_largest and np.isclose(values[-1], terms.sum(), rtol=1e-3))
    return False
