"""The local search that ends `differential_evolution`."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._arrays import Floats
from ._constraints import Constraint

# With their own tolerances, and a barrier meant for a far start, the local methods would stop
# short of where the DE has already got to.
_FREE = {"ftol": 0, "gtol": 1e-9}
_CONSTRAINED = {"gtol": 0, "xtol": 1e-10, "barrier_tol": 1e-11}
_CONSTRAINED |= {"initial_barrier_parameter": 1e-10, "initial_barrier_tolerance": 1e-10}


def polish_result(
    result: Any,
    value: Callable[[Floats], float],
    polish: Any,
    limits: Floats,
    integer: list[bool],
    constraints: list[Constraint],
    disp: bool,
) -> bool:
    """Moves `result` to a better feasible point if a local search finds one.

    Returns whether that search converged.
    """
    from scipy.optimize import (
        Bounds,
        LinearConstraint,
        NonlinearConstraint,
        OptimizeResult,
        minimize,
    )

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
        method, options = ("trust-constr", _CONSTRAINED) if constraints else ("L-BFGS-B", _FREE)
        polish = partial(minimize, method=method, jac="3-point", options=options)
        if disp:
            print(f"Polishing solution with '{method}'")
    if constraints and result.maxcv > 0:
        message = "differential evolution found no feasible point: polishing the nearest"
        warnings.warn(message, stacklevel=3)
    # SciPy's local methods take only its two classes of constraint.
    local_constraints = [
        one.given
        if isinstance(one.given, LinearConstraint | NonlinearConstraint)
        else NonlinearConstraint(one.values, one.low, one.high)
        for one in constraints
    ]
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "delta_grad == 0.0")  # Steps this fine often cause it.
        local = polish(
            inside, result.x.copy(), bounds=Bounds(low, high), constraints=local_constraints
        )
    if not isinstance(local, OptimizeResult):
        raise ValueError(
            "The result from a user defined polishing function must be an OptimizeResult"
        )
    x = np.clip(local.x, low, high)
    is_feasible = all((constraint.excess(x) <= 0).all() for constraint in constraints)
    # A line search that fails at the limit of rounding has still made progress.
    if is_feasible and local.fun < result.fun and (fun := inside(x)) < result.fun:
        result.update(x=x, fun=np.float64(fun), jac=local.get("jac"))
        result.population[0], result.population_energies[0] = x, fun
    return bool(local.get("success"))
