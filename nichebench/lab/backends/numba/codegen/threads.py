"""Runs kernels, which release the GIL, in parallel on the cores that this process may use."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from .....execution import resources

MIN_PARALLEL_COST = 4_000_000  # multiply-adds; fewer complete before a thread wakes up


def run_in_parallel(task: Callable[[int], object], task_count: int, cost: float) -> None:
    """Call task(0) to task(task_count - 1). `cost` estimates their total number of multiply-adds."""
    thread_count = 1 if cost < MIN_PARALLEL_COST else min(task_count, resources.get_thread_count())
    pending_indices = iter(range(task_count))

    def run_pending() -> None:
        for index in pending_indices:
            task(index)

    if thread_count < 2:
        run_pending()
        return
    futures = [_get_thread_pool(os.getpid()).submit(run_pending) for _ in range(thread_count - 1)]
    try:
        run_pending()
    finally:
        list(pending_indices)  # exhaust the iterator, so that the other threads stop after an interrupt
        wait(futures)
    for future in futures:
        future.result()


def run_on_row_slices(task: Callable[[slice], object], row_count: int, cost: float) -> None:
    """Call `task` in parallel on slices that partition range(row_count). `cost` is as in `run_in_parallel`."""
    slice_count = int(min(row_count, cost // MIN_PARALLEL_COST))
    if slice_count < 2 or resources.get_thread_count() == 1:
        task(slice(0, row_count))
        return
    slice_count = min(slice_count, 4 * resources.get_thread_count())

    def run_slice(index: int) -> None:
        task(slice(index * row_count // slice_count, (index + 1) * row_count // slice_count))

    run_in_parallel(run_slice, slice_count, cost)


@functools.cache
def _get_thread_pool(process_id: int) -> ThreadPoolExecutor:
    """Return the pool of one process. Threads do not survive a fork, so a child process needs its own."""
    return ThreadPoolExecutor(thread_name_prefix=f"nichebench-{process_id}")
