"""The identity of an experiment: its settings, its code, and the versions of the numerical libraries."""

import contextlib
import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Collection, Iterable
from importlib import metadata
from pathlib import Path, PurePath

import numpy as np

from ..core.experiment import HIDDEN, Identity
from .programs import Program

LIBRARIES = (
    "numpy", "numba", "llvmlite", "scipy", "scikit-learn", "coco-experiment", "nevergrad", "cma", "mlxtend", "torch",
    "ioh",
)  # fmt: skip
PACKAGE_DIRECTORY = Path(__file__).parents[1]
MAX_STRING_LENGTH = 300
_PRIMITIVE_TYPES = (bool, int, float, str, bytes, type(None))


def compute_identity(*parts: object, source: str = "") -> Identity:
    """Return the identity of `parts`. Built-in ones count by their settings and `source`, the digest of their code."""
    formatter = _Formatter(parts)
    return Identity(repr((formatter.text, source, get_library_versions())), formatter.user_objects)


def compute_digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def format_object(part: object, publish: Collection[str] = ()) -> str:
    """Return the name of `part` with its settings, for stored files.

    The strings that user objects hold are hidden, except in the bound values that `publish` names.
    """
    return _PublicFormatter([part], publish).text


def find_bound_values(parts: Iterable[object]) -> list[tuple[str, object]]:
    """Return the name and the value of everything that the user objects among `parts` bind."""
    return [item for part in _Formatter(parts).user_objects for item in _get_bound_values(part).items()]


def get_name(part: object) -> str:
    named = part.func if isinstance(part, functools.partial) else part
    name = getattr(named, "__name__", None)  # a proxy returns an object for any attribute
    return str(name) if isinstance(name, str) else type(named).__name__


def compute_source_digest(paths: Iterable[Path]) -> str:
    return compute_digest([(path.name, path.read_text(encoding="utf-8")) for path in sorted(paths)])


@functools.cache
def get_library_versions() -> dict[str, str]:
    versions = {}
    for library in LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def is_built_in_module(module: str) -> bool:
    return f"{module}.".startswith("nichebench.") and not module.startswith(("nichebench.tests", "nichebench.claims"))


class _Formatter:
    """The text of some objects, and the user objects among them, which the text does not identify."""

    def __init__(self, parts: Iterable[object]) -> None:
        self.user_objects: list[object] = []
        self.text = ", ".join(map(self._format, parts))

    def _format(self, part: object) -> str:
        if isinstance(part, np.generic):
            part = part.item()
        if type(part) in _PRIMITIVE_TYPES:
            return repr(part)
        if isinstance(part, tuple | list) and type(part) in (tuple, list):
            return f"({', '.join(map(self._format, part))}{',' if len(part) == 1 else ''})"
        if dataclasses.is_dataclass(part) and is_built_in_module(type(part).__module__):
            settings = {field.name: self._format(getattr(part, field.name)) for field in dataclasses.fields(part)}
        else:
            self.user_objects.append(part)
            texts = {
                name: self._format_bound_value(part, name, value) for name, value in _get_bound_values(part).items()
            }
            settings = {name: text for name, text in texts.items() if text}
            if not settings:
                return get_name(part)
        listed = (f"{name}={text}" for name, text in settings.items())
        return f"{get_name(part)}({', '.join(listed)})"

    def _format_bound_value(self, part: object, name: str, value: object) -> str:
        """Return the text of a value that the user object `part` binds, or "" to omit it."""
        return self._format(value) if _is_primitive(value) else ""


class _PublicFormatter(_Formatter):
    """Hides the strings of user objects, so its text does not identify them and must not be part of a cache key."""

    def __init__(self, parts: Iterable[object], publish: Collection[str]) -> None:
        self._publish = publish
        super().__init__(parts)

    def _format_bound_value(self, part: object, name: str, value: object) -> str:
        # A torch network's other string is the repr of the user's module.
        if name in self._publish or (name == "device" and is_built_in_module(type(part).__module__)):
            return self._format(value) if _is_primitive(value) else repr(value)[:MAX_STRING_LENGTH]
        return HIDDEN if _contains_string(value) else super()._format_bound_value(part, name, value)


def _contains_string(value: object) -> bool:
    return any(map(_contains_string, value)) if type(value) is tuple else isinstance(value, str | bytes | PurePath)


def _is_primitive(value: object) -> bool:
    if isinstance(value, tuple):
        return type(value) is tuple and len(value) <= 20 and all(map(_is_primitive, value))
    if isinstance(value, str | bytes) and len(value) > MAX_STRING_LENGTH:
        return False
    return type(value) in _PRIMITIVE_TYPES or isinstance(value, np.number | np.bool_)


def _get_bound_values(part: object) -> dict[str, object]:
    if isinstance(part, functools.partial):
        return {f"argument {index}": value for index, value in enumerate(part.args, 1)} | part.keywords
    if isinstance(part, Program):
        return dict(part.settings)
    if inspect.isfunction(part):
        parameters = inspect.signature(part, follow_wrapped=False).parameters.values()
        values = {parameter.name: parameter.default for parameter in parameters}
        values = {name: value for name, value in values.items() if value is not inspect.Parameter.empty}
        for name, cell in zip(part.__code__.co_freevars, part.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # not assigned yet
                values[name] = cell.cell_contents
        return values
    attributes = getattr(getattr(part, "__self__", part), "__dict__", {})
    return {name: value for name, value in attributes.items() if not name.startswith("_")}
