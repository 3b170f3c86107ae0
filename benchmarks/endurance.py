"""Kills, interruptions and a long run: python benchmarks/endurance.py (POSIX, in the foreground)"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KILLS = 50
CHEAP = "--set=weight_step.pairs=32 --set=fitness.steps=100 --set=champion.games=8"


def start(arguments, folder):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, "-m", "slimeneat", "train", *arguments.split()], cwd=folder, **quiet)


def records(run):
    """All that a run has saved, without the columns that read the clock."""
    rows = [line.split(",") for line in (run / "metrics.csv").read_text().splitlines()]
    files = [run / "champion.json", run / "census.jsonl", *sorted(run.glob("champions/*"))]
    return [row[:1] + row[2:3] + row[4:] for row in rows], [path.read_text() for path in files]


def kills(folder):
    """Each comes at a random time, but half of them then wait until a save has begun."""
    run, rng, mid_save = folder / "killed", random.Random(0), 0
    start(f"{CHEAP} --generations 1 --out killed", folder).wait()
    for number in range(KILLS):
        leftovers, process = set(run.rglob(".partial-*")), start("--resume killed --generations 999999", folder)
        time.sleep(rng.uniform(0.5, 3.5))
        while not number % 2 and not set(run.glob(".partial-*")) - leftovers and process.poll() is None:
            pass
        process.kill()
        assert process.wait() == -signal.SIGKILL, "the run did not resume"
        mid_save += bool(set(run.rglob(".partial-*")) - leftovers)
    total = len(records(run)[0]) + 5
    start(f"--resume killed --generations {total}", folder).wait()
    start(f"{CHEAP} --generations {total} --out whole", folder).wait()
    same = records(run) == records(folder / "whole")
    print(f"{KILLS} kills, {mid_save} inside a save, {total} generations; equal to an unbroken run: {same}")


def interruption(delay, folder):
    process = start("--device=cpu", folder)
    time.sleep(delay)
    started = time.perf_counter()
    process.send_signal(signal.SIGINT)
    process.wait()
    return time.perf_counter() - started


def long_run(folder):
    process, metrics, resident = (
        start(f"{CHEAP} --generations 5100 --out long", folder),
        folder / "long/metrics.csv",
        [],
    )
    for generation in (1000, 2000, 3000, 4000):
        while not metrics.exists() or metrics.read_text().count("\n") < generation:
            time.sleep(0.2)
        resident.append(int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) // 1024)
    peak = os.wait4(process.pid, 0)[2].ru_maxrss // 1024
    print(f"MB resident at each 1,000th generation: {resident}; the peak over 5,100: {peak}")


with tempfile.TemporaryDirectory() as name:
    kills(Path(name))
    print(f"slowest Ctrl-C: {max(interruption(delay, name) for delay in (0.5, 1, 1.5, 2, 3)):.2f} s")
    long_run(Path(name))
