"""Running a step of in-place tensor work many times: fused by `torch.compile`, and replayed as a CUDA graph."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import torch

Step = Callable[[], None]


def can_fuse(device: torch.device) -> bool:
    """On the CPU, fusing needs a C++ compiler and still trails numba, so torch runs eagerly there."""
    return device.type == "cuda" and find_spec("triton") is not None


@functools.cache
def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled once, for tensors of any size."""
    from torch._dynamo import config
    from torch.fx.experimental import _config as shape_config

    compiled = torch.compile(function, fullgraph=True, dynamic=True)

    def call(*arguments: Any) -> Any:
        # Duck shapes would tie sizes that happen to be equal at first, and compile again once they differ.
        # Each list of features is a program of its own, and the default limit on those is 8.
        with shape_config.patch(use_duck_shape=False), config.patch(recompile_limit=256):  # type: ignore[attr-defined]
            return compiled(*arguments)

    return call


@contextmanager
def stepping(threads: int | None = None) -> Iterator[None]:
    """The settings that steps run under, restored afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        with torch.no_grad():
            yield
    finally:
        torch.set_num_threads(before)


def first_step(step: Step, device: torch.device) -> Step:
    """Take one step, and return the quickest way to take more."""
    if device.type != "cuda":
        step()
        return step
    main, side = torch.cuda.current_stream(device), _side_stream(device)
    side.wait_stream(main)
    with torch.cuda.stream(side):
        step()  # compiles and tunes the kernels, which cannot happen during capture
    main.wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        step()  # recorded, not run
    return graph.replay


@functools.cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for good, because cuBLAS keeps a workspace for every stream that it meets."""
    return torch.cuda.Stream(device)


def memory_budget(device: torch.device) -> int:
    """Bytes that one piece of work may take."""
    if device.type != "cuda":
        return 2**27
    free, _ = torch.cuda.mem_get_info(device)
    return min(2**32, (free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)) // 2)
