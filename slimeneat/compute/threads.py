"""Spreading kernel calls over the cores.

numba's own `parallel=True` kills forked children and resets torch's thread count, so serial kernels run on plain
threads instead.
"""

import functools
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import loky


@functools.cache
def core_count() -> int:
    """Count the cores that this process may use, within its affinity and any container's CPU quota."""
    return loky.cpu_count()


def run_in_chunks(work: Callable[[int, int], None], count: int, largest: int, threads: int | None) -> None:
    """Call `work(start, stop)` over `range(count)`. Ctrl-C waits for one chunk, of at most `largest` items."""
    threads = min(threads or core_count(), count)
    chunks: deque[tuple[int, int]] = deque()
    start = 0
    while start < count:  # chunks shrink toward the end, so that the threads finish together
        stop = start + max(1, min(largest, (count - start) // (2 * threads)))
        chunks.append((start, stop))
        start = stop

    def drain() -> None:
        while True:
            try:
                chunk = chunks.popleft()
            except IndexError:
                return
            work(*chunk)

    with ThreadPoolExecutor(threads) as pool:
        try:
            helpers = [pool.submit(drain) for _ in range(threads - 1)]
            drain()
        finally:
            chunks.clear()
        for helper in helpers:
            helper.result()
