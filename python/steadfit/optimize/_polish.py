"""The local search that ends `differential_evolution`."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._arrays import Floats
from ._constraints import Constraint


def polished(
    result: Any,
    value: Callable[[Floats], float],
    polish: Any,
    limits: Floats,
    integer: list[bool],
    constraints: Any,
    limited: list[Constraint],
    disp: bool,
) -> None:
    """Moves `result` to a better feasible point, if a local search from it finds one."""
    from scipy.optimize import Bounds, NonlinearConstraint, OptimizeResult, minimize

    low, high = np.where(integer or False, result.x, limits.T)
    users_errors = np.geterr()

    def inside(x: Any) -> float:
        # Local methods step over the bounds, and to NaN after an infinite value.
        if np.isnan(x).any():
            return math.inf
        result.nfev += 1
        with np.errstate(**users_errors):
            found = value(np.clip(x, low, high))
        return found if math.isfinite(found) else math.inf

    if not callable(polish):
        method = "trust-constr" if limited else "L-BFGS-B"
        polish = partial(minimize, method=method)
        if disp:
            print(f"Polishing solution with '{method}'")
    if limited:
        listed = (
            constraints
            if isinstance(constraints, list | tuple | set | np.ndarray)
            else [constraints]
        )
        constraints = [
            one
            if hasattr(one, "A") or hasattr(one, "fun")
            else NonlinearConstraint(own.values, own.low, own.high)
            for one, own in zip(listed, limited, strict=True)
        ]
        if result.maxcv > 0:
            message = "differential evolution found no feasible point: polishing the nearest"
            warnings.warn(message, stacklevel=3)
    with np.errstate(all="ignore"):
        local = polish(
            inside, result.x.copy(), bounds=Bounds(low, high), constraints=constraints or ()
        )
    if not isinstance(local, OptimizeResult):
        raise ValueError(
            "The result from a user defined polishing function must be an OptimizeResult"
        )
    x = np.clip(local.x, low, high)
    is_feasible = all((constraint.excess(x) <= 0).all() for constraint in limited)
    if local.success and local.fun < result.fun and is_feasible:
        result.update(x=x, fun=local.fun, jac=local.get("jac"))
        result.population[0], result.population_energies[0] = x, local.fun
