"""A model of a table: a network, how columns become its inputs, and how its outputs become predictions."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from slimeneat.errors import InputError
from slimeneat.files import Model, validate, write_text
from slimeneat.networks.activations import LIMIT
from slimeneat.networks.diagram import Diagram, diagram
from slimeneat.networks.files import (
    check_replaceable,
    document_from_genome,
    dump_document,
    genome_from_document,
    read_network_document,
)
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.rows import Rows, class_of, class_targets
from slimeneat.training.tables.table import Table, as_table

MAX_CATEGORIES, MAX_INPUTS = 100, 1000
_MOST_NUMBERED_CLASSES = 20


class Column(Model):
    """Numbers enter as `(value − centre) / scale`; categories as one input each, 1 for the row's own and else 0."""

    name: str
    centre: float = 0.0
    scale: float = Field(default=1.0, gt=0)
    categories: list[str] | None = Field(default=None, min_length=1, max_length=MAX_CATEGORIES)

    @staticmethod
    def learn(table: Table, name: str, training: np.ndarray, categorical: bool) -> Column:
        if not categorical:
            values = table.numbers(name)[training]
            return Column(name=name, centre=values.mean(), scale=values.std() if np.ptp(values) else 1.0)
        categories = sorted(set(map(str, table.cells(name).tolist())))
        if len(categories) > MAX_CATEGORIES:
            raise InputError(
                f"{table.origin}, column {name!r}: {len(categories):,} labels, such as {categories[0]!r:.40}; "
                f"the limit is {MAX_CATEGORIES}, so leave it out with --ignore"
            )
        return Column(name=name, categories=categories)

    @property
    def width(self) -> int:
        return len(self.categories) if self.categories else 1

    def encode(self, table: Table) -> np.ndarray:
        if self.categories:
            return table.codes(self.name, self.categories)[:, None] == np.arange(self.width)
        values = table.numbers(self.name)
        scaled = (values - self.centre) / self.scale
        if len(far := values[np.abs(scaled) > LIMIT]):
            fault = f"{far[0]:g} is over {LIMIT:,.0f} standard deviations from the rows that the model learns from"
            raise InputError(f"{table.origin}, column {self.name!r}: {fault}")
        return scaled[:, None]


class Target(Model):
    """With `classes`, the prediction is one of them; without, it is `centre + scale · output`."""

    name: str
    centre: float = 0.0
    scale: float = 1.0
    classes: list[str] | list[int] | None = Field(default=None, min_length=2, max_length=MAX_CATEGORIES)

    @staticmethod
    def learn(table: Table, name: str, training: np.ndarray, task: str, categorical: bool) -> Target:
        classes: list[str] | list[int] | None = None
        if task == "regress" or (not categorical and table.is_numeric(name)):
            distinct = np.unique(table.numbers(name))
            most = MAX_CATEGORIES if task == "classify" else _MOST_NUMBERED_CLASSES
            if task != "regress" and len(distinct) <= most and (distinct % 1 == 0).all():
                classes = list(map(int, distinct))
            elif task != "classify":
                return Target(**Column.learn(table, name, training, False).model_dump(exclude={"categories"}))
        classes = classes or Column.learn(table, name, training, True).categories or []
        if len(classes) < 2:
            raise InputError(f"{table.origin}, column {name!r}: every row is the same, so there is nothing to learn")
        return Target(name=name, classes=classes)

    @property
    def width(self) -> int:
        return len(self.classes) if self.classes and len(self.classes) > 2 else 1

    def encode(self, table: Table) -> np.ndarray:
        if not self.classes:
            return ((table.numbers(self.name) - self.centre) / self.scale)[None]
        if isinstance(self.classes[0], int):
            classes = np.searchsorted(np.array(self.classes, float), table.numbers(self.name))
            return class_targets(classes, len(self.classes))
        return class_targets(table.codes(self.name, list(map(str, self.classes))), len(self.classes))

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return np.array(self.classes)[class_of(outputs)] if self.classes else self.centre + self.scale * outputs[0]


class Encoding(Model):
    columns: list[Column] = Field(min_length=1, max_length=MAX_INPUTS)
    target: Target
    settle: int = Field(ge=1, le=100)

    @staticmethod
    def learn(
        table: Table, target: str, training: np.ndarray, settle: int, task: str, categorical: Collection[str]
    ) -> Encoding:
        """Work out each column's encoding. Scaling comes from the training rows alone."""
        table.check_has(categorical)
        goal = Target.learn(table, target, training, task, target in categorical)
        names = [name for name in table.columns if name != target]
        columns = [Column.learn(table, n, training, n in categorical or not table.is_numeric(n)) for n in names]
        if not 1 <= (width := sum(column.width for column in columns)) <= MAX_INPUTS:
            raise InputError(f"{table.origin} gives {width:,} inputs, counting each category; use 1 to {MAX_INPUTS:,}")
        return Encoding(columns=columns, target=goal, settle=settle)

    def names(self) -> tuple[list[str], list[str]]:
        """Name the network's inputs and outputs."""
        inputs = [[f"{c.name} = {label}" for label in c.categories] if c.categories else [c.name] for c in self.columns]
        outputs = self.target.classes if self.target.width > 1 and self.target.classes else [self.target.name]
        return [name for names in inputs for name in names], list(map(str, outputs))

    def file_sections(self) -> dict[str, Any]:
        return {"model": self.model_dump(exclude_defaults=True)}

    def inputs(self, table: Table) -> np.ndarray:
        return np.concatenate([column.encode(table).astype(np.float32) for column in self.columns], axis=1)

    def rows(self, table: Table) -> Rows:
        return Rows(self.inputs(table)[None], self.target.encode(table), classify=bool(self.target.classes))


@dataclass(frozen=True)
class Predictor:
    network: Genomes
    encoding: Encoding

    def predict(self, data: Any) -> np.ndarray:
        """Predict each row of `data`: a mapping or data frame of columns, or a 2-D array in the fitted order."""
        table = as_table(data)
        if not hasattr(data, "keys") and table is not data:
            names = [column.name for column in self.encoding.columns]
            if len(table.columns) != len(names):
                raise InputError(f"the model takes {len(names)} columns, but the array has {len(table.columns)}")
            table = as_table(dict(zip(names, table.columns.values(), strict=True)))
        rows = Rows.unlabelled(self.encoding.inputs(table))
        return self.encoding.target.decode(rows.predictions(self.network, self.encoding.settle))

    def diagram(self) -> Diagram:
        return diagram(self.network, *self.encoding.names())

    def save(self, file: str | PathLike[str]) -> None:
        """Write the model to `file`, for `load_model`. It may replace only another model."""
        document = document_from_genome(self.network) | self.encoding.file_sections()
        check_replaceable(Path(file), document)
        write_text(Path(file), dump_document(document))


def predictor_from_document(document: dict[str, Any], origin: object) -> Predictor:
    network = genome_from_document(document, origin)
    if document.get("model") is None:
        raise InputError(f"{origin} is a network but not a model of a table: it has no 'model' section")
    encoding = validate(Encoding, document["model"], f"{origin}: model")
    if (sum(column.width for column in encoding.columns), encoding.target.width) != (network.inputs, network.outputs):
        raise InputError(f"{origin}: the model's columns do not match its network's inputs and outputs")
    return Predictor(network, encoding)


def load_model(file: str | PathLike[str]) -> Predictor:
    """Read a model from `file`, which is a model's file or a run folder."""
    path = Path(file)
    return predictor_from_document(read_network_document(path), path)
