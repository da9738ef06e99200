"""What a search found. Pickles name this module, so `Result` has to stay importable from it."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import Floats
from .._display import pyplot

#: Values that span this ratio are drawn on a log scale.
_LOG_SPAN = 1e3


@dataclass(frozen=True, eq=False)
class Result:
    """The best point that a search has seen, and how it got there.

    Attributes:
        x: The point: floats, or booleans for a bit string.
        fun: The objective's value at `x`. It is infinite if `x` is infeasible.
        nfev: The candidates that the objective has scored.
        nit: The generations after the first population, an unfinished one included.
        success: Whether `x` is feasible and has a finite value.
        message: Why the run stopped.
        violation: The sum of the amounts by which `x` misses the constraints.
        run: The `Run` itself, which can be pickled and taken further.
    """

    x: NDArray[Any]
    fun: float
    nfev: int
    nit: int
    success: bool
    message: str
    violation: float
    run: Any = field(repr=False)

    @cached_property
    def _record(self) -> tuple[Floats, NDArray[np.int64]]:
        # Read on demand, so that a callback's cost does not grow with the run.
        values, counts = self.run._state.history()
        return np.append(values[: self.nit], self.fun), np.append(counts[: self.nit], self.nfev)

    @property
    def history(self) -> Floats:
        """The best value so far, after the first population and after each generation."""
        return self._record[0]

    @property
    def evaluations(self) -> NDArray[np.int64]:
        """The evaluations made by each entry of `history`."""
        return self._record[1]

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def plot(self, ax: Any = None) -> Any:
        """Draws the best value against the evaluations made.

        Args:
            ax: The matplotlib axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        if ax is None:
            _, ax = pyplot().subplots(layout="constrained")
        found = np.isfinite(self.history)
        values = self.history[found]
        ax.plot(self.evaluations[found], values, drawstyle="steps-post", marker=".", markevery=[-1])
        positive = values[values > 0]
        if positive.size and values.min() >= 0 and positive.max() / _LOG_SPAN > positive.min():
            ax.set_yscale("log")
        ax.set(xlabel="evaluations", ylabel="best value so far", title=f"best: {self.fun:.6g}")
        return ax
