"""`nb.Tuned`: a grid of settings, and how one setting is bound to a function, a command or an algorithm."""

import dataclasses
import inspect
import itertools
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import partial
from pathlib import PurePath
from typing import Any

from .. import validation
from ..core.experiment import Experiment
from ..execution.identity import format_object

MAX_TUNING_RUNS = 10_000


@dataclasses.dataclass(frozen=True, eq=False)
class Tuned:
    """The best setting of a grid, for `nb.Arm`. It is chosen on seeds of its own, and judged on the claim's seeds.

    Args:
        target: A function `f(seed, **setting)` or an `nb.Command`. For an arm with a task, an algorithm whose fields
            the settings replace, or a factory `f(**setting)` that returns an algorithm.
        grid: A dict of lists, of which every combination is tried; or a list of settings, each a dict.
        select_by: The measure whose mean chooses the setting, in any form that `nb.Arm` takes. The default is the
            arm's own `measure` and `at`.
        higher_is_better: The direction of `select_by`, where that measure does not give it.
        runs: The number of tuning runs of each setting.

    Raises:
        TypeError: If `grid` has another form.
        ValueError: If `grid` is empty, or `runs` is out of range.
    """

    target: Any
    grid: Mapping[str, Iterable[Any]] | Sequence[Mapping[str, Any]]
    _: dataclasses.KW_ONLY
    select_by: Any = None
    higher_is_better: bool | None = None
    runs: int = 3
    settings: list[dict[str, Any]] = dataclasses.field(init=False, repr=False)

    def __post_init__(self) -> None:
        validation.require_integer("runs", self.runs, maximum=MAX_TUNING_RUNS)
        validation.parse_direction(self.higher_is_better)
        object.__setattr__(self, "settings", _expand_grid(self.grid))


def bind_setting(target: Any, setting: Mapping[str, Any], is_algorithm: bool = False) -> Any:
    """Return `target` with the values of `setting`: an algorithm if `is_algorithm`, else a function of the seed."""
    if hasattr(target, "with_settings"):
        return target.with_settings(**setting)
    if isinstance(target, Tuned):
        return dataclasses.replace(target, grid=[{**setting, **own_setting} for own_setting in target.settings])
    if callable(target):
        return target(**setting) if is_algorithm else partial(target, **setting)
    if dataclasses.is_dataclass(target) and not isinstance(target, type):
        names = [field.name for field in dataclasses.fields(target) if field.init]
        if unknown_names := [name for name in setting if name not in names]:
            raise ValueError(f"{type(target).__name__} has the fields {names}, not {unknown_names}")
        return dataclasses.replace(target, **setting)
    if isinstance(target, Experiment):
        return partial(target.run, **setting)
    raise TypeError(
        f"{list(setting)} can be set on a function, a command, a dataclass or a factory, not a {type(target).__name__}"
    )


def format_setting(setting: Mapping[str, Any]) -> str:
    """Return `setting` for stored files. Listed strings are shown, and those inside a user's objects are hidden."""
    return ", ".join(f"{name}={_format_value(value)}" for name, value in setting.items()) or "the defaults"


def _format_value(value: object) -> str:
    if isinstance(value, dict) and value:
        return f"({format_setting(value)})"
    if inspect.isbuiltin(value):  # its bound values would be those of its module
        return value.__name__
    return format_object(str(value) if isinstance(value, PurePath) else value)


def _expand_grid(grid: Any) -> list[dict[str, Any]]:
    """Return the settings in grid order, in which the last name varies fastest."""
    if isinstance(grid, Mapping):
        axes = [_list_values(name, values) for name, values in grid.items()]
        grid = [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes) if values]
    if not isinstance(grid, list | tuple) or not all(isinstance(setting, Mapping) for setting in grid):
        raise TypeError('grid must be a dict of lists such as {"lr": [0.1, 0.01]}, or a list of dicts')
    if not grid:
        raise ValueError("grid must hold at least one setting, and each of its lists at least one value")
    for name in itertools.chain.from_iterable(grid):
        validation.require_instance("each name in grid", name, str, '"lr"')
    return list(map(dict, grid))


def _list_values(name: str, values: Any) -> list[Any]:
    values = values.tolist() if hasattr(values, "tolist") else values
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise TypeError(f"grid[{name!r}] must be a list of values, not a {type(values).__name__}")
    return list(values)
