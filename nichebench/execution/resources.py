"""The cores and the memory that this process may use, which in a container are less than the machine's."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

# For the pools of libraries that a worker has not loaded yet.
ONE_THREAD_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
CGROUP_LIST, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

_thread_limit: ContextVar[int | None] = ContextVar("nichebench_threads", default=None)


@functools.cache
def get_core_count() -> int:
    from loky import cpu_count  # honours affinity and container quotas

    return int(cpu_count())


def get_thread_count() -> int:
    return _thread_limit.get() or get_core_count()


@contextlib.contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Use this many threads inside the block. None keeps the limit in force."""
    token = _thread_limit.set(count or _thread_limit.get())
    try:
        yield
    finally:
        _thread_limit.reset(token)


@functools.cache
def get_memory_limit() -> int:
    """Return the memory that this process may use, in bytes."""
    import psutil

    return min([psutil.virtual_memory().total, *_read_cgroup_limits()])


def is_gpu_in_use() -> bool:
    """Return whether this process may be using a GPU, whose memory worker processes would have to share."""
    torch = sys.modules.get("torch")
    with contextlib.suppress(AttributeError):
        if torch and (torch.cuda.is_initialized() or torch.backends.mps.is_available()):
            return True
    return any(name in sys.modules for name in ("cupy", "jax_plugins", "tensorflow"))


def _read_cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's control groups and their ancestors, for cgroup v1 and v2."""
    lines = CGROUP_LIST.read_text().splitlines() if CGROUP_LIST.exists() else []
    for group in (Path(line.split(":", 2)[2].lstrip("/")) for line in lines if line.split(":")[1] in ("", "memory")):
        for directory in (group, *group.parents):
            for file in (
                CGROUP_ROOT / directory / "memory.max",
                CGROUP_ROOT / "memory" / directory / "memory.limit_in_bytes",
            ):
                with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                    yield int(file.read_text())
