"""Expansion of a path template, such as "runs/{model}/seed{seed}/metrics.csv", into files and their fields."""

import glob
import re
from os import PathLike
from pathlib import Path

_PLACEHOLDER = re.compile(r"(\{[^{}/]+\}|\*\*/|\*)")


def expand_template(template: str | PathLike[str]) -> list[tuple[Path, dict[str, str]]]:
    """Return each file that matches `template`, with the values of its fields. An existing path matches only itself.

    `{name}` matches text within one path component, `{name:d}` digits, and `{name:a|b}` one of the alternatives.
    `*` and `**/` are glob wildcards.
    """
    path = Path(template).expanduser()
    tokens = _PLACEHOLDER.split(path.as_posix())
    if len(tokens) == 1 or path.exists():
        return [(path, {})]
    names = list(dict.fromkeys(token[1:-1].partition(":")[0] for token in tokens[1::2] if token.startswith("{")))
    greedy, lazy = (_compile_template(tokens, names, quantifier) for quantifier in ("+", "+?"))
    pattern = "".join(
        glob.escape(token) if index % 2 == 0 else token if token == "**/" else "*" if token == "*" else "?*"
        for index, token in enumerate(tokens)
    )
    files = []
    for file in sorted(map(Path, glob.glob(pattern, recursive=True))):  # noqa: PTH207, the pattern may be absolute
        matches = [regex.fullmatch(file.as_posix()) for regex in (greedy, lazy)]
        readings = [dict(zip(names, match.groups(), strict=True)) for match in matches if match]
        if not readings or not file.is_file():
            continue
        if readings[0] != readings[1]:
            raise ValueError(
                f"{file} matches the template as {readings[0]} and as {readings[1]}: "
                f"restrict a field, as in {{{names[-1]}:d}} for digits or {{{names[0]}:a|b}} for alternatives"
            )
        files.append((file, readings[0]))
    if not files:
        raise FileNotFoundError(f"no file matches the template {template}")
    return files


def _compile_template(tokens: list[str], names: list[str], quantifier: str) -> re.Pattern[str]:
    """Return a regular expression with one group per name. The tokens alternate between literals and placeholders."""
    parts, seen_names = [], set()
    for index, token in enumerate(tokens):
        name, _, choices = token[1:-1].partition(":")
        if index % 2 == 0:
            parts.append(re.escape(token))
        elif token.startswith("*"):
            parts.append("[^/]*" if token == "*" else "(?:[^/]+/)*")
        elif name in seen_names:
            parts.append(f"(?P=field{names.index(name)})")
        else:
            seen_names.add(name)
            patterns = {"": f"[^/]{quantifier}", "d": rf"\d{quantifier}"}
            pattern = patterns.get(choices) or "|".join(map(re.escape, choices.split("|")))
            parts.append(f"(?P<field{names.index(name)}>{pattern})")
    return re.compile("".join(parts))
