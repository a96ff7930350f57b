"""One run that is to be completed, and its result."""

from dataclasses import dataclass
from typing import NamedTuple

from ..core.arm import BaseArm
from ..core.experiment import RunRecord
from .cache import CacheEntry


class Readers(NamedTuple):
    """The arms that share the runs of one experiment. Unless `reads_all`, each reads only its own measure."""

    arms: tuple[BaseArm, ...]
    reads_all: bool = False


@dataclass(frozen=True, eq=False)
class Job:
    """`readers` is set if a record from the cache or from another process must be revalidated."""

    arm: BaseArm
    seed: int
    entry: CacheEntry
    has_user_code: bool = True
    readers: Readers | None = None


class JobResult(NamedTuple):
    job: Job
    record: RunRecord
    is_computed: bool  # False if it was loaded from the cache
