"""What a save may replace, and saves on a system that will not replace an open file."""

import json
from pathlib import Path

import numpy as np
import pytest

import slimeneat
from slimeneat import InputError
from tests.training.test_functions import xor


def savers():
    from torch import nn

    rows = np.arange(30.0)[:, None]
    population = slimeneat.Population(2, 1, size=5)
    return {
        "network": lambda file: population.ask()[0].save(file, overwrite=True),
        "population": population.save,
        "model": slimeneat.fit(rows, rows[:, 0] ** 2, generations=1).model.save,
        "mlp": lambda file: slimeneat.save_mlp([nn.Linear(12, 3)], file),
    }


def test_a_save_replaces_only_a_file_of_its_own_kind(tmp_path):
    kinds = savers()
    (tmp_path / "notes").write_text("my thesis")
    (tmp_path / "other json").write_text(json.dumps({"layers": []}))
    (tmp_path / "folder").mkdir()
    for name, save in kinds.items():
        save(tmp_path / name)
    for name, save in kinds.items():
        for path in tmp_path.iterdir():
            before = path.is_file() and path.read_bytes()
            if path.name == name:
                save(path)
                continue
            with pytest.raises(InputError, match="already exists"):
                save(path)
            assert before == (path.is_file() and path.read_bytes())


@pytest.fixture
def held(monkeypatch):
    """Names of files that, as on Windows, can be read but neither replaced nor written."""
    names, replace, open_ = set(), Path.replace, Path.open

    def check(path):
        if Path(path).name in names:
            raise PermissionError(13, "in use by another process", str(path))

    monkeypatch.setattr(Path, "replace", lambda self, target: check(target) or replace(self, target))
    monkeypatch.setattr(
        Path, "open", lambda self, mode="r", *a, **k: ("r" not in mode and check(self)) or open_(self, mode, *a, **k)
    )
    return names


def files_of(folder):
    def without_times(path):
        return [line.split(",")[4:] for line in path.read_text().splitlines()]

    paths = [path for path in Path(folder).iterdir() if path.is_file() and path.name != "checkpoint.npz"]
    return {path.name: without_times(path) if path.suffix == ".csv" else path.read_text() for path in paths}


@pytest.mark.parametrize("name", ["metrics.csv", "champion.json", "checkpoint.npz", "config.toml"])
def test_a_run_goes_on_while_a_file_is_held_open_and_loses_nothing(held, tmp_path, capsys, name):
    slimeneat.evolve(xor, 2, 1, generations=12, out=tmp_path / "whole")
    slimeneat.evolve(xor, 2, 1, generations=3, out=tmp_path / "run")
    held.add(name)
    for generations in (6, 9):
        run = slimeneat.evolve(xor, resume=tmp_path / "run", generations=generations)
        assert f"{name} is open in another program" in capsys.readouterr().err
        assert xor(slimeneat.load_network(tmp_path / "run")) == run.fitness
    held.clear()
    slimeneat.evolve(xor, resume=tmp_path / "run", generations=12)
    assert files_of(tmp_path / "run") == files_of(tmp_path / "whole")


def test_a_save_waits_for_a_file_that_is_held_for_a_moment(held, tmp_path, monkeypatch):
    first, second = slimeneat.Population(2, 1).ask()[:2]
    first.save(tmp_path / "best.json")
    held.add("best.json")
    monkeypatch.setattr("time.sleep", lambda _: held.clear())
    second.save(tmp_path / "best.json", overwrite=True)
    assert xor(slimeneat.load_network(tmp_path / "best.json")) == xor(second)
