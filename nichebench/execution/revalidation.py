"""Checks runs of user code that came from the cache or from another process, by recomputing some of them here.

No key covers all that user code reads. So every record names its origin: the process and the test that computed it.
The records of one origin form a batch, which is trusted or rejected as a whole. A stale record is therefore harmless
in the cache, whoever wrote it and whenever.
"""

import hashlib
import math
import secrets
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ..core.exceptions import ArmError
from ..core.experiment import RunRecord
from .jobs import Job, JobResult, Readers

MAX_CHANCE_MATCH = 1e-3  # a batch is trusted once another experiment would match its probes this rarely
COARSE_MATCH_PROBABILITY = 0.03  # for a coarse value that no other seed has
MAX_COARSE_DENOMINATOR = 10_000
MIN_RECORDS_FOR_FREQUENCY = 5


class Review(NamedTuple):
    """The results that may be used, and the jobs that must be computed again."""

    accepted: list[JobResult]
    rejected: list[Job]


class _Fingerprint(NamedTuple):
    """What the readers take from one record."""

    digest: str
    values: tuple[float, ...]


@dataclass
class _Batch:
    is_remote: bool = False
    is_trusted: bool = False
    is_rejected: bool = False
    is_identical: bool = True  # whether the probes also matched in the results that no reader takes
    held: list[tuple[JobResult, _Fingerprint]] = field(default_factory=list)
    probed: list[_Fingerprint] = field(default_factory=list)
    recomputed: list[JobResult] = field(default_factory=list)  # the probes' results, until the batch is trusted
    frequencies: Counter[str] = field(default_factory=Counter)

    def estimate_match_probability(self, fingerprint: _Fingerprint) -> float:
        """Return the probability that a changed experiment gives this seed the same results."""
        if (count := self.frequencies[fingerprint.digest]) > 1:
            return count / self.frequencies.total()
        return COARSE_MATCH_PROBABILITY if any(map(_is_coarse, fingerprint.values)) else 0

    @property
    def has_enough_probes(self) -> bool:
        return math.prod(map(self.estimate_match_probability, self.probed)) <= MAX_CHANCE_MATCH


class Revalidator:
    """Holds back each record of an unknown origin until recomputed seeds of that origin have matched.

    Args:
        notify: Is called with a message for each rejected batch.
        is_executor_required: Whether the user chose the executor, so that an arm need not be able to run here.
    """

    def __init__(self, notify: Callable[[str], object], is_executor_required: bool = False) -> None:
        self._notify, self._is_executor_required = notify, is_executor_required
        self._batches: dict[tuple[Readers, str], _Batch] = {}
        self._origins: dict[tuple[Readers, bool], str] = {}
        self.has_rejected_executor = False

    def set_origin(self, job: Job, record: RunRecord, is_remote: bool) -> RunRecord:
        """Return `record` with the origin of the runs that are computed now, here or on the executor."""
        return replace(record, origin=self._get_origin(job.readers, is_remote)) if job.readers else record

    def is_rejected(self, job: Job, record: RunRecord) -> bool:
        return job.readers is not None and self._get_batch(job.readers, record.origin).is_rejected

    def allows_executor(self, job: Job) -> bool:
        return job.readers is None or not self._get_remote_batch(job.readers).is_rejected

    def review_result(self, result: JobResult) -> Review:
        """Add `result` to its batch. A batch's first result is recomputed at once, while the workers go on."""
        job, record, _ = result
        if job.readers is None or (batch := self._get_batch(job.readers, record.origin)).is_trusted:
            return Review([result], [])
        if batch.is_rejected:
            return Review([], [job])
        fingerprint = _compute_fingerprint(job, record)
        batch.held.append((result, fingerprint))
        batch.frequencies[fingerprint.digest] += 1
        accepted = [] if batch.probed else self._probe(batch, 0)
        # A run of the lab holds a population, which is large, and which no other seed repeats.
        if record.details or batch.frequencies.total() >= MIN_RECORDS_FOR_FREQUENCY:
            self._trust_if_proven(job.readers, record.origin)
        return _release(batch, accepted)

    def review_failure(self, job: Job, error: Exception) -> Review:
        """Compute `job` here after it failed in a worker, which may lack the caller's state. Else raise `error`."""
        if job.readers is None or self._is_executor_required or self._get_remote_batch(job.readers).is_trusted:
            raise error
        batch = self._get_remote_batch(job.readers)
        if batch.is_rejected:
            return Review([], [job])
        result = self._store_result(job, job.arm.compute_run(job.seed))
        self._reject(batch, job, f"seed {job.seed} runs here, but not in a worker: {error}")
        return _release(batch, [result])

    def review_held_results(self) -> Review:
        """Recompute held results, the rarest first, until each batch is trusted, rejected or recomputed entirely."""
        review = Review([], [])
        for (readers, origin), batch in list(self._batches.items()):
            batch.held.sort(key=lambda held: -batch.estimate_match_probability(held[1]))
            accepted = []
            while not self._trust_if_proven(readers, origin) and batch.held and not batch.is_rejected:
                accepted += self._probe(batch, -1)
            self._move_to_local_batch(batch.recomputed)  # too few to prove their batch
            released = _release(batch, accepted)
            review.accepted.extend(released.accepted)
            review.rejected.extend(released.rejected)
        return review

    def discard_held_results(self) -> None:
        for batch in self._batches.values():
            batch.held.clear()

    def _get_origin(self, readers: Readers, is_remote: bool) -> str:
        if (readers, is_remote) not in self._origins:
            self._origins[readers, is_remote] = origin = secrets.token_hex(8)
            self._batches[readers, origin] = _Batch(is_remote, is_trusted=not is_remote)
        return self._origins[readers, is_remote]

    def _get_batch(self, readers: Readers, origin: str) -> _Batch:
        if (readers, origin) not in self._batches:
            self._batches[readers, origin] = _Batch()
        return self._batches[readers, origin]

    def _get_remote_batch(self, readers: Readers) -> _Batch:
        return self._get_batch(readers, self._get_origin(readers, is_remote=True))

    def _trust_if_proven(self, readers: Readers, origin: str) -> bool:
        batch = self._batches[readers, origin]
        if not (batch.is_trusted or batch.is_rejected) and batch.has_enough_probes:
            batch.is_trusted = True
            # Proven batches merge with that of this process, so that later checks still need few probes.
            if batch.is_identical and self._origins.setdefault((readers, False), origin) != origin:
                self._move_to_local_batch(batch.recomputed + [result for result, _ in batch.held])
            batch.recomputed.clear()
        return batch.is_trusted

    def _probe(self, batch: _Batch, index: int) -> list[JobResult]:
        """Recompute the held result `index`, reject `batch` if it differs, and return the result that replaces it."""
        result, expected = batch.held[index]
        job = result.job
        try:
            record = job.arm.compute_run(job.seed)
        except ArmError:
            if not self._is_executor_required:
                raise
            batch.is_trusted = batch.is_remote
            if not batch.is_remote:
                self._reject(batch, job, "it cannot run here to check them. List its input files in depends_on=")
            return []
        del batch.held[index]
        actual = _compute_fingerprint(job, record)
        if actual.digest == expected.digest:
            batch.probed.append(actual)
            batch.is_identical &= _compute_digest(record) == _compute_digest(result.record)
            batch.recomputed.append(JobResult(job, record, is_computed=True))
            return batch.recomputed[-1:]
        self._reject(batch, job, _explain_mismatch(job, expected, actual, batch.is_remote))
        return [self._store_result(job, record)]

    def _move_to_local_batch(self, results: list[JobResult]) -> None:
        while results:
            self._store_result(*results.pop()[:2])

    def _store_result(self, job: Job, record: RunRecord) -> JobResult:
        job.entry.store(self.set_origin(job, record, is_remote=False))
        return JobResult(job, record, is_computed=True)

    def _reject(self, batch: _Batch, job: Job, reason: str) -> None:
        batch.is_rejected = True
        self.has_rejected_executor |= batch.is_remote
        consequence = "runs in this process alone" if batch.is_remote else "had its cached runs dropped"
        self._notify(f"{job.arm.label!r} {consequence}: {reason}")


