"""Which back end runs, and on which device."""

import ctypes
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from slimeneat.compute.cluster import Cluster
from slimeneat.compute.threads import core_count
from slimeneat.errors import InputError

_INSTALL_TORCH = "install a CUDA build with: pip install --upgrade --force-reinstall torch (see pytorch.org)"


@dataclass(frozen=True)
class Backend:
    name: str = "numba"
    device: str = "cpu"
    threads: int | None = None  # None takes every core
    cluster: Cluster | None = None  # its machines play the games, in place of this one

    def __str__(self) -> str:
        if self.cluster:
            return f"ray ×{self.cluster.cores}"
        if self.device == "cuda":
            import torch

            return torch.cuda.get_device_name()
        return f"{'cpu' if self.name == 'numba' else 'torch cpu'} ×{self.threads or core_count()}"


CPU = Backend()


def choose_backend(
    device: str = "cpu", name: str | None = None, threads: int | None = None, advise: Callable[[str], None] = print
) -> Backend:
    """`device` is auto, cpu or cuda. Without a `name`, take the faster back end on that device."""
    if device == "cuda":
        if name == "numba":
            raise InputError("the numba back end runs only on the CPU; use --backend torch with --device cuda")
        if obstacle := _cuda_obstacle():
            raise InputError(f"cannot use --device cuda: {obstacle}")
    elif device == "auto":
        device = "cpu"
        if name != "numba" and has_nvidia_driver():  # asked first, since importing torch takes seconds
            if obstacle := _cuda_obstacle():
                advise(f"Running on the CPU: {obstacle}")
            else:
                device = "cuda"
    if name == "torch" and not find_spec("torch"):
        raise InputError("the torch back end needs torch; install it with: pip install torch")
    return Backend(name or ("torch" if device == "cuda" else "numba"), device, threads)


def _cuda_obstacle() -> str | None:
    if not has_nvidia_driver():
        return "this machine has no NVIDIA driver"
    if not find_spec("torch"):
        return "the GPU needs torch; install it with: pip install torch"
    import torch

    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} was built without CUDA; {_INSTALL_TORCH}"
    if not torch.cuda.is_available():
        return "torch finds no CUDA GPU"
    try:  # `is_available` only counts cards, and a build has no kernels for one that is too old or too new
        torch.ones(8, device="cuda").cos().sum().item()
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0]
        return f"torch {torch.__version__} cannot run on this GPU: {cause}"
    return None


def has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
