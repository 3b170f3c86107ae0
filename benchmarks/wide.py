"""Every command and public call at three sizes, each in its own process: python benchmarks/wide.py [WORD ...]

A cell has the time, the peak memory of the process and, where a peer did the same job in that process, how many times
longer the peer took. "Cold" is the smallest size with an empty kernel cache. Words choose the rows that contain them.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import best_seconds, header, row
from wide_cases import CALLS

CHEAP = "--set weight_step.pairs=32 --set fitness.steps=100 --set champion.games=8"
COMMANDS = [
    ("--help", (None,)),
    ("train --generations 10 --set population.size={}", (10, 100, 1000)),
    ("train --generations 10 --set fitness.games={}", (4, 50, 500)),
    ("train --generations 3 --set network.hidden=[{}]", (2, 25, 250)),
    ("train --preset squeeze --generations {}", (1, 3, 30)),
    ("train --env MountainCar-v0 --generations 2 --set population.size={}", (10, 100, 1000)),
    ("train --env slimeneat/CartPole-v1 --set goal=501 --generations 10 --set population.size={}", (10, 1000, 10_000)),
    ("train CHEAP --generations {0} --out long{0}", (10, 500, 5000)),
    ("report long{}", (10, 500, 5000)),
    ("report long10 long{0} --out both{0}.html", (500, 5000)),
    ("export long{0} new{0}.py", (10, 5000)),
    ("export long{0} new{0}.onnx", (10, 5000)),
    ("eval champion --games {}", (10, 1000, 10_000)),
    ("eval selfplay dx baseline --games {}", (10, 300, 3000)),
    ("watch dx --steps {0} --save {0}.json", (30, 300, 3000)),
    ("watch dx --steps {0} --save {0}.mp4", (30, 300, 3000)),
    ("watch champion --save points.gif", (None,)),
    ("parity --generations 20 --bits {}", (4, 8, 11)),
    ("fit {0}.csv --target c5 --generations 10 --out model{0}", (100, 10_000, 100_000)),
    ("fit {}.csv --target c5 --generations 3 --method backprop", (100, 10_000, 100_000)),
    ("predict model100 {}.csv", (100, 10_000, 100_000)),
    ("compare --bits 4 --generations 5 --seeds {}", (1, 2)),
    ("self-rate --generations 3 --volleyball-generations 3 --seeds {}", (2, 20)),
]


def measure(arguments, folder, cold):
    """Seconds, peak megabytes and what it printed."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as output:
        environment, started = os.environ | ({"NUMBA_CACHE_DIR": cache} if cold else {}), time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, printed = time.perf_counter() - started, (output.seek(0), output.read().decode())[1]
    if status:
        sys.exit(f"{arguments} failed:\n{printed}")
    return seconds, usage.ru_maxrss / 1024, printed


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def sizes_of(sizes):
    return " / ".join(f"{size:,}" for size in sizes if size is not None)


def command_row(command, sizes, folder):
    def cell(size, cold=False):
        text = command.replace("CHEAP", CHEAP).format(size)
        if cold:
            text = text.replace("--out ", "--out cold").replace("--save ", "--save cold").replace(" new", " cold")
        seconds, megabytes, _ = measure(["-m", "slimeneat", *text.split()], folder, cold)
        return f"{duration(seconds)}, {megabytes:.0f} MB"

    cells = [cell(size) for size in sizes]
    label = f"`{command.split(' --out')[0].format('N')}`"
    row(label, sizes_of(sizes), cell(sizes[0], cold=True).partition(",")[0], *cells, *[""] * (3 - len(cells)))


def call_row(index, folder):
    label, _, peer, sizes = CALLS[index]

    def cell(size):
        _, megabytes, printed = measure([__file__, "--call", str(index), str(size)], folder, False)
        ours, theirs = json.loads(printed.splitlines()[-1])
        return f"{duration(ours)}, {megabytes:.0f} MB" + (f", {theirs / ours:,.1f}×" if theirs else "")

    cold, _, _ = measure([__file__, "--call", str(index), str(sizes[0]), "once"], folder, True)
    row(label, sizes_of(sizes), duration(cold), *map(cell, sizes), peer)


def time_call(index, size, once=False):
    ours, theirs = CALLS[int(index)][1](int(size))
    if once:
        ours()
    else:
        print(json.dumps([best_seconds(ours, 2), theirs and best_seconds(theirs, 1)]))


def main(words, folder):
    for rows in (100, 10_000, 100_000):
        table = np.random.default_rng(rows).normal(size=(rows, 6))
        table[:, 5] = table[:, 0] * table[:, 1] + np.abs(table[:, 2])
        np.savetxt(Path(folder, f"{rows}.csv"), table, "%.6g", ",", header="c0,c1,c2,c3,c4,c5", comments="")
    header("Command", "N", "Cold", "Small", "Usual", "Tenfold")
    for command, sizes in COMMANDS:
        if not words or any(word in command for word in words):
            command_row(command, sizes, folder)
    header("Call; what N counts", "N", "Cold", "Small", "Usual", "Tenfold", "Peer")
    for index, (label, *_) in enumerate(CALLS):
        if not words or any(word in label for word in words):
            call_row(index, folder)


if sys.argv[1:2] == ["--call"]:
    time_call(*sys.argv[2:])
else:
    with tempfile.TemporaryDirectory() as name:
        main(sys.argv[1:], name)
