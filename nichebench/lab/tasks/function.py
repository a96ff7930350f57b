"""The task of optimizing a user's function of a vector."""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ... import validation
from .base import Problem, Task, replace_invalid_losses
from .bounds import Bounds, Limits

DEFAULT_START_LIMITS = (-5.0, 5.0)  # for a function without bounds


@dataclass(frozen=True)
class Function(Task):
    """Optimize a function of a float64 vector. It is called once for each evaluation that the budget is charged for.

    Args:
        f: Maps a vector (size,) to one number. NaN and both infinities rank as the worst value.
        size: The dimension of a vector.
        bounds: (low, high), each one number for all variables or a list. f is never called outside them.
        maximize: Whether higher is better. Runs report f's values, not negated, in both cases.
        start: The (low, high) from which initial points are drawn uniformly. The default is `bounds`, or else (-5, 5).
        vectorized: Whether f maps (n, size) to (n,).
        noisy: Whether f may return different values for one vector. A run then re-evaluates its result. If f has a
            parameter `rng`, it receives a generator derived from the run's seed.
        name: The task's name in reports. The default is f's name.

    Raises:
        TypeError: If f is not callable, or returns anything but numbers during a run.
        ValueError: If `size` is below 1, or `bounds` or `start` is not finite, is empty, or is ambiguous.
    """

    f: Callable[..., Any]
    size: int
    _: KW_ONLY
    bounds: Limits | None = None
    maximize: bool = False
    start: Limits | None = None
    vectorized: bool = False
    noisy: bool = False
    name: str | None = None

    def __post_init__(self) -> None:
        if not callable(self.f):
            raise TypeError(f"f must be a function of a vector, got {self.f!r}")
        validation.require_integer("size", self.size)
        for flag in ("maximize", "vectorized", "noisy"):
            validation.require_choice(flag, getattr(self, flag), (True, False))
        bounds = None if self.bounds is None else Bounds("bounds", self.bounds, self.size)
        if self.start is not None:
            start = Bounds("start", self.start, self.size)
        else:
            start = bounds or Bounds("start", DEFAULT_START_LIMITS, self.size)
        if bounds is not None:
            if not bounds.widths.all():
                index = bounds.widths.argmin()
                raise ValueError(
                    f"bounds must be (lows, highs) with low < high, got {bounds.low[index]} for both "
                    f"in variable {index}"
                )
            if ((start.low < bounds.low) | (start.high > bounds.high)).any():
                raise ValueError(f"start must lie within the bounds {self.bounds!r:.200}, got {self.start!r}")
            vars(self).update(bounds=bounds.limits)
        vars(self).update(start=start.limits)

    @property
    def label(self) -> str:
        return self.name or getattr(self.f, "__name__", type(self.f).__name__)

    def problem(self, seed: int) -> Problem:
        return _FunctionProblem(self, seed)


class _FunctionProblem(Problem):
    def __init__(self, task: Function, seed: int) -> None:
        assert task.start is not None
        self.task = task
        self.seed = seed
        self.size = task.size
        self.is_noisy = task.noisy
        self._start_bounds = Bounds("start", task.start, task.size)
        self._accepts_rng = task.noisy and "rng" in inspect.signature(task.f).parameters

    def losses(self, population: np.ndarray) -> np.ndarray:
        return self.numbered_losses(population, 0)

    def numbered_losses(self, population: np.ndarray, first: int) -> np.ndarray:
        f, points = self.task.f, population.astype(np.float64)
        if self._accepts_rng:  # one call per point, so that the noise does not depend on how the work is split
            arguments = points[:, None] if self.task.vectorized else points
            values = np.asarray([f(x, rng=self._create_noise_rng(index)) for index, x in enumerate(arguments, first)])
            if self.task.vectorized and values.ndim > 1:
                values = values[:, 0]
        else:
            values = np.asarray(f(points) if self.task.vectorized else [f(x) for x in points])
        if self.size == 1 and values.shape == points.shape:  # f is written in terms of x rather than x[0]
            values = values[:, 0]
        if values.shape != (len(points),) or values.dtype.kind not in "fiu":
            raise TypeError(f"{self.task.label} must return one number for each point, got {values.tolist()!r:.80}")
        values = values.astype(np.float64)
        return replace_invalid_losses(-values if self.task.maximize else values, np.isfinite(population).all(axis=1))

    def initial(self, rng: np.random.Generator) -> np.ndarray:
        return self.scatter(1, rng)[0]

    def scatter(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._start_bounds.from_unit_cube(rng.random((count, self.size)))

    def _create_noise_rng(self, evaluation_index: int) -> np.random.Generator:
        return np.random.Generator(np.random.Philox(key=self.seed, counter=[0, 0, evaluation_index, 0]))
