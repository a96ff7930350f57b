"""Submits a computation to another process, which may be on a Dask cluster."""

import contextlib
import functools
import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from .identity import PACKAGE_DIRECTORY, compute_source_digest, get_library_versions, is_built_in_module
from .processes import submit_to_thread

CONNECT_TIMEOUT = 10

Result = TypeVar("Result")


@contextlib.contextmanager
def connect_dask(address: str) -> Iterator[Executor]:
    """Yield an executor for the Dask scheduler at `address`. It retries only the runs of a lost worker."""
    try:
        from distributed import Client

        client = Client(address, set_as_default=False, timeout=CONNECT_TIMEOUT)
    except ImportError:
        raise ConnectionError("a scheduler needs Dask: install nichebench's [dask] extra") from None
    except (OSError, ValueError) as error:
        raise ConnectionError(f"cannot reach the Dask scheduler {address}: {error}") from None
    with contextlib.closing(client):
        yield client.get_executor(pure=False)


def submit(executor: Executor, compute: Callable[[], Result]) -> Future[Result]:
    if isinstance(executor, ThreadPoolExecutor):
        return submit_to_thread(executor, compute)
    return executor.submit(_compute_remotely, _serialize(compute), get_build_info())


def is_serializable(value: object) -> bool:
    try:
        pickle.loads(_serialize(value))
    except Exception:  # pickling can raise any exception
        return False
    return True


def _serialize(compute: object) -> bytes:
    """Pickle `compute`, with the project's own modules by value, since a worker may not see their files."""
    import cloudpickle

    project_directory, installed = str(Path.cwd()), (sys.prefix, sys.base_prefix, str(PACKAGE_DIRECTORY))
    registered = cloudpickle.list_registry_pickle_by_value()
    local = [
        module
        for name, module in list(sys.modules.items())
        if (file := str(getattr(module, "__dict__", {}).get("__file__"))).startswith(project_directory)
        and file.endswith(".py")
        and not file.startswith(installed)
        and name == module.__name__
        and name not in registered
    ]
    with contextlib.ExitStack() as registry:
        for module in local:
            cloudpickle.register_pickle_by_value(module)
            registry.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(compute)


@functools.cache
def get_build_info() -> dict[str, str]:
    """Return the Python version, the source digest and the library versions, which a worker must match."""
    paths = (
        path
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        if is_built_in_module(".".join(path.relative_to(PACKAGE_DIRECTORY.parent).parts))
    )
    return {
        # Cloudpickle sends bytecode, which changes with the implementation and the minor version.
        "Python": f"{sys.version_info[0]}.{sys.version_info[1]} ({sys.implementation.name})",
        "nichebench's source": compute_source_digest(paths)[:16],
        **get_library_versions(),
    }


@functools.lru_cache(maxsize=1)
def _find_thread_pools(module_count: int) -> Any:
    """Return the libraries' thread pools. That takes milliseconds, so it is repeated only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _compute_remotely(pickled: bytes, client_build: dict[str, str]) -> Any:
    for component, version in get_build_info().items():
        if client_build.get(component, version) != version:
            raise RuntimeError(
                f"a worker has {component} {version}, not {client_build[component]}: install the same there"
            )
    compute = pickle.loads(pickled)  # first, since it may load the libraries whose pools are limited
    with _find_thread_pools(len(sys.modules)).limit(limits=1):
        return compute()
