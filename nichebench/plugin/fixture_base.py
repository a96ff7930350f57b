"""Provides the sampler and the reduced settings for the `claim` and `exhibit` fixtures."""

import contextlib
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from ..analysis.profile import Reductions
from ..execution import resources
from ..execution.cache import Cache
from ..execution.sampler import Sampler
from ..execution.worker_pool import WorkerPool
from . import options
from .progress import log_notice, log_run
from .state import get_run_state

_REDUCTIONS_KEY = pytest.StashKey[Reductions]()


def get_reductions(item: pytest.Item) -> Reductions:
    """Return the test's reduced settings, which its claim and its exhibit share."""
    return item.stash.setdefault(_REDUCTIONS_KEY, {})


@contextlib.contextmanager
def open_sampler(config: pytest.Config) -> Iterator[Sampler]:
    """Yield a sampler for one test. Inside the block, an xdist worker uses one thread."""
    state = get_run_state(config)
    state.handle_sigterm()
    scratch_directory = state.ensure_scratch_directory()
    _mark_core_busy(config, scratch_directory)
    worker_pool = WorkerPool(partial(_count_idle_cores, scratch_directory))
    with contextlib.closing(worker_pool), _limit_to_one_thread() if state.is_worker else contextlib.nullcontext():
        yield Sampler(
            options.get_first_seed(config),
            cache=Cache(_get_cache_directory(config, scratch_directory)),
            executor=state.connect_executor(),
            on_run=partial(log_run, scratch_directory),
            notify=partial(log_notice, scratch_directory),
            # Revalidation checks only some seeds, which must not hide a regression on the others.
            caches_user_code=not (options.is_gating(config) or config.option.nichebench_no_cache),
            worker_pool=worker_pool,
        )


def _get_cache_directory(config: pytest.Config, scratch_directory: Path) -> Path:
    if config.option.nichebench_no_cache or options.is_verifying(config):
        return scratch_directory  # workers still share the built-in runs
    if config.option.nichebench_cache:
        return config.invocation_params.dir / config.option.nichebench_cache
    return options.get_data_directory(config) / "cache"


def _mark_core_busy(config: pytest.Config, scratch_directory: Path) -> None:
    """Keep other workers' pools off this process's core until it exits."""
    if not (busy_file := scratch_directory / f"{os.getpid()}.busy").exists():
        busy_file.touch()
        config.add_cleanup(partial(busy_file.unlink, missing_ok=True))


def _count_idle_cores(scratch_directory: Path) -> int:
    """Return the number of cores that no other pytest process is using."""
    return resources.get_core_count() + 1 - len(list(scratch_directory.glob("*.busy")))


@contextlib.contextmanager
def _limit_to_one_thread() -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch, threadpool_limits(1), resources.limit_threads(1):
        for variable, value in resources.ONE_THREAD_ENVIRONMENT.items():
            patch.setenv(variable, value)
        yield
