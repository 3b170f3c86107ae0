import csv
from dataclasses import replace

import numpy as np
import pytest

from slimeneat.agents.evaluation import evaluate
from slimeneat.compute.device import CPU, Backend
from slimeneat.errors import InputError
from slimeneat.game.players import Players
from slimeneat.game.rollout import play
from slimeneat.game.serves import serve_table
from slimeneat.networks.files import document_from_genome
from slimeneat.training.runs import claim
from slimeneat.training.volleyball.config import build_config, preset_names
from slimeneat.training.volleyball.state import VolleyballState
from tests.builders import assert_same, resume, saved_state, train

SMALL = [
    "population.size=16",
    "weight_step.pairs=32",
    "fitness.steps=200",
    "champion.games=8",
    "champion.every=3",
    "policy_step.updates=3",
    "mutation.add_node=0.3",
]


def small(preset="default", *more, **overrides):
    return build_config(preset, assignments=[*SMALL, *more], **overrides)


def metrics(folder):
    """Without the columns that read the clock."""
    with (folder / "metrics.csv").open() as file:
        return [{key: row[key] for key in row if "second" not in key} for row in csv.DictReader(file)]


def assert_same_run(one, other):
    assert_same(replace(saved_state(one), seconds=0), replace(saved_state(other), seconds=0))
    assert (one / "champion.json").read_text() == (other / "champion.json").read_text()
    assert metrics(one) == metrics(other)
    for pattern in ("census.jsonl", "champions/*"):
        ours, theirs = ({path.name: path.read_text() for path in run.glob(pattern)} for run in (one, other))
        assert ours == theirs != {}


@pytest.mark.parametrize("preset", preset_names())
def test_ten_generations_equal_five_and_five_whatever_the_threads(tmp_path, preset):
    train(small(preset, generations=10), tmp_path / "whole", Backend(threads=1))
    train(small(preset, generations=5), tmp_path / "parts", Backend(threads=3))
    resume(tmp_path / "parts", Backend(threads=2), generations=10)
    assert [row["generation"] for row in metrics(tmp_path / "parts")] == [str(n) for n in range(1, 11)]
    assert_same_run(tmp_path / "whole", tmp_path / "parts")


def test_seeds_differ(tmp_path):
    runs = [train(small(generations=1, seed=seed), tmp_path / str(seed)) for seed in (0, 1)]
    assert not np.array_equal(*(run.generation.genomes.genes["weight"][:9] for run in runs))


def test_rows_written_after_the_last_checkpoint_are_replaced(tmp_path):
    train(small(generations=6), tmp_path / "whole")
    train(small(generations=3), tmp_path / "killed")
    with (tmp_path / "killed/metrics.csv").open("a") as file:
        file.write("4,1,2,3,4,5,,6,7,8,9\n5,1,2")
    (tmp_path / "killed/champions/000099.json").write_text("{}")
    (tmp_path / "killed/.partial-0-checkpoint.npz").write_text("half")
    resume(tmp_path / "killed", generations=6)
    assert_same_run(tmp_path / "whole", tmp_path / "killed")
    assert not list(tmp_path.glob("*/.partial*"))


def test_an_exception_saves_the_last_whole_generation(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(small(generations=9), tmp_path, observe=lambda _, row: 1 / (4 - row.generation))
    assert saved_state(tmp_path).generation.number == len(metrics(tmp_path)) == 4


def test_a_run_keeps_its_opponent_and_ancestor_when_their_files_go(tmp_path):
    first = train(small("dx", generations=2), tmp_path / "first")
    spec = str(tmp_path / "first")
    config = small(generations=1, init=spec, opponent=spec)
    assert_same(
        VolleyballState.initial(config).generation.genomes.take([5]).edge_counts(), first.champion.genome.edge_counts()
    )
    train(config, tmp_path / "second")
    (tmp_path / "first/champion.json").unlink()
    second = resume(tmp_path / "second", generations=2)
    assert second.controls == second.opponent.controls == first.controls


def test_a_folder_in_use_is_refused(tmp_path):
    train(small(generations=1), tmp_path)
    with claim(tmp_path), pytest.raises(InputError, match="in use"):
        resume(tmp_path, generations=2)


def test_a_run_moves_between_back_ends(tmp_path, torch_backend):
    train(small("dx", generations=2), tmp_path, CPU)
    resume(tmp_path, torch_backend, generations=3)
    assert resume(tmp_path, CPU, generations=4).generation.number == len(metrics(tmp_path)) == 4


def test_the_default_preset_beats_the_baseline(tmp_path):
    state = train(build_config(generations=100), tmp_path)
    result = evaluate(tmp_path)
    assert result.mean - result.ci95 > 0
    assert state.generation.genomes.hidden_counts().max() > 0


@pytest.mark.parametrize("preset", ["default", "dx"])
def test_presets_learn_on_every_back_end(backend, preset, monkeypatch):
    """All fitness comes from the back end. Whole games are left to numba, where they cost the suite no time."""
    judge = VolleyballState.judge
    monkeypatch.setattr(VolleyballState, "judge", lambda state, outcome, _: judge(state, outcome, CPU))
    state, scores = (
        VolleyballState.initial(build_config(preset, assignments=["fitness.steps=200", "champion.every=1"])),
        [],
    )
    for _ in range(12):
        state, _ = state.advance(backend)
        players = Players(state.generation.genomes, state.controls)
        scores.append(
            play(players, state.opponent, serve_table(0, np.arange(256)), 400, "v1", CPU).clean_steps.mean(axis=0)
        )
    gain = scores[-1] - scores[0]
    assert gain.mean() > 4 * gain.std() / np.sqrt(len(gain))


def test_dx_layered_only_ever_adds_its_three_edges():
    state = VolleyballState.initial(build_config("dx-layered", assignments=["fitness.games=1", "champion.games=1"]))
    start, seen = {(0, 2), (0, 3), (3, 4), (4, 1), (5, 1)}, set()
    for _ in range(12):
        for index in range(170):
            document = document_from_genome(state.generation.genomes.take([index]))
            edges = {(edge["source"], edge["target"]) for edge in document["edges"]}
            assert edges >= start
            assert [node["activation"] for node in document["nodes"]] == ["sigmoid"] + ["tanh"] * 4
            seen |= edges
        state, _ = state.advance(CPU)
    assert seen - start == {(2, 4), (2, 5), (3, 5)}
