"""A table made ready to learn from: encoded, and split into training, validation and test rows."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from slimeneat.errors import InputError
from slimeneat.networks.rows import Rows, class_targets
from slimeneat.training.tables.encoding import MAX_INPUTS, Column, Encoding, Target, counted, listed
from slimeneat.training.tables.inference import Answers, LeftOut, describe, listed_reasons, read_column, read_target
from slimeneat.training.tables.table import ColumnError, Conventions, Table

MIN_ROWS, MAX_CELLS = 10, 30_000_000
_TRAINING, _VALIDATION, _TEST = range(3)
_DEALING = _TRAINING, _VALIDATION, _TRAINING, _TEST, _TRAINING


class Roles(NamedTuple):
    """What the user says that columns are for."""

    target: str
    task: str
    ignore: Collection[str]
    categorical: Collection[str]
    keep: Collection[str]


class Examples(NamedTuple):
    encoding: Encoding
    rows: Rows
    parts: Sequence[np.ndarray]  # the indices of the training, validation and test rows
    notes: list[str]  # sentences on how the table was read


def prepare(table: Table, roles: Roles, settle: int, seed: int, parts: Sequence[np.ndarray] | None) -> Examples:
    """Encode the rows that have a target. Without `parts`, they are split at random."""
    roles = _as_spelt_in(table, roles)
    target, values = _read_target(table, roles)
    known = np.flatnonzero(~np.isnan(values))
    values = values[known]
    if parts is None:
        if len(known) < MIN_ROWS:
            count = counted(len(known), "row")
            raise InputError(f"{table.origin} has {count} with a target; fitting needs at least {MIN_ROWS}")
        parts = split(values, bool(target.classes), seed)

    outcomes = table.each(partial(_read_input, table, roles, known[parts[_TRAINING]]), _input_names(table, roles))
    columns = [outcome for outcome in outcomes if isinstance(outcome, Column)]
    left_out = [outcome for outcome in outcomes if isinstance(outcome, LeftOut)]
    _check_size(table, columns, left_out, target.width)

    if target.classes:
        targets = class_targets(values, len(target.classes))
    else:
        training = values[parts[_TRAINING]]
        target = Target(name=target.name, centre=training.mean(), scale=training.std() or values.std() or 1)
        targets = (values[None] - target.centre) / target.scale
    given = [name for name in table.columns if name != roles.target]
    encoding = Encoding(
        columns=columns,
        target=target,
        settle=settle,
        array_columns=given if len(given) > len(columns) and not table.is_file else None,
        conventions=Conventions(**table.conventions.model_dump(include={"decimal", "dates", "missing"})),
    )
    inputs = encoding.inputs(table)
    notes = [*table.notes, *describe(columns, left_out, roles.ignore, target), *inputs.notes(known)]
    notes += _target_notes(target, len(table) - len(known), values[parts[_TEST]])
    return Examples(encoding, Rows(inputs[known][None], targets, bool(target.classes)), parts, notes)


def _as_spelt_in(table: Table, roles: Roles) -> Roles:
    table.each(table.find, [roles.target, *roles.ignore, *roles.categorical, *roles.keep])
    target = table.find(roles.target)
    ignore, categorical, keep = ([*map(table.find, names)] for names in (roles.ignore, roles.categorical, roles.keep))
    if target in ignore:
        raise InputError(f"{target!r} is the target, so it cannot be ignored")
    return Roles(target, roles.task, ignore, table.categorical.union(categorical), keep)


def _input_names(table: Table, roles: Roles) -> list[str]:
    return [name for name in table.columns if name != roles.target and name not in roles.ignore]


def _read_target(table: Table, roles: Roles) -> Answers:
    """Read the target, or refuse it together with whatever is wrong with the inputs."""
    read = partial(read_target, table, roles.target, roles.task, roles.target in roles.categorical)
    try:
        return read()
    except ColumnError:
        rows = np.arange(len(table))
        others = (partial(_read_input, table, roles, rows, name) for name in _input_names(table, roles))
        reads: list[Callable[[], object]] = [read, *others]
        table.each(lambda each: each(), reads)
        raise


def _read_input(table: Table, roles: Roles, training: np.ndarray, name: str) -> Column | LeftOut:
    is_alone = len(table.columns) - len(roles.ignore) == 2
    categorical, keep = name in roles.categorical, name in roles.keep
    return read_column(table, name, training, categorical=categorical, keep=keep, is_alone=is_alone)


def _target_notes(target: Target, unanswered: int, tested: np.ndarray) -> list[str]:
    notes = [f"Left out {counted(unanswered, 'row')} with no target."] if unanswered else []
    if untested := [str(label) for code, label in enumerate(target.classes or ()) if code not in tested]:
        notes.append(f"The score says nothing of classes with too few rows to test: {listed(untested)}.")
    return notes


def split(targets: np.ndarray, classify: bool, seed: int, has_test: bool = True) -> list[np.ndarray]:
    """Deal the rows at random to three parts in the ratio 3:1:1, or 3:1:0. Each has its share of each class."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(targets))
    if classify:
        order = order[np.argsort(targets[order], kind="stable")]
    part = np.resize([part for part in _DEALING if has_test or part != _TEST], len(order))
    if classify and has_test:
        for own in np.split(part, np.flatnonzero(np.diff(targets[order])) + 1):
            if len(own) >= 3 and _TEST not in own:  # a rare class can spare one of its two training rows
                own[(own == _TRAINING).argmax()] = _TEST
    return [rng.permutation(order[part == number]) for number in (_TRAINING, _VALIDATION, _TEST)]


def _check_size(table: Table, columns: list[Column], left_out: list[LeftOut], outputs: int) -> None:
    if not columns:
        reasons = f"; it left out {listed_reasons(left_out)}" if left_out else ""
        raise InputError(f"{table.origin} has no column to learn from{reasons}")
    inputs = sum(len(column.input_names) for column in columns)
    if inputs > MAX_INPUTS:
        raise InputError(
            f"{table.origin} gives {inputs:,} inputs, counting categories and gaps; the limit is {MAX_INPUTS:,}"
        )
    if len(table) * max(inputs, outputs) > MAX_CELLS:
        raise InputError(
            f"{table.origin} has more than {MAX_CELLS:,} rows × {'inputs' if inputs > outputs else 'classes'}"
        )
