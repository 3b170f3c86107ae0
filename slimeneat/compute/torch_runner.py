"""Running a step of in-place tensor work many times: fused by `torch.compile`, and replayed as a CUDA graph."""

import functools
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

Step = Callable[[], None]


@functools.cache
def can_fuse(device: torch.device) -> bool:
    """On the CPU, fusing needs a C++ compiler and still trails numba, so torch runs eagerly there."""
    if device.type != "cuda":
        return False
    try:
        torch.compile(lambda x: x.cos() + 1, fullgraph=True)(torch.zeros(8, device=device))
    except RuntimeError as error:  # Triton is missing, lacks a C compiler, or does not support this GPU
        cause = str(error).strip().partition("\n")[0]
        warnings.warn(f"torch.compile failed, so games run unfused and far slower: {cause}", stacklevel=1)
        return False
    return True


@functools.cache
def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiled once, for tensors of any size."""
    from torch._dynamo import config
    from torch.fx.experimental import _config as shape_config

    compiled = torch.compile(function, fullgraph=True, dynamic=True)

    def call(*arguments: Any) -> Any:
        with (
            # Duck shapes would tie sizes that happen to be equal at first, and compile again once they differ.
            shape_config.patch(use_duck_shape=False),  # type: ignore[attr-defined]
            # The rules' constants should be folded in, and each list of features is a program of its own.
            config.patch(specialize_float=True, recompile_limit=256),
        ):
            return compiled(*arguments)

    return call


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """torch's thread count is the whole process's, so it is put back afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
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
