"""Numba's compilation options, the target CPU, and the on-disk cache of compiled code."""

import contextlib
import hashlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from .....core.file_locks import acquire_lock

_TARGET = cpu_target.target_context.codegen().magic_tuple()
HAS_AVX512 = "+avx512f" in _TARGET[2].split(",")


def compute_cache_directory(source_directory: Path) -> str:
    """Return a path named by a digest of the target CPU, Numba's version and every module under `source_directory`.

    Numba invalidates a function only when its own file changes, so it would reuse code that inlined an edited module.
    """
    digest = hashlib.sha256(repr((_TARGET, numba.__version__)).encode())
    for source_file in sorted(source_directory.rglob("*.py")):
        digest.update(source_file.read_bytes())
    cache_root = numba.config.CACHE_DIR or platformdirs.user_cache_dir("nichebench")
    return str(Path(cache_root, f"kernels-{digest.hexdigest()[:16]}"))


CACHE_DIRECTORY = compute_cache_directory(Path(__file__).parents[1])
_locked_kernels: set[str] = set()  # the lock is not reentrant


def jit_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It is compiled once for all processes, cached, and releases the GIL."""
    user_cache_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = CACHE_DIRECTORY
    try:
        dispatcher = numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    finally:
        numba.config.CACHE_DIR = user_cache_directory
    if not numba.config.DISABLE_JIT:
        dispatcher.compile = _hold_compile_lock(f"{function.__module__}.{function.__name__}")(dispatcher.compile)
    return dispatcher


def jit_subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


@contextlib.contextmanager
def _hold_compile_lock(kernel_name: str) -> Iterator[None]:
    """Serialize a kernel's compilation across processes, so that a waiting process loads the cached code."""
    # Numba's lock must be acquired first, or threads deadlock.
    with global_compiler_lock, contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a read-only directory cannot pass code between processes
            Path(CACHE_DIRECTORY).mkdir(parents=True, exist_ok=True)
            if kernel_name not in _locked_kernels and (
                release := acquire_lock(Path(CACHE_DIRECTORY, kernel_name), math.inf)
            ):
                _locked_kernels.add(kernel_name)
                stack.callback(release)
                stack.callback(_locked_kernels.remove, kernel_name)
        yield
