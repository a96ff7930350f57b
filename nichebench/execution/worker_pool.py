"""Processes that take a slow arm's remaining seeds, on the cores that are idle."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple

from ..core.arm import BaseArm
from . import processes, remote, resources


class SlowArmThreshold(NamedTuple):
    """Starting processes saves time once `run_count` runs of an arm have each taken `seconds`."""

    run_count: int
    seconds: float


USER_CODE_THRESHOLD = SlowArmThreshold(run_count=1, seconds=0.5)
# The first built-in run may have compiled, and each process must load the kernels.
BUILT_IN_THRESHOLD = SlowArmThreshold(run_count=2, seconds=2.0)
MAX_CPU_PER_SECOND = 1.5  # a run that uses more already uses several cores


class WorkerPool:
    """Starts its processes only after an arm's first runs were timed, so they inherit that arm's environment."""

    def __init__(self, count_idle_cores: Callable[[], int] = resources.get_core_count) -> None:
        self.count_idle_cores = count_idle_cores
        self._slow_run_counts = Counter[BaseArm]()
        self._is_eligible: dict[BaseArm, bool] = {}
        self._executor: Executor | None = None

    def record_timing(self, arm: BaseArm, has_user_code: bool, seconds: float, cpu_seconds: float) -> None:
        """Note a run in this process, and decide whether the arm's later runs go to the pool."""
        threshold = USER_CODE_THRESHOLD if has_user_code else BUILT_IN_THRESHOLD
        self._slow_run_counts[arm] += seconds >= threshold.seconds
        if arm not in self._is_eligible and self._slow_run_counts[arm] >= threshold.run_count:
            remote.get_build_info()  # cache it now: a core may become idle much later, after an edit
            is_serial = cpu_seconds < MAX_CPU_PER_SECOND * seconds
            self._is_eligible[arm] = is_serial and not resources.is_gpu_in_use() and remote.is_serializable(arm)

    def get_executor(self, arm: BaseArm) -> Executor | None:
        """Return the pool if the arm is slow and a core is idle, starting it if necessary."""
        if not self._is_eligible.get(arm):
            return None
        if self._executor is None and (worker_count := min(self.count_idle_cores(), _compute_max_processes())) > 1:
            self._executor = processes.start_pool(worker_count)
        return self._executor

    def close(self) -> None:
        if self._executor:
            processes.kill_workers(self._executor)


def _compute_max_processes() -> int:
    """Return how many copies of this process fit in half the memory."""
    import psutil

    return resources.get_memory_limit() // (2 * psutil.Process().memory_info().rss)
