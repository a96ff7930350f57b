"""Finds the strings that user objects hold at a failure, and removes them from the text that is stored."""

import gc
import os
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from ..core.arm import BaseArm
from ..core.experiment import HIDDEN
from ..execution.identity import is_built_in_module
from ..execution.programs import LOG_LINE_PREFIX
from .failures import hide_home_directory

MAX_OBJECT_COUNT = 200_000  # the search is breadth-first, so only the deepest parts of large data are skipped
MAX_CONTAINER_ITEMS = 10_000
MIN_STRING_LENGTH = 3
MIN_SUBSTRING_LENGTH = 8  # a shorter string is replaced only where it is a whole word
MAX_WORD_LENGTH = 15  # a longer run of letters is not taken for an English word
_CREDENTIAL_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|DSN|_UR[LI]")  # which libraries read
_FRAMEWORK_PACKAGES = ("_pytest", "pluggy", "xdist", "logging")  # their objects refer to the whole session
_CONTAINER_TYPES = (list, tuple, set, frozenset, deque, dict)


class Redactor:
    """Hides the strings that are reachable from the frames of `errors`, except arms' names and published values.

    Args:
        errors: An exception and its causes.
        nodeid: The test's node id. The strings of its parameter id are stored in any case, so they are not hidden.
    """

    def __init__(self, errors: Iterable[BaseException], nodeid: str) -> None:
        strings, arms = _find_strings(root for error in errors for root in _list_roots(error))
        public_strings, _ = _find_strings((arm.published_values, True) for arm in arms)
        public_strings |= {label for arm in arms for label in (arm.label, arm.extractor.label)}
        strings |= {value for name, value in os.environ.items() if _CREDENTIAL_VARIABLE.search(name)}
        parameter_id = nodeid.partition("[")[2]
        self._secrets = {string for string in strings - public_strings if string not in parameter_id}
        self._public_text = "\n".join([*public_strings, nodeid])

    def redact(self, text: str) -> str:
        """Return `text` without the strings, their escaped forms, their fragments and the home directory."""
        text = re.sub(rf"\n.*{re.escape(LOG_LINE_PREFIX)}.*", "", text)  # a program may print any secret
        variants = {variant for secret in self._secrets for variant in _list_variants(secret) if variant in text}
        patterns = [
            re.escape(variant)
            if len(variant) >= MIN_SUBSTRING_LENGTH
            else rf"(?<![^\W_]){re.escape(variant)}(?![^\W_])"
            for variant in sorted(variants, key=len, reverse=True)
            if len(variant) >= MIN_STRING_LENGTH
        ]
        text = re.sub("|".join([*patterns, r"(?<=://)[^\s/]+(?=@)"]), HIDDEN, text)
        secret_text = "\n".join(self._secrets)

        def redact_token(match: re.Match[str]) -> str:
            """Hide a part of a string, such as the start of a truncated key, unless it could be an English word."""
            token = match[0]
            is_word = token.isalpha() and len(token) <= MAX_WORD_LENGTH
            return HIDDEN if not is_word and token in secret_text and token not in self._public_text else token

        return re.sub(r"[\w-]{6,}", redact_token, hide_home_directory(text))


def _list_variants(secret: str) -> Iterator[str]:
    """Yield the forms in which a message may quote `secret`, and the fields of a URL or a connection string."""
    encoded = secret.encode(errors="replace")
    yield from (secret, repr(secret)[1:-1], ascii(secret)[1:-1], repr(encoded)[2:-1])
    yield from (quote(encoded), quote_plus(encoded), *map(str.strip, secret.splitlines()))
    if "://" in secret or "=" in secret:
        for field in re.findall(r"(?<=[=:/@])[^\s=:/@&;?]+", secret):
            yield from (field, unquote(field))


