"""Damaged files and failing machines. Set FUZZ_CASES for a longer search."""

import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from slimeneat.training.runs import create_run
from tests.builders import saved_state

DATA, CASES = Path(__file__).parent / "data", int(os.environ.get("FUZZ_CASES", 40))
TINY = ["--set=population.size=8", "--set=fitness.steps=50", "--set=champion.games=4", "--device=cpu"]
ODD = [
    None,
    True,
    -1,
    0,
    1,
    3,
    0.5,
    -1e9,
    2**31,
    2**70,
    1e308,
    float("nan"),
    "",
    "tanh",
    "\n",
    "\ud800",
    [],
    [[]],
    {},
    [0],
]


def with_odd_value(rng, value):
    """A JSON value with one part, at any depth, replaced or removed."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return ODD[rng.integers(len(ODD))]
    keys, changed = list(value) if isinstance(value, dict) else range(len(value)), value.copy()
    key = keys[rng.integers(len(keys))]
    if rng.random() < 0.1:
        del changed[key]
    else:
        changed[key] = with_odd_value(rng, value[key])
    return changed


def with_odd_bytes(rng, data):
    start = rng.integers(len(data))
    return data[:start] + rng.bytes(rng.integers(3)) + data[start + rng.choice([0, 1, 2, 30, len(data)]) :]


def damaged_json(rng, data):
    return (
        with_odd_bytes(rng, data) if rng.random() < 0.2 else json.dumps(with_odd_value(rng, json.loads(data))).encode()
    )


def damaged_toml(rng, data):
    lines, values = data.splitlines(), b"-1 0 1e30 nan inf true '' [] [[]] {} 1979-05-27 99999999999999999999".split()
    index = rng.integers(len(lines))
    lines[index] = lines[index].partition(b"=")[0] + b"= " + values[rng.integers(len(values))]
    return with_odd_bytes(rng, data) if rng.random() < 0.3 else b"\n".join(lines)


def damaged_checkpoint(rng, data):
    if rng.random() < 0.2:
        return with_odd_bytes(rng, data)
    with np.load(io.BytesIO(data)) as archive:
        arrays = dict(archive)
    name = "header" if rng.random() < 0.4 else rng.choice(list(arrays))
    array = arrays[name]
    if name == "header":
        arrays[name] = np.frombuffer(damaged_json(rng, array.tobytes()), np.uint8)
    elif rng.random() < 0.4:
        arrays[name] = [array[:-1], array[:0], array[None], array[::-1], array.astype(str), array[0] * 1.0][
            rng.integers(6)
        ]
    else:
        odd = (
            [np.nan, np.inf, -1, 1e30]
            if array.dtype.kind == "f"
            else [-1, 0, 1, array.max() + 1, np.iinfo(array.dtype).max]
        )
        array.flat[rng.integers(array.size)] = odd[rng.integers(len(odd))]
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


@pytest.mark.parametrize(
    ("sample", "damage", "command"),
    [
        ("format-1/run/champion.json", damaged_json, "eval {file} --games 1"),
        ("format-1/layers.json", damaged_json, "watch {file} --steps 2 --save game.json"),
        ("neat-python.json", damaged_json, "eval {file} --games 1"),
        ("format-1/cartpole.json", damaged_json, "eval {file} --games 1"),
        ("format-1/parity-5.json", damaged_json, "predict {file} ../rows.csv"),
        ("format-1/replay.json", damaged_json, "watch {file} --save game.json"),
        ("format-2/league/config.toml", damaged_toml, "train --config {file} --print-config"),
        ("format-1/run/checkpoint.npz", damaged_checkpoint, "train --resume . --generations 5"),
        ("format-2/league/checkpoint.npz", damaged_checkpoint, "train --resume . --generations 4"),
        ("format-3/run/checkpoint.npz", damaged_checkpoint, "train --resume . --generations 5"),
        ("format-3/parity/checkpoint.npz", damaged_checkpoint, "parity --resume . --generations 4"),
        ("format-3/fit/checkpoint.npz", damaged_checkpoint, "fit --resume . --generations 4"),
        ("format-2/env/checkpoint.npz", damaged_checkpoint, "train --resume . --generations 3"),
    ],
)
def test_a_damaged_file_loads_or_gets_one_line(cli, tmp_path, monkeypatch, sample, damage, command):
    Path("rows.csv").write_text("x0,x1,x2,x3,x4\n0,1,0,1,1\n")
    data, name, refused = (DATA / sample).read_bytes(), Path(sample).name, 0
    for seed in range(-1, CASES):
        (tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(tmp_path / str(seed))
        Path(name).write_bytes(data if seed < 0 else damage(np.random.default_rng(seed), data))
        result = cli(*command.format(file=name).split())
        if result.returncode:
            assert seed >= 0
            assert [line[:6] for line in result.stderr.splitlines() if not line.startswith("Compiling")] == ["error:"]
            refused += 1
    assert refused > CASES / 3


def test_a_checkpoint_that_claims_an_absurd_size_is_refused(refusal):
    shutil.copytree(DATA / "format-1/run", "run")
    with np.load("run/checkpoint.npz") as archive:
        np.savez_compressed("bomb.npz", **dict(archive) | {"gene_innovation": np.zeros(10**7, np.int64)})
    with zipfile.ZipFile("run/checkpoint.npz") as honest, zipfile.ZipFile("liar.npz", "w") as liar:
        for name in honest.namelist():
            liar.writestr(name, honest.read(name).replace(b",), }" + b" " * 11, b"0" * 11 + b",), }"))
    for name, cause in (("bomb.npz", "it is compressed"), ("liar.npz", "damaged")):
        shutil.copy(name, "run/checkpoint.npz")
        assert cause in refusal("train", "--resume", "run")


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
def test_a_save_that_runs_out_of_room_loses_nothing(cli):
    import resource

    def train(size, *arguments):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

        command = [sys.executable, "-m", "slimeneat", "train", *arguments]
        return subprocess.run(command, preexec_fn=limit, capture_output=True, text=True).stderr.splitlines()[-1]

    cli("train", *TINY, "--generations", 2, "--out", "run")
    for size, name in ((6000, "census.jsonl"), (20_000, "checkpoint.npz")):
        assert train(size, "--resume=run", "--generations=4", "--device=cpu") == f"error: run/{name}: File too large"
    assert train(6000, *TINY, "--out=new") == "error: new: File too large"
    assert [path.name for path in Path().iterdir()] == ["run"]
    assert saved_state("run").generation.number == 2
    cli("train", "--resume", "run", "--generations", 6)
    cli("train", *TINY, "--generations", 6, "--out", "whole")
    assert Path("run/champion.json").read_text() == Path("whole/champion.json").read_text()
    assert len(Path("run/metrics.csv").read_text().splitlines()) == 7


def test_of_two_runs_that_start_together_one_keeps_the_folder(tmp_path):
    def overtaken(staging):
        (staging / "mine").touch()
        create_run(tmp_path / "run", lambda other: (other / "theirs").touch())

    with pytest.raises(ValueError, match="another run has just taken"):
        create_run(tmp_path / "run", overtaken)
    assert [path.name for path in tmp_path.rglob("*")] == ["run", "theirs"]
