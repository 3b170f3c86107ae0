"""A fitted model: a network file with a `model` section."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from slimeneat.errors import InputError
from slimeneat.files import validate, write_text
from slimeneat.networks.files import document_from_genome, dump_document, genome_from_document, read_network_document
from slimeneat.networks.genomes import Genomes
from slimeneat.training.supervised.encoding import Encoding
from slimeneat.training.supervised.responses import predictions
from slimeneat.training.supervised.rows import Rows
from slimeneat.training.supervised.tables import as_table


@dataclass(frozen=True)
class Predictor:
    network: Genomes
    encoding: Encoding

    def predict(self, data: Any) -> np.ndarray:
        """`data` is a mapping or data frame of columns in any order, or a 2-D array with them in the fitted order."""
        table = as_table(data)
        if not hasattr(data, "keys") and table is not data:
            names = [column.name for column in self.encoding.columns]
            if len(table.columns) != len(names):
                raise InputError(f"the model takes {len(names)} columns, but the array has {len(table.columns)}")
            table = as_table(dict(zip(names, table.columns.values(), strict=True)))
        rows = Rows(self.encoding.inputs(table), np.empty((0, len(table))), classify=False)
        return self.encoding.target.decode(predictions(self.network, rows, self.encoding.settle))

    def document(self) -> dict[str, Any]:
        return {**document_from_genome(self.network), "model": self.encoding.model_dump(exclude_defaults=True)}

    def save(self, file: str | PathLike[str]) -> None:
        write_text(Path(file), dump_document(self.document()))


def predictor_from_document(document: dict[str, Any], origin: object) -> Predictor:
    network = genome_from_document(document, origin)
    if document.get("model") is None:
        raise InputError(f"{origin} is a network but not a model of a table: it has no 'model' section")
    encoding = validate(Encoding, document["model"], f"{origin}: model")
    if (sum(column.width for column in encoding.columns), encoding.target.width) != (network.inputs, network.outputs):
        raise InputError(f"{origin}: the model's columns do not match its network's inputs and outputs")
    return Predictor(network, encoding)


def load_model(file: str | PathLike[str]) -> Predictor:
    """Read a model's file, or a run folder's champion."""
    path = Path(file)
    return predictor_from_document(read_network_document(path), path)