def _list_roots(error: BaseException) -> Iterator[tuple[object, bool]]:
    """Yield the variables of the frames of `error`, each with whether it belongs to the user."""
    traceback = error.__traceback__
    while traceback:
        frame, traceback = traceback.tb_frame, traceback.tb_next
        if is_built_in_module(str(frame.f_globals.get("__name__"))):
            yield from ((value, False) for value in frame.f_locals.values())
        elif _is_user_namespace(frame.f_globals):
            yield from ((value, True) for value in _list_read_values(frame.f_code, frame.f_globals))
            for name, value in frame.f_locals.items():
                is_message = type(value) is str and " " in value and any(value is part for part in error.args)
                if not (is_message or name.startswith(("__", "@py_format"))):  # the latter is pytest's explanation
                    yield value, True


def _find_strings(roots: Iterable[tuple[object, bool]]) -> tuple[set[str], list[BaseArm]]:
    """Return the strings of the user objects that are reachable from `roots`, and the reachable arms."""
    queue = deque[tuple[Any, bool]](roots)
    visited: dict[tuple[int, bool], object] = {}  # holds the objects, so that their ids are not reused
    strings, arms = set(), []
    while queue and len(visited) < MAX_OBJECT_COUNT:
        value, is_user_value = queue.popleft()
        value_type = type(value)  # isinstance would run the code of a proxy
        if value_type in (int, float) or (id(value), is_user_value) in visited:
            continue
        visited[id(value), is_user_value] = value
        if issubclass(value_type, str | bytes | bytearray | PurePath):
            if is_user_value:
                strings.add(_to_string(value))
            continue
        if issubclass(value_type, BaseArm) and "name" in vars(value):  # its constructor may have raised
            arms.append(value)
        if value_type not in _CONTAINER_TYPES:  # a container belongs to its owner
            is_user_value = not is_built_in_module(str(value_type.__module__))
        queue.extend((child, is_user_value) for child in _list_children(value)[:MAX_CONTAINER_ITEMS])
    return strings, arms


def _to_string(value: str | bytes | bytearray | PurePath) -> str:
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    return str(value) if isinstance(value, PurePath) else str.__str__(value)


def _list_children(value: Any) -> list[object]:
    """Return the objects that `value` refers to. The globals and class attributes of installed code are left out."""
    value_type = type(value)
    if value_type is FunctionType:
        is_user_code = _is_user_namespace(value.__globals__)
        read_values = _list_read_values(value.__code__, value.__globals__) if is_user_code else []
        return [value.__defaults__, value.__kwdefaults__, value.__closure__, vars(value), *read_values]
    if issubclass(value_type, type | ModuleType):
        module = sys.modules.get(str(value.__module__)) if issubclass(value_type, type) else value
        if not _is_user_namespace(getattr(module, "__dict__", {})):
            return []
        members = [member for name, member in vars(value).items() if name == "__call__" or not name.startswith("__")]
        return [*members, *(value.__bases__ if module is not value else ())]
    if issubclass(value_type, dict):  # a key that is an identifier is a name
        return [
            *dict.values(value),
            *(key for key in dict.keys(value) if not (type(key) is str and key.isidentifier())),
        ]
    if issubclass(value_type, BaseException | FrameType | CodeType) or value is os.environ:
        return []
    return [] if str(value_type.__module__).partition(".")[0] in _FRAMEWORK_PACKAGES else gc.get_referents(value)


def _list_read_values(code: CodeType, namespace: Mapping[str, object]) -> list[object]:
    """Return the globals and the environment variables that `code` names."""
    values = [namespace[name] for name in code.co_names if name in namespace and not name.startswith("__")]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            values += _list_read_values(constant, namespace)
        elif isinstance(constant, str) and constant.isidentifier() and constant in os.environ:
            values.append(os.environ[constant])
    return values


def _is_user_namespace(namespace: Mapping[str, object]) -> bool:
    """Return whether `namespace` holds the globals of a module that is neither installed nor part of nichebench."""
    name, file = str(namespace.get("__name__")), namespace.get("__file__")
    if not isinstance(file, str) or is_built_in_module(name) or name.partition(".")[0] in sys.stdlib_module_names:
        return False
    return {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)
