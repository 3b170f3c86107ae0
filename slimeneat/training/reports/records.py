"""Reading a run folder, which may still be being written."""

from __future__ import annotations

import csv
import json
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from slimeneat.agents.files import player_from_document
from slimeneat.errors import InputError
from slimeneat.files import read_document, validate
from slimeneat.networks.diagram import Diagram, diagram
from slimeneat.networks.files import genome_from_document, read_network_document
from slimeneat.training.census import Census
from slimeneat.training.evolution.settings import Evolution
from slimeneat.training.run_log import champions_of
from slimeneat.training.runs import CENSUS_FILE, CONFIG_FILE, METRICS_FILE, RESULT_FILE
from slimeneat.training.supervised.predictor import predictor_from_document


@dataclass(frozen=True)
class Run:
    folder: Path
    config: dict[str, Any]
    settings: Evolution
    metrics: dict[str, np.ndarray]  # by column; an empty cell is NaN
    censuses: list[Census]
    stages: dict[int, dict[str, Any]]  # an early, a middle and the last champion's documents, by generation

    @staticmethod
    def read(folder: Path) -> Run:
        config = read_document(folder / CONFIG_FILE, tomllib.loads, "a TOML config")
        settings = validate(Evolution, {key: config[key] for key in Evolution.model_fields if key in config}, folder)
        try:
            columns, *rows = [*csv.reader(_whole_lines(folder / METRICS_FILE))] or [[]]
            cells = np.array([[cell or "nan" for cell in row] for row in rows], float).reshape(len(rows), len(columns))
            censuses = [Census.model_validate_json(line) for line in _whole_lines(folder / CENSUS_FILE)]
        except ValueError:
            raise InputError(f"{folder}: {METRICS_FILE} or {CENSUS_FILE} is damaged") from None
        champions = champions_of(folder)
        numbers = list(champions)
        chosen = {numbers[0], min(numbers, key=lambda n: abs(n - numbers[-1] / 3)), numbers[-1]} if numbers else set()
        stages = {number: read_network_document(champions[number]) for number in sorted(chosen)}
        return Run(folder, config, settings, dict(zip(columns, cells.T, strict=True)), censuses, stages)

    def diagram(self, generation: int) -> Diagram:
        document = self.stages[generation]
        if "player" in document:
            return player_from_document(document, self.folder).diagram()
        if "model" in document:
            model = predictor_from_document(document, self.folder)
            return diagram(model.network, *model.encoding.names())
        return diagram(genome_from_document(document, self.folder), [], [])


def result_of(folder: Path) -> dict[str, Any]:
    path = folder / RESULT_FILE
    return read_document(path, json.loads, "a result") if path.exists() else {}


def _whole_lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8-sig").split("\n")[:-1] if path.exists() else []
