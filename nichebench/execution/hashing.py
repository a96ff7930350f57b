"""A hash of a user's object by value: its code, and everything that it holds or names.

joblib's hasher pickles, and pickle refers to functions and classes by name. That is right for installed packages alone,
so the user's own are opened up here.
"""

import dis
import functools
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from types import CellType, CodeType, FunctionType, GetSetDescriptorType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
from joblib.hashing import Hasher, NumpyHasher

from .identity import is_built_in_module
from .programs import Program

_HEAP_TYPE = 1 << 9  # CPython's flag
# All that decides what code does. Its file and lines do not.
_get_code_attributes = attrgetter(
    *(f"co_{part}" for part in ("code", "consts", "names", "varnames", "freevars", "cellvars", "exceptiontable")),
    *(f"co_{part}" for part in ("argcount", "posonlyargcount", "kwonlyargcount", "flags")),
)


def hash_by_value(value: object) -> str:
    """Return the hash of `value`. Raise what pickle raises for an opaque object, such as a lock or a generator."""
    return str(_ValueHasher("sha256").hash(value))


class _ValueHasher(NumpyHasher):
    _batch_setitems = pickle._Pickler._batch_setitems  # type: ignore[attr-defined]  # joblib would ignore a dict's order

    def save(self, value: Any) -> None:
        if isinstance(value, np.ndarray) and type(value) not in (np.ndarray, np.memmap):
            Hasher.save(self, value)  # NumpyHasher would ignore a mask or a unit
        elif isinstance(value, MethodType):
            self.save((value.__func__, value.__self__))  # joblib would take the method's name for its code
        else:
            super().save(value)

    def reducer_override(self, value: Any) -> Any:
        """Reduce a substitute to an object's state, which pickle writes after the object, so that cycles terminate."""
        contents = _get_substitute(value)
        return NotImplemented if contents is None else (object, (), [type(value).__name__, contents])


def _get_substitute(value: Any) -> object:
    """Return a substitute for a value that pickle rejects or covers incompletely, or None if pickle suffices."""
    if isinstance(value, FunctionType):
        return _get_reference(value) if _is_installed_by_name(value) else _describe_function(value)
    if isinstance(value, type):
        return (
            None if value is object else _get_reference(value) if _is_installed_class(value) else _describe_class(value)
        )
    if isinstance(value, ModuleType):
        return (value.__name__, _get_version(value.__name__)) if _is_installed(value) else _drop_dunders(vars(value))
    if isinstance(value, Program):
        return value.identify_inputs()
    if isinstance(value, CodeType):
        return _get_code_attributes(value)
    if isinstance(value, CellType):
        return [value.cell_contents] if value != CellType() else []
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, functools.cached_property):
        return [value.func]
    if isinstance(value, staticmethod | classmethod | functools._lru_cache_wrapper):
        return [value.__wrapped__]
    if type(value).__module__.startswith("numba.") and (function := _get_compiled_function(value)):
        return function, repr(sorted(getattr(value, "targetoptions", {}).items()))  # its pickle holds a random id
    if isinstance(value, MappingProxyType):
        return dict(value)
    if type(value) is frozenset:
        return set(value)  # which joblib sorts
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):  # its pickle holds an address
        return value.detach().cpu().numpy(), value.requires_grad, str(value.device)
    if hasattr(value, "__dict__") and not _is_installed_class(type(value)):
        pickled = value.__reduce_ex__(3)  # it may leave attributes out
        parts = [] if isinstance(pickled, str) else [list(p) if isinstance(p, Iterator) else p for p in pickled]
        return type(value), vars(value), parts
    return None


def _get_compiled_function(value: Any) -> object:
    """Return the Python function that a Numba decorator compiled into `value`, or None."""
    return getattr(value, "py_func", None) or getattr(value, "__wrapped__", None) or getattr(value, "_pyfunc", None)


def _describe_function(function: FunctionType) -> object:
    bound_values = function.__defaults__, function.__kwdefaults__, function.__closure__, vars(function)
    return (
        function.__name__,
        function.__code__,
        bound_values,
        dict(_find_read_globals(function.__code__, function.__globals__)),
    )


def _find_read_globals(code: CodeType, namespace: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Yield the globals that `code` reads. `module.name` reads one attribute; any other use of a module, all."""
    instructions = list(dis.get_instructions(code))
    for index, load in enumerate(instructions):
        if load.opname in ("LOAD_GLOBAL", "LOAD_NAME") and load.argval in namespace:
            name, value = load.argval, namespace[load.argval]
            while isinstance(value, ModuleType) and not _is_installed(value):
                index += 1
                lookup = instructions[index]
                if lookup.opname not in ("LOAD_ATTR", "LOAD_METHOD") or lookup.argval not in vars(value):
                    break
                name, value = f"{name}.{lookup.argval}", vars(value)[lookup.argval]
            yield name, value
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _find_read_globals(constant, namespace)


def _describe_class(cls: type) -> object:
    special = {name: value for name, value in vars(cls).items() if isinstance(value, FunctionType | classmethod)}
    members = special | _drop_dunders(dict(vars(cls)))
    members.pop("_abc_impl", None)  # a cache
    members.pop("__annotate_func__", None)  # since Python 3.14; its closure holds the class's raw namespace
    return cls.__name__, type(cls), cls.__bases__, members


def _drop_dunders(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in namespace.items() if not (name.startswith("__") and name.endswith("__"))}


def _get_reference(value: Any) -> object:
    module = value.__module__ if isinstance(value.__module__, str) else ""
    return module, value.__qualname__, _get_version(module)


def _get_version(module: str) -> str:
    return str(getattr(sys.modules.get(module.partition(".")[0]), "__dict__", {}).get("__version__"))


def _is_installed_class(cls: type) -> bool:
    """Return whether `cls` is compiled or importable. A dynamic class may name a module that lacks it."""
    is_compiled = not cls.__flags__ & _HEAP_TYPE or any(
        isinstance(member, GetSetDescriptorType) and name not in ("__dict__", "__weakref__")
        for name, member in vars(cls).items()
    )
    return is_compiled or _is_installed_by_name(cls)


def _is_installed_by_name(value: Any) -> bool:
    module = sys.modules.get(value.__module__)
    try:
        return module is not None and _is_installed(module) and attrgetter(value.__qualname__)(module) is value
    except AttributeError:
        return False


def _is_installed(module: ModuleType) -> bool:
    location = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    if not location:
        return module.__name__.partition(".")[0] in sys.stdlib_module_names or _has_installed_parent(module)
    return is_built_in_module(module.__name__) or _is_installed_file(location)


def _has_installed_parent(module: ModuleType) -> bool:
    parent = sys.modules.get(module.__name__.rpartition(".")[0])
    return parent is not None and _is_installed(parent)


@functools.cache
def _is_installed_file(file: str) -> bool:
    directories = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    path = Path(file).resolve()
    return "site-packages" in path.parts or any(
        path.is_relative_to(Path(directory).resolve()) for directory in directories
    )