def _release(batch: _Batch, accepted: list[JobResult]) -> Review:
    """Return `accepted`, together with the held results if `batch` has been decided."""
    if not (batch.is_trusted or batch.is_rejected):
        return Review(accepted, [])
    results = [result for result, _ in batch.held]
    batch.held.clear()
    return Review(accepted + results, []) if batch.is_trusted else Review(accepted, [result.job for result in results])


def _explain_mismatch(job: Job, expected: _Fingerprint, actual: _Fingerprint, is_remote: bool) -> str:
    """Return the reason for a mismatch. The seed runs once more, to tell a change from an unrepeatable function."""
    if _compute_fingerprint(job, job.arm.compute_run(job.seed)).digest != actual.digest:
        return (
            f"it is not repeatable, since seed {job.seed} gave different results twice in a row. "
            "Seed all its generators, or list its input files in depends_on= to use its runs unchecked"
        )
    location = "in a worker" if is_remote else "in the cache"
    cause = "it reads state that workers lack" if is_remote else "something that it reads has changed"
    for here, there in zip(actual.values, expected.values, strict=False):
        if repr(here) != repr(there):
            return f"seed {job.seed} gives {here!r} here and {there!r} {location}, so {cause}"
    return f"seed {job.seed} gives other results here than {location}, so {cause}"


def _compute_fingerprint(job: Job, record: RunRecord) -> _Fingerprint:
    """Return the fingerprint of the results that are read. Others, such as a wall time, need not be repeatable."""
    assert job.readers is not None
    arms, parts = job.readers.arms, [record]
    if not job.readers.reads_all and not record.details:
        try:
            parts = [arm.extractor.extract([job.seed], [record]) for arm in arms]
        except Exception:  # a stale record may lack the measure; a fresh one raises again when it is read
            parts = [record]
    values = () if record.details else tuple(value for part in parts for value in part.values.values())
    return _Fingerprint("".join(map(_compute_digest, parts)), values)


def _compute_digest(record: RunRecord) -> str:
    digest = hashlib.sha256(repr(sorted(record.values.items())).encode())
    for name, array in sorted({**record.details, **record.curves}.items()):
        digest.update(name.encode(errors="replace") + np.asarray(array).tobytes())
    return digest.hexdigest()


def _is_coarse(value: float) -> bool:
    """Return whether `value` may come from a small set, as a count, an accuracy or a single-precision number may."""
    with np.errstate(over="ignore"):
        if not math.isfinite(value) or float(np.float32(value)) == value:
            return True
    return math.isclose(value, Fraction(value).limit_denominator(MAX_COARSE_DENOMINATOR), rel_tol=1e-14)
