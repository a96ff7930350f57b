"""A command's arguments: splitting, placeholders, and the script and files that they name."""

import glob
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path, PurePath

SEED, OUTPUT_DIRECTORY = "seed", "output_directory"
SCRIPT_SUFFIXES = (".py", ".r", ".jl", ".sh", ".js", ".mjs", ".ts", ".pl", ".rb", ".lua", ".m", ".jar", ".awk")
_SHELL_OPERATOR = re.compile(r"\|\|?|&&?|;|<|[\d&]?>>?(&\d|/dev/null)?")
# `{{name}}` is the literal `{name}`. All other braces, as in JSON or a shell's `${name}`, are text.
_PLACEHOLDER = re.compile(r"\{(?P<literal>\{[^\W\d]\w*\})\}|(?<!\$)\{(?P<name>[^\W\d]\w*)\}")


def split_arguments(command: object) -> tuple[str, ...]:
    """Return the arguments in a string or a list. No error quotes them, since they may hold a secret."""
    if isinstance(command, str):
        arguments = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command.replace("\\\n", ""))
        if operator := next(filter(_SHELL_OPERATOR.fullmatch, arguments), None):
            raise ValueError(
                f"command runs without a shell, so {operator!r} has no effect: use `sh -c '...'`, "
                "or pass a list if it is an argument"
            )
    elif isinstance(command, list | tuple) and all(isinstance(item, str | PurePath | int | float) for item in command):
        arguments = list(map(str, command))
    else:
        raise TypeError("command must be a string, or a list of strings, paths and numbers")
    if not arguments:
        raise ValueError("command must name a program, but is empty")
    if re.match(r"\w+=", arguments[0]):
        raise ValueError("command runs without a shell, so write `env NAME=value program` to set a variable")
    return tuple(arguments)


def find_placeholders(texts: Iterable[str]) -> set[str]:
    return {match["name"] for text in texts for match in _PLACEHOLDER.finditer(text) if match["name"]}


def fill_placeholders(text: str, values: Mapping[str, object]) -> str:
    """Return `text` with `values` substituted in one pass. A placeholder without a value stays."""
    return _PLACEHOLDER.sub(lambda match: match["literal"] or str(values.get(match["name"], match[0])), text)


def find_script(arguments: Sequence[str]) -> str:
    """Return the script or Python module that an interpreter runs, or else the program."""
    if PurePath(arguments[0]).suffix.lower() not in SCRIPT_SUFFIXES:
        for previous, argument in pairwise(arguments):
            is_option_value = previous in ("-c", "-e") or (previous.startswith("--") and "=" not in previous)
            is_script = PurePath(argument).suffix.lower() in SCRIPT_SUFFIXES and not re.search("[=?]|://", argument)
            is_module = previous == "-m" and PurePath(arguments[arguments.index("-m") - 1]).name.startswith("python")
            if is_module or (is_script and not is_option_value):
                return argument
            if SEED in find_placeholders([argument]) and "=" not in argument:  # the script's own arguments have begun
                break
    return arguments[0]


def find_named_files(arguments: Sequence[str], settings: Mapping[str, object]) -> list[Path]:
    """Return the program's file, and the files that an argument, or its part after `=` or `@`, names for any seed."""
    # No path contains NUL, so it marks the seed's position.
    filled = [fill_placeholders(argument, {**settings, SEED: "\0"}) for argument in arguments]
    modules = [argument.replace(".", "/") for previous, argument in pairwise(filled) if previous == "-m"]
    names = [module + suffix for module in modules for suffix in (".py", "/__main__.py")]
    for argument in filled:
        names += [argument, argument.partition("=")[2], argument.removeprefix("@")]
    names.append(shutil.which(filled[0].replace("\0", "")) or "")
    paths = (path for name in dict.fromkeys(names) for path in _expand_seed(name))
    return [Path(path) for path in paths if os.path.isfile(path)]  # noqa: PTH113  # Path raises for a long argument


def _expand_seed(name: str) -> Iterator[str]:
    if "\0" not in name:
        yield name
    elif name != "\0":
        parts = name.split("\0")
        pattern = re.compile(r"\d+".join(map(re.escape, parts)))
        yield from sorted(filter(pattern.fullmatch, glob.glob("*".join(map(glob.escape, parts)))))  # noqa: PTH207
