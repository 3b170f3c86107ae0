"""The GPU tests, then the GPU benchmark beside EvoJAX and this machine's CPU: python benchmarks/gpu.py"""

import subprocess
import sys
from pathlib import Path

import learning
import rollouts

from slimeneat.backends.choice import choose_backend
from slimeneat.errors import InputError

try:
    gpu = choose_backend("cuda")
except InputError as error:
    sys.exit(f"error: {error}")
tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "gpu"], cwd=Path(__file__).parent.parent)
for device in ("cuda", "cpu"):
    learning.main([0, 1], seconds=30, device=device)
rollouts.main(gpu, shapes=[[8]])
sys.exit(tests.returncode)
