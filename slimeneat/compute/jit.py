"""The three ways a function is compiled: as a rule, a routine or a kernel.

None of them may allocate. That lets numba leave out reference counting, which is a locked instruction per array
per call.
"""

import contextlib
import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINED = {**_OPTIONS, "forceinline": True}
SHARED_FOLDERS = ("compute", "networks")  # a kernel's module imports code only from these and its own folder


def rule(function: Function) -> Function:
    """Plain Python when called on tensors; inlined when called from a kernel."""
    return cast(Function, register_jitable(**INLINED)(function))


def routine(function: Function) -> Function:
    """Called only from kernels, and too large to inline at each use."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """An entry point from Python. It releases the GIL and is cached on disk."""
    # numba checks only the function's own file for edits, but names cache files after the function.
    function.__qualname__ += "_" + _source_digest(Path(inspect.getfile(function)).parent)
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no writable cache folder: compile in every process
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


@functools.cache
def _source_digest(folder: Path) -> str:
    package = Path(__file__).parent.parent
    digest = hashlib.sha256()
    for source in (folder, *(package / name for name in SHARED_FOLDERS)):
        for path in sorted(source.glob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
