"""The viewer's frame time, and the time and memory of a video and a long run's report: python benchmarks/showing.py RUN

RUN is a finished default run. The report is of a new, cheap run of 5,000 generations.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pygame

import slimeneat
from slimeneat.replays.replay import record
from slimeneat.replays.viewer import Viewer


def command(text, folder):
    """The peak memory is that of the command or of ffmpeg under it, whichever is larger."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(
        subprocess.Popen([sys.executable, "-m", "slimeneat", *text], cwd=folder, **quiet).pid, 0
    )
    if status:
        sys.exit(f"{text} failed")
    print(f"{text[0]}: {time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1024:.0f} MB", flush=True)


run = Path(sys.argv[1]).resolve()
replay = record(slimeneat.load_agent(run), slimeneat.load_agent("baseline"), ("champion", "baseline"), seed=0)
viewer, surface, seconds = Viewer([lambda: replay]), pygame.Surface((960, 764)), []
for _ in range(1000):
    started = time.perf_counter()
    viewer.tick(1 / 60)
    viewer.paint(surface)
    seconds.append(time.perf_counter() - started)
print(f"{len(replay.scenes) - 1} steps, {len(replay.network.labels)} nodes, {len(replay.network.weight)} edges")
print("frame: median {:.1f} ms, 99th percentile {:.1f} ms".format(*np.percentile(seconds, [50, 99]) * 1000))

with tempfile.TemporaryDirectory() as folder:
    command(["watch", str(run), "--save", "game.mp4"], folder)
    cheap = ["--set=population.size=32", "--set=fitness.steps=100", "--set=champion.games=8"]
    command(["train", "--device=cpu", "--generations=5000", *cheap, "--out=long"], folder)
    command(["report", "long"], folder)
