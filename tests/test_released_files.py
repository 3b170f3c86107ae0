"""Files written by each released format version, which every later release must open. Never regenerate them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import slimeneat
from slimeneat.training.volleyball.state import State

FIRST = Path(__file__).parent / "data/format-1"


def test_a_run_resumes_and_reports(cli):
    shutil.copytree(FIRST / "run", "run")
    assert State.load(Path("run")).generation.number == 4
    assert cli("train", "--resume", "run", "--generations", 5).returncode == 0
    assert len(Path("run/metrics.csv").read_text().splitlines()) == 6
    assert cli("report", "run").returncode == 0


def test_an_agent_keeps_its_strength():
    assert slimeneat.evaluate(FIRST / "agent.json", games=2000).mean == pytest.approx(-3.47, abs=0.12)


def test_a_model_keeps_its_predictions():
    table = np.arange(32)[:, None] >> np.arange(5) & 1
    assert np.array_equal(slimeneat.load_model(FIRST / "parity-5.json").predict(table), table.sum(axis=1) % 2)


def test_a_replay_opens_whole(cli):
    assert cli("watch", FIRST / "replay.json", "--save", "again.json").returncode == 0
    assert Path("again.json").read_text() == (FIRST / "replay.json").read_text()
