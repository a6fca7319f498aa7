"""Splits a kernel's blocks between threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba

_LEAST_WORK = 4_000_000  # multiplications; below this, waking a thread costs more than it saves


def thread_count() -> int:
    """The cores that this process may use, capped by NUMBA_NUM_THREADS and OMP_NUM_THREADS."""
    cores: int = numba.config.NUMBA_NUM_THREADS
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdecimal() else cores


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, "fuzzsweep")


def is_worth_threads(work: int) -> bool:
    return work >= _LEAST_WORK


def over_blocks(kernel: Callable[..., None], blocks: int, work: int, *arguments: Any) -> None:
    """Call `kernel(first, last, *arguments)` on ranges that together cover all blocks."""
    if not is_worth_threads(work):
        kernel(0, blocks, *arguments)
        return
    parts = min(thread_count(), blocks, 2 * work // _LEAST_WORK)
    others = [
        _pool(os.getpid()).submit(
            kernel, blocks * i // parts, blocks * (i + 1) // parts, *arguments
        )
        for i in range(1, parts)
    ]
    kernel(0, blocks // parts, *arguments)
    for other in others:
        other.result()
