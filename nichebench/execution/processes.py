"""Local process pools. Each worker uses one thread, and exits with its parent."""

import contextlib
import multiprocessing
import os
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from . import resources

Result = TypeVar("Result")

_managed_pools = weakref.WeakSet[Executor]()
_cancel_events = weakref.WeakKeyDictionary[Future[Any], threading.Event]()
_current_cancel_event: ContextVar[threading.Event | None] = ContextVar("nichebench_cancel_event", default=None)


def get_local_pool(count: int | None) -> Executor | None:
    """Return a reusable pool of `count` workers, by default one for each core; or None if that is 1."""
    import loky

    count = count or resources.get_core_count()
    return _create_pool(loky.get_reusable_executor, count, timeout=60) if count > 1 else None


def start_pool(count: int) -> Executor:
    """Return a new pool that inherits the current environment, and runs until `kill_workers`."""
    import loky

    return _create_pool(loky.ProcessPoolExecutor, count)


def is_managed(executor: Executor) -> bool:
    """Return whether nichebench started `executor`, as opposed to the user."""
    return any(executor is pool for pool in _managed_pools)


def kill_workers(executor: Executor) -> None:
    """Kill the workers, which would otherwise finish their queue even after Ctrl-C. Ignore a user's executor."""
    if is_managed(executor):
        executor.shutdown(kill_workers=True)  # type: ignore[call-arg]


def cancel_work(executors_by_future: Mapping[Future[Any], Executor]) -> None:
    """End the futures that are not done, after an error, a timeout or a signal."""
    unfinished = {future: executor for future, executor in executors_by_future.items() if not future.done()}
    for executor in {id(executor): executor for executor in unfinished.values()}.values():
        kill_workers(executor)  # first, since loky fails to kill a pool that holds cancelled futures
    for future in unfinished:
        future.cancel()
        if event := _cancel_events.get(future):
            event.set()


def submit_to_thread(executor: Executor, compute: Callable[[], Result]) -> Future[Result]:
    """Submit `compute` to a thread pool. A thread cannot be killed, so it may poll `is_work_cancelled`."""
    event = threading.Event()

    def compute_with_event() -> Result:
        token = _current_cancel_event.set(event)
        try:
            return compute()
        finally:
            _current_cancel_event.reset(token)

    try:
        future = executor.submit(compute_with_event)
        _cancel_events[future] = event
    except BaseException:  # Ctrl-C may arrive after the thread has started
        event.set()
        raise
    return future


def is_work_cancelled() -> bool:
    """Return whether `cancel_work` has ended the future that this thread computes, here or on a Dask worker."""
    if event := _current_cancel_event.get():
        return event.is_set()
    if dask_worker := sys.modules.get("distributed.worker"):
        with contextlib.suppress(ValueError, AttributeError, KeyError):  # this thread computes no Dask task
            worker = dask_worker.get_worker()
            return bool(worker.state.tasks[worker.get_current_task()].state == "cancelled")
    return False


def _create_pool(factory: Callable[..., Executor], count: int, timeout: float | None = None) -> Executor:
    """loky replaces a reusable pool whose arguments have changed, so they include all that a worker inherits."""
    pool = factory(
        count,
        timeout=timeout,
        env=dict(os.environ) | resources.ONE_THREAD_ENVIRONMENT,
        initializer=_initialize_worker,
        initargs=(os.getpid(), Path.cwd(), multiprocessing.get_start_method(allow_none=True)),
    )
    _managed_pools.add(pool)
    return pool


def _initialize_worker(parent_pid: int, working_directory: Path, start_method: str | None) -> None:
    os.chdir(working_directory)
    # loky makes its own start method the default, which fails for plain processes such as a DataLoader's.
    multiprocessing.set_start_method(start_method, force=True)
    _exit_with_parent(parent_pid)


def _exit_with_parent(parent_pid: int) -> None:
    """Exit when the parent does, since a killed parent cannot stop its workers."""
    import psutil

    def wait_for_parent() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(parent_pid).wait()
        os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()
