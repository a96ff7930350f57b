"""Parsing of algorithm, task and measure expressions: calls with literal arguments, never passed to `eval`."""

import ast
import difflib
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import nichebench


class ExpressionEvaluator:
    """Evaluates expressions over nichebench's public names and the names that `files` define."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._user_namespace: dict[str, Any] = {}
        for path in files:
            try:
                self._user_namespace |= runpy.run_path(str(path))
            except Exception as error:
                raise ValueError(f"cannot load {path}: {type(error).__name__}: {error}") from None

    def evaluate(self, text: str) -> Any:
        """Return the value of `text`. A bare class name, such as GA, is instantiated with its defaults."""
        try:
            return self._evaluate_node(ast.parse(text.strip(), mode="eval").body)
        except SyntaxError:
            raise ValueError(f"cannot read {text!r}: write it like GA(population=100, niching=Sharing(5))") from None
        except (TypeError, ValueError) as error:
            raise ValueError(f"in {text!r}: {error}") from None

    def _evaluate_node(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Call):
            keywords = {str(keyword.arg): self._evaluate_node(keyword.value) for keyword in node.keywords}
            return self._resolve_name(node.func)(*map(self._evaluate_node, node.args), **keywords)
        if isinstance(node, ast.Name | ast.Attribute):
            value = self._resolve_name(node)
            return value() if isinstance(value, type) else value
        try:
            return ast.literal_eval(node)
        except ValueError:
            raise ValueError(f"{ast.unparse(node)} is not a number, a string or a tuple") from None

    def _resolve_name(self, node: ast.expr) -> Any:
        name = ast.unparse(node).removeprefix("nb.")
        if name in self._user_namespace:
            return self._user_namespace[name]
        if name in dir(nichebench):
            return getattr(nichebench, name)
        close_matches = difflib.get_close_matches(name, [*dir(nichebench), *self._user_namespace], n=1)
        raise ValueError(
            f"{name} is unknown; " + (f"did you mean {close_matches[0]}?" if close_matches else "strings need quotes")
        )
