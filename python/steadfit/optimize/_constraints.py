"""Inequality constraints, and by how much candidates miss them."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Floats, as_floats
from .._core.search import Function
from ._objective import read_values


@dataclass(frozen=True)
class Constraint:
    """`low <= values(x) <= high`, where `values` takes one candidate or a matrix of rows."""

    given: Any
    values: Callable[[Floats], Any]
    low: Floats
    high: Floats

    def excess(self, x: Floats) -> Floats:
        """How far each component is out of range, a row for each row of `x`. NaN stays NaN."""
        if (returned := self.values(x.copy())) is None:
            raise TypeError("a constraint's result is None: is a return statement missing?")
        # Only with no limits of the user's own would True, meant as "holds", count as a miss.
        if not hasattr(self.given, "lb") and np.asarray(returned).dtype == bool:
            raise TypeError("a constraint must return numbers that are <= 0 where it holds")
        values = as_floats(returned, "a constraint's result")
        if x.ndim == 2 and len(x) > 1 and values.shape[:1] != (len(x),):
            raise ValueError(
                f"a vectorized constraint must give values for each of the {len(x)} candidates; "
                f"got shape {values.shape}"
            )
        values = values.reshape(*x.shape[:-1], -1)
        if {self.low.size, self.high.size} - {1, values.shape[-1]}:
            raise ValueError(f"a constraint gives {values.shape[-1]} values, unlike its lb or ub")
        with np.errstate(all="ignore"):
            # `fmax` passes over the NaN that an infinite value makes with an infinite limit.
            beyond: Floats = np.fmax(self.low - values, values - self.high)
            return np.maximum(beyond, 0.0)

    def for_local_search(self, as_given: bool) -> Any:
        """One of the two classes that SciPy's local methods take. `as_given` keeps the user's."""
        from scipy.optimize import LinearConstraint, NonlinearConstraint

        given, is_nonlinear = self.given, isinstance(self.given, NonlinearConstraint)
        if isinstance(given, LinearConstraint) or (is_nonlinear and as_given):
            return given
        # A copy keeps the user's derivatives.
        local = copy(given) if is_nonlinear else NonlinearConstraint(None, self.low, self.high)
        local.fun = lambda x: np.asarray(self.values(x), dtype=float).ravel()
        return local


def _as_constraint(given: Any, by_columns: bool) -> Constraint:
    if not hasattr(given, "lb"):
        if not callable(given):
            raise TypeError(
                "a constraint must be a function g with g(x) <= 0, or SciPy's "
                f"NonlinearConstraint, LinearConstraint or Bounds; got {given!r}"
            )
        function, low, high = given, -np.inf, 0.0
    else:
        function, low, high = getattr(given, "fun", None), given.lb, given.ub

    def values(x: Floats) -> Any:
        if function is None:
            return np.asarray(given.A @ x.T).T if hasattr(given, "A") else x
        if not by_columns:
            return function(x)
        # One candidate is a column too.
        return None if (found := function(np.atleast_2d(x).T)) is None else np.transpose(found)

    return Constraint(given, values, as_floats(low, "lb").ravel(), as_floats(high, "ub").ravel())


def as_constraints(given: Any, *, by_columns: bool = False) -> list[Constraint]:
    """One constraint or several. With `by_columns`, their functions take a candidate a column."""
    if given is None:
        return []
    listed = given if isinstance(given, list | tuple | set | np.ndarray) else [given]
    return [_as_constraint(one, by_columns) for one in listed]


def violation(constraints: list[Constraint], vectorized: bool) -> Function | None:
    """The sum of all excesses, as a function for the core."""
    if not constraints:
        return None

    def total(x: Floats) -> Any:
        excesses = [constraint.excess(x) for constraint in constraints]
        with np.errstate(all="ignore"):
            return sum(np.add.reduce(excess, axis=-1) for excess in excesses)

    return Function(total, "vectorized" if vectorized else "scalar", read_values)
