"""The CEC 2013 niching and BBOB benchmark suites, computed by the `ioh` package."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import validation
from .base import Problem, Task
from .bounds import Limits
from .function import Function


class KnownOptima(NamedTuple):
    """A function's global optima: their value, their number, and the radius that distinguishes them."""

    value: float
    number: int
    radius: float


class _ProblemSpec(NamedTuple):
    name: str
    size: int
    bounds: Limits
    evaluations: int
    optima: KnownOptima


def _create_composition_spec(number: int, size: int, evaluations: int) -> _ProblemSpec:
    optima = KnownOptima(value=0, number=6 if number % 2 else 8, radius=0.01)
    return _ProblemSpec(name=f"composition {number}", size=size, bounds=(-5, 5), evaluations=evaluations, optima=optima)


# Li, Engelbrecht and Epitropakis 2013, Tables I and IV. ioh's bounds for the camel back function, and its radius for
# Vincent's function, differ from the report's.
_CEC_2013_SPECS = (
    _ProblemSpec("five-uneven-peak trap", 1, (0, 30), 50_000, KnownOptima(200, 2, 0.01)),
    _ProblemSpec("equal maxima", 1, (0, 1), 50_000, KnownOptima(1, 5, 0.01)),
    _ProblemSpec("uneven decreasing maxima", 1, (0, 1), 50_000, KnownOptima(1, 1, 0.01)),
    _ProblemSpec("Himmelblau", 2, (-6, 6), 50_000, KnownOptima(200, 4, 0.01)),
    _ProblemSpec("six-hump camel back", 2, ((-1.9, -1.1), (1.9, 1.1)), 50_000, KnownOptima(1.031628453489877, 2, 0.5)),
    _ProblemSpec("Shubert", 2, (-10, 10), 200_000, KnownOptima(186.7309088310239, 18, 0.5)),
    _ProblemSpec("Vincent", 2, (0.25, 10), 200_000, KnownOptima(1, 36, 0.2)),
    _ProblemSpec("Shubert", 3, (-10, 10), 400_000, KnownOptima(2709.093505572820, 81, 0.5)),
    _ProblemSpec("Vincent", 3, (0.25, 10), 400_000, KnownOptima(1, 216, 0.2)),
    _ProblemSpec("modified Rastrigin", 2, (0, 1), 200_000, KnownOptima(-2, 12, 0.01)),
    *(_create_composition_spec(number, 2, 200_000) for number in (1, 2, 3)),
    *(_create_composition_spec(number, size, 400_000) for size in (3, 5, 10) for number in (3, 4)),
    _create_composition_spec(4, 20, 400_000),
)


@dataclass(frozen=True)
class CEC2013(Task):
    """A problem of the CEC 2013 niching benchmark (Li, Engelbrecht and Epitropakis 2013), to be maximized.

    Args:
        number: The problem's number, from 1 to 20.

    Attributes:
        evaluations: The benchmark's evaluation budget for this problem.
        optima: The known optima, for `nb.PeakRatio`. An algorithm receives only the function.

    Raises:
        ValueError: If `number` is out of range.
    """

    number: int

    maximize = True

    def __post_init__(self) -> None:
        validation.require_integer("number", self.number, 1, len(_CEC_2013_SPECS))
        vars(self).update(bounds=self._spec.bounds)

    @property
    def label(self) -> str:
        return f"CEC {self.number} ({self._spec.name}, {self.size}-D)"

    @property
    def size(self) -> int:
        return self._spec.size

    @property
    def evaluations(self) -> int:
        return self._spec.evaluations

    @property
    def optima(self) -> KnownOptima:
        return self._spec.optima

    def problem(self, seed: int) -> Problem:
        f = _IohFunction("CEC2013", 1100 + self.number, 1, self.size)
        return Function(f, self.size, bounds=self.bounds, maximize=True, vectorized=True).problem(seed)

    @property
    def _spec(self) -> _ProblemSpec:
        return _CEC_2013_SPECS[self.number - 1]


@dataclass(frozen=True)
class BBOBFunction(Task):
    """Minimize one of the 24 BBOB functions (Hansen et al. 2009) within [-5, 5] for each variable.

    Args:
        function: The function's number, from 1 to 24.
        size: The number of variables, from 2 to 1,000.
        instance: The number of the instance, which selects the shift and the rotation.

    Raises:
        ValueError: If an argument is out of range.
    """

    function: int
    size: int
    instance: int = 1

    bounds = (-5.0, 5.0)

    def __post_init__(self) -> None:
        validation.require_integer("function", self.function, 1, 24)
        validation.require_integer("size", self.size, 2, 1000)
        validation.require_integer("instance", self.instance, 1, 200_000)  # beyond this, BBOB's seeds overflow

    @property
    def label(self) -> str:
        return f"BBOB F{self.function} ({self.size}-D, instance {self.instance})"

    @property
    def lowest(self) -> float:
        """The value at the global optimum."""
        return float(self._ioh_function.ioh_problem.optimum.y)

    def problem(self, seed: int) -> Problem:
        return Function(self._ioh_function, self.size, bounds=self.bounds, vectorized=True).problem(seed)

    @property
    def _ioh_function(self) -> "_IohFunction":
        return _IohFunction("BBOB", self.function, self.instance, self.size)


class _IohFunction:
    """A picklable wrapper of an ioh problem, which maps points (n, size) to values (n,)."""

    def __init__(self, suite: str, *identifiers: int) -> None:
        import ioh

        self._arguments = suite, *identifiers
        self.ioh_problem = getattr(ioh.problem, suite).create(*map(int, identifiers))

    def __call__(self, points: np.ndarray) -> list[float]:
        return self.ioh_problem(points.tolist())

    def __reduce__(self) -> tuple[Any, ...]:
        return _IohFunction, self._arguments
