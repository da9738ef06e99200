"""The process model: a gain, time constants and a dead time."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Floats, as_floats, require_finite
from .._core import identify as core
from .._labels import numbered
from .._settings import one_of, whole_number
from ._equations import suffixes
from ._models import Block, Model, from_dicts, to_dicts
from ._signals import as_inputs


@dataclass(frozen=True)
class Process(Block):
    """`gain (1 + zero s) exp(-dead_time s) / ((1 + T1 s) ...)`, for an input held between samples.

    A fit gives its times in the units of `dt`, and `evaluate` takes them in samples. Each input has
    its own gain and dead time, which need not be a whole number of samples. It joins no chain.

    Args:
        poles: The number of time constants, up to 3.
        zero: Whether it has a lead or, if that is negative, an inverse response.
        integrator: Whether it is also divided by `s`. The gain is then a rate.
        underdamped: Whether two of the poles are `1 + 2 damping T s + (T s)^2`.
        dead_time: Whether it has one.
    """

    poles: int = 1
    zero: bool = False
    integrator: bool = False
    underdamped: bool = False
    dead_time: bool = True
    _LIMITS: ClassVar = {"poles": (0, 3, False)}
    _IS_LINEAR = True
    _STANDS_ALONE = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in "zero", "integrator", "underdamped", "dead_time":
            object.__setattr__(self, name, one_of(getattr(self, name), name, (True, False)))
        if self.underdamped and self.poles == 1:
            object.__setattr__(self, "poles", 2)
        if self.poles == 0 and (self.underdamped or not self.integrator):
            raise ValueError("a Process with no poles has to be an integrator, and not underdamped")

    def param_names(self, n_inputs: int | None = None) -> list[str]:
        """The names of the parameters, in their order, for one input or for `n_inputs`."""
        ends = suffixes(numbered("u", whole_number(n_inputs or 1, "n_inputs", 1, 256)))
        times = [f"T{k + 1}" for k in range(self.poles)]
        times[: 2 * self.underdamped] = ["T", "damping"] * self.underdamped
        dead_times = [f"dead_time{end}" for end in ends] * self.dead_time
        return [f"gain{end}" for end in ends] + times + ["zero"] * self.zero + dead_times

    def evaluate(self, params: ArrayLike, u: ArrayLike, *, threads: int | None = None) -> Floats:
        """Simulates the model from rest, as `Model.evaluate` does."""
        rows = require_finite(as_floats(params, "params"), "params")
        if rows.ndim == 2:
            return np.array([self.evaluate(row, u, threads=threads) for row in rows])
        model, coefficients = self._discrete(rows.ravel(), len(as_inputs(u)), None)
        return model.evaluate(coefficients, u, threads=threads)

    def _units(self, n_inputs: int, dt: float | None) -> Floats:
        """What each parameter is multiplied by, for times in the units of `dt`."""
        powers = {"gain": -self.integrator, "damping": 0}
        names = [name.split("_")[0].split("[")[0] for name in self.param_names(n_inputs)]
        return np.array([(dt or 1.0) ** powers.get(name, 1) for name in names])

    def _discrete(self, params: Floats, n_inputs: int, dt: float | None) -> tuple[Model, Floats]:
        units: Any = self._units(n_inputs, dt) if dt else 1.0
        blocks, coefficients = core.discretise(
            to_dicts(self)[0], (params / units).tolist(), n_inputs
        )
        return from_dicts(blocks), np.array(coefficients)

    def _continuous(self, params: Floats, n_inputs: int) -> tuple[list[Floats], Floats, Floats]:
        """Each input's numerator, the denominator, in falling powers of s, and the dead times."""
        times = params[n_inputs : n_inputs + self.poles]
        denominator = np.array([1.0] + [0.0] * self.integrator)
        if self.underdamped:
            denominator = np.polymul(denominator, [times[0] ** 2, 2 * times[0] * times[1], 1])
        for time in times[2 * self.underdamped :]:
            denominator = np.polymul(denominator, [time, 1])
        lead = np.array([params[n_inputs + self.poles], 1.0] if self.zero else [1.0])
        dead_times = params[-n_inputs:] if self.dead_time else np.zeros(n_inputs)
        return [gain * lead for gain in params[:n_inputs]], denominator, dead_times
