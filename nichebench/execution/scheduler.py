"""Completes each run once: from the cache, in this process, or on an executor."""

import contextlib
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import NamedTuple, Self

from ..core.arm import BaseArm
from ..core.experiment import RunRecord
from . import processes, remote, resources
from .cache import Release
from .jobs import Job, JobResult
from .programs import Program
from .revalidation import Revalidator, Review
from .signals import interrupt_on_sigterm
from .worker_pool import WorkerPool

MAX_PENDING_JOBS = 200  # each holds a lock, and so an open file


class _PendingJob(NamedTuple):
    job: Job
    executor: Executor
    release: Release


class JobQueue:
    """A context manager whose iterator yields the results of `jobs` as they finish and pass revalidation.

    A job that another process has locked is deferred until nothing else is left. Leaving the block for any reason
    caches the finished jobs, and ends the remaining ones. Only after an exception on the user's own executor are the
    running ones still cached.
    """

    def __init__(
        self, jobs: Iterable[Job], executor: Executor | None, worker_pool: WorkerPool | None, revalidator: Revalidator
    ) -> None:
        self._executor, self._worker_pool, self._revalidator = executor, worker_pool, revalidator
        self._queued, self._deferred = deque(jobs), deque[Job]()
        self._indices = {job: index for index, job in enumerate(self._queued)}
        self._pending: dict[Future[RunRecord], _PendingJob] = {}
        self._program_threads: ThreadPoolExecutor | None = None
        self._exit_stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if any(map(_get_program, self._queued)):
            self._exit_stack.enter_context(interrupt_on_sigterm())
            self._program_threads = self._exit_stack.enter_context(ThreadPoolExecutor(MAX_PENDING_JOBS))
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        try:
            if isinstance(error, Exception) and self._executor and not processes.is_managed(self._executor):
                self._drain_pending()
        finally:
            with self._exit_stack:  # it joins the threads, so no program outlives the block
                self._revalidator.discard_held_results()
                finished = [future for future in self._pending if future.done() and not future.cancelled()]
                processes.cancel_work({future: pending.executor for future, pending in self._pending.items()})
                for future in finished:
                    if future.exception() is None:
                        self._store_result(future)
                for pending in self._pending.values():
                    pending.release()

    def __iter__(self) -> Iterator[JobResult]:
        while self._pending or self._queued or self._deferred:
            if self._should_wait():
                yield from self._accept(self._review_next_result())
            else:
                is_deferred = not self._queued
                job = (self._queued or self._deferred).popleft()
                record, release = job.entry.load_or_lock(blocking=is_deferred)
                if record is not None and self._revalidator.is_rejected(job, record):
                    record, release = None, lambda: None  # no other process is known to want this replacement
                if record is not None:
                    yield from self._accept(self._revalidator.review_result(JobResult(job, record, is_computed=False)))
                elif release is None:
                    self._deferred.append(job)
                elif executor := self._select_executor(job):
                    self._submit(executor, job, release)
                else:
                    cpu_start = time.process_time()
                    try:
                        record = self._revalidator.set_origin(job, job.arm.compute_run(job.seed), is_remote=False)
                        cpu_seconds = time.process_time() - cpu_start
                        job.entry.store(record)
                    finally:
                        release()
                    # Without revalidation, nothing would show that workers run the same user code.
                    if self._worker_pool and job.entry.key and (job.readers or not job.has_user_code):
                        self._worker_pool.record_timing(job.arm, job.has_user_code, record.seconds, cpu_seconds)
                    yield JobResult(job, record, is_computed=True)
            if not (self._pending or self._queued or self._deferred):
                yield from self._accept(self._revalidator.review_held_results())

    def _accept(self, review: Review) -> list[JobResult]:
        """Return the accepted results, and queue the rejected jobs again in their original order."""
        if review.rejected:
            self._queued = deque(sorted([*self._queued, *review.rejected], key=self._indices.__getitem__))
        return review.accepted

    def _select_executor(self, job: Job) -> Executor | None:
        """Return the executor for `job`, or None to compute it in this process."""
        executor = self._executor or (self._worker_pool.get_executor(job.arm) if self._worker_pool else None)
        if executor and self._revalidator.allows_executor(job):
            return executor
        return self._program_threads if _get_program(job) else None

    def _should_wait(self) -> bool:
        if not self._pending:
            return False
        if not self._queued or len(self._pending) >= MAX_PENDING_JOBS or any(map(Future.done, self._pending)):
            return True
        program = _get_program(self._queued[0])
        running_count = sum(pending.executor is self._program_threads for pending in self._pending.values())
        if not (program and running_count):
            return False
        count_idle_cores = self._worker_pool.count_idle_cores if self._worker_pool else resources.get_core_count
        return running_count >= (program.parallel_runs or count_idle_cores())

    def _submit(self, executor: Executor, job: Job, release: Release) -> None:
        try:
            future = remote.submit(executor, partial(_compute_on_one_thread, job.arm, job.seed))
        except Exception as error:  # such as an arm that cannot be pickled, which may still run here
            future = Future()
            future.set_exception(error)
        except BaseException:
            release()
            raise
        self._pending[future] = _PendingJob(job, executor, release)

    def _review_next_result(self) -> Review:
        """Block until a pending job completes; review its result or its exception."""
        future = wait(self._pending, return_when=FIRST_COMPLETED).done.pop()
        job, executor, _ = self._pending[future]
        try:
            record = self._store_result(future)
        except BrokenExecutor:  # what killed a worker could kill this process
            raise
        except Exception as error:
            if executor is self._program_threads:  # they lack nothing that this thread has
                raise
            return self._revalidator.review_failure(job, error)
        return self._revalidator.review_result(JobResult(job, record, is_computed=True))

    def _store_result(self, future: Future[RunRecord]) -> RunRecord:
        """Block until `future` completes; cache and return its record, or raise its exception."""
        job, executor, release = self._pending.pop(future)
        try:
            record = self._revalidator.set_origin(job, future.result(), not isinstance(executor, ThreadPoolExecutor))
            job.entry.store(record)
        finally:
            release()
        return record

    def _drain_pending(self) -> None:
        """Wait for the jobs that may have started and can be cached, and cancel the others."""
        # Dask reports no future as running, and would cancel one that is.
        reports_running = any(future.running() for future in self._pending)
        for future, (job, executor, release) in list(self._pending.items()):
            is_cacheable = job.entry.cache and job.entry.key
            if not is_cacheable or (reports_running and future.cancel()):
                processes.cancel_work({future: executor})
                del self._pending[future]
                release()
        while self._pending:
            with contextlib.suppress(Exception):
                self._store_result(wait(self._pending, return_when=FIRST_COMPLETED).done.pop())


def _get_program(job: Job) -> Program | None:
    function = getattr(job.arm.experiment, "function", None)
    return function if isinstance(function, Program) else None


def _compute_on_one_thread(arm: BaseArm, seed: int) -> RunRecord:
    with resources.limit_threads(1):
        return arm.compute_run(seed)
