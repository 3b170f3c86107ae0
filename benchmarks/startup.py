"""Seconds that commands take with an empty and a full kernel cache, and to obey Ctrl-C: python benchmarks/startup.py"""

import os
import signal
import subprocess
import sys
import tempfile
import time

from timing import best_seconds, header, row


def start(command, folder):
    environment = os.environ | {"NUMBA_CACHE_DIR": folder}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([sys.executable, "-m", "slimeneat", *command.split()], cwd=folder, env=environment, **quiet)


def finish(command, folder):
    started = time.perf_counter()
    if start(command, folder).wait():
        sys.exit(f"{command} failed")
    return time.perf_counter() - started


def interrupt(delay, folder):
    process = start("train --device cpu", folder)
    time.sleep(delay)
    started = time.perf_counter()
    process.send_signal(signal.SIGINT)
    process.wait()
    return time.perf_counter() - started


header("Command", "First time", "Later")
for command in ("--help", "eval baseline --games 32", "train --device cpu --generations 1"):
    with tempfile.TemporaryDirectory() as folder:
        first, later = finish(command, folder), best_seconds(lambda c=command, f=folder: finish(c, f))
        row(f"`{command}`", f"{first:.2f} s", f"{later:.2f} s")
compiling = []
for delay in (0.5, 1, 1.5, 2, 3, 4):
    with tempfile.TemporaryDirectory() as folder:
        compiling.append(interrupt(delay, folder))
with tempfile.TemporaryDirectory() as folder:
    finish("train --device cpu --generations 1", folder)
    training = [interrupt(delay, folder) for delay in (1, 1.5, 2, 3, 4)]
row("Ctrl-C during `train`, slowest", f"{max(compiling):.2f} s", f"{max(training):.2f} s")
