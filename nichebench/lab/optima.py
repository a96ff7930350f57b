"""`nb.optima`, which finds the distinct optima of a bounded function, and its result."""

from concurrent.futures import Executor
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Literal

import numpy as np

from .. import validation
from .algorithms.hill_valley.algorithm import OPTIMUM_COUNT_TRACE, HillValley
from .budget import Budget
from .runner import Run, run
from .tasks.base import Task
from .tasks.bounds import Bounds

DEFAULT_EVALUATIONS_PER_VARIABLE = 25_000
MAX_REPR_ROWS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Optima:
    """The distinct optima that a search found, including local ones, best first.

    Attributes:
        points: (n, size).
        values: (n,) function values, not negated for a maximized task.
        refined: (n,) booleans. Only the best point can be False: the budget ended before a search converged on it.
        run: The underlying run, for `nb.PeakRatio` or its curve.
    """

    points: np.ndarray
    values: np.ndarray
    refined: np.ndarray
    run: Run = field(repr=False)

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        lines = [self._format_heading(), *map(self._format_row, range(min(len(self), MAX_REPR_ROWS)))]
        if len(self) > MAX_REPR_ROWS:
            lines.append(f"and {len(self) - MAX_REPR_ROWS:,} more")
        return "\n".join(lines)

    def plot(self, resolution: int = 200) -> Any:
        """Return a Plotly figure of the optima on the function, evaluated at `resolution` values of each variable.

        Raises:
            ValueError: If the function has more than two variables.
        """
        from plotly import graph_objects as go

        validation.require_integer("resolution", resolution, 2, 2000)
        task = self.run.task
        dimension = self.points.shape[1]
        if dimension > 2:
            raise ValueError(f"plot needs a function of 1 or 2 variables, but {task.label} has {dimension}")
        axes, values = self._evaluate_grid(resolution)
        if dimension == 1:
            landscape = go.Scatter(x=axes[0], y=values, mode="lines", name="value")
            marker_y = self.values
            y_axis: dict[str, Any] = {"title": "value"}
        else:
            landscape = go.Contour(
                x=axes[0],
                y=axes[1],
                z=values,
                colorscale="Viridis",
                reversescale=not task.maximize,
                colorbar_title="value",
                ncontours=30,
                line_width=0,
            )
            marker_y = self.points[:, 1]
            y_axis = {"title": "x[1]", "range": axes[1, [0, -1]]}
        markers = go.Scatter(
            x=self.points[:, 0],
            y=marker_y,
            text=[f"{value:.9g}" for value in self.values],
            mode="markers",
            name="optimum",
            cliponaxis=False,
            marker={"color": "crimson", "size": 9, "line": {"color": "white", "width": 1}},
        )
        return go.Figure([landscape, markers]).update_layout(
            template="plotly_white",
            showlegend=False,
            margin={"t": 20},
            xaxis={"title": "x[0]", "range": axes[0, [0, -1]]},
            yaxis=y_axis,
        )

    def _evaluate_grid(self, resolution: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a regular grid's (size, resolution) coordinates, and its function values with NaN where not finite."""
        task = self.run.task
        dimension = self.points.shape[1]
        assert task.bounds is not None
        axes = Bounds("bounds", task.bounds, dimension).from_unit_cube(np.linspace(0, 1, resolution)[:, None]).T
        grid = np.stack(np.meshgrid(*axes), axis=-1)
        losses = task.problem(self.run.seed).losses(grid.reshape(-1, dimension)).reshape(grid.shape[:-1])
        return axes, np.where(np.isfinite(losses), -losses if task.maximize else losses, np.nan)

    def _format_heading(self) -> str:
        optimum_counts = self.run.traces[OPTIMUM_COUNT_TRACE]
        evaluation_counts = self.run.spent[:, 0]
        final_count = optimum_counts[-1]
        noun = "optimum" if final_count == 1 else "optima"
        heading = f"{final_count:,.0f} {noun} of {self.run.task.label} in {evaluation_counts[-1]:,} evaluations"
        if final_count:
            heading += f", the last of them after {evaluation_counts[np.argmax(optimum_counts >= final_count)]:,}"
        return heading

    def _format_row(self, index: int) -> str:
        point = np.array2string(self.points[index], max_line_width=1000, precision=6, suppress_small=True, threshold=8)
        row = f"{self.values[index]:>16.9g}  at {point}"
        return row if self.refined[index] else f"{row}, unrefined"


def optima(
    task: Task,
    budget: Budget | None = None,
    seed: int = 1,
    *,
    workers: int | Literal["all"] = 1,
    executor: Executor | None = None,
    progress: bool = False,
    checkpoint: str | PathLike[str] | None = None,
) -> Optima:
    """Find the distinct optima of a bounded function with `nb.HillValley`. The other arguments are as in `nb.run`.

    Args:
        task: Such as `nb.Function(f, 2, bounds=(-5, 5))`.
        budget: The default is 25,000 evaluations for each variable.

    Raises:
        ValueError: If the task has no bounds, or no evaluated point had a finite value.
    """
    validation.require_instance("task", task, Task, "nb.Function(f, 2, bounds=(-5, 5))")
    if budget is None:
        budget = Budget(traversals=DEFAULT_EVALUATIONS_PER_VARIABLE * task.problem(1).size)
    result = run(
        HillValley(), task, budget, seed, workers=workers, executor=executor, progress=progress, checkpoint=checkpoint
    )
    if result.diverged:
        raise ValueError(f"{task.label} had no finite value at any of the {result.traversals:,} evaluated points")
    ranking = result.ranking
    return Optima(
        points=result.population[ranking],
        values=result.losses[ranking],
        refined=ranking < result.traces[OPTIMUM_COUNT_TRACE][-1],  # an unrefined best point is the population's last
        run=result,
    )
