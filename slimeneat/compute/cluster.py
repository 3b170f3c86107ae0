"""A thin layer over Ray, which does the scheduling and the retries."""

import functools
import logging
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from slimeneat.errors import InputError, require

# Ray reads these when it is imported. Without the first, a local Ray listens on the machine's public address.
_LOCAL_ENVIRONMENT = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
_PATIENCE = 10  # seconds


class Cluster:
    """The Ray that this process is connected to."""

    @property
    def cores(self) -> int:
        import ray

        return max(1, int(ray.cluster_resources().get("CPU", 1)))

    def shares(self, count: int) -> list[np.ndarray]:
        """`range(count)` in a piece per core."""
        return np.array_split(np.arange(count), min(count, self.cores))

    def map(self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> list[Any]:
        """Results come in the order of the calls. A call whose worker dies is run again."""
        import ray

        try:
            return ray.get([_remote_call().remote(function, *arguments) for arguments in calls])
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, InputError):
                raise error.cause from None
            raise


@functools.cache
def _remote_call() -> Any:
    import ray

    return ray.remote(lambda function, *arguments: function(*arguments))


@contextmanager
def connect(address: str | None, cores: int | None = None) -> Iterator[Cluster | None]:
    """Join the Ray at `address`, or start one if it is `local`. A connection that already stands is kept."""
    if address is None:
        yield None
        return
    require("ray", "ray")
    if address == "local":
        os.environ.update(_LOCAL_ENVIRONMENT)
    import ray

    if ray.is_initialized():
        yield Cluster()
        return
    own: dict[str, Any] = {"num_cpus": cores, "include_dashboard": False} if address == "local" else {}
    try:
        if (parts := urlsplit(address if "://" in address else f"//{address}")).port:
            socket.create_connection((parts.hostname, parts.port), _PATIENCE).close()  # Ray would retry for minutes
        ray.init(address, logging_level=logging.ERROR, **own)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Ray cluster at {address}: {error}") from None
    try:
        yield Cluster()
    finally:
        ray.shutdown()
