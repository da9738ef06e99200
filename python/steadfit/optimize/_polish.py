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
#: trust-constr's status when it has converged, but misses a constraint by more than `gtol`. With
#: ours a rounding error does that, and any larger one would end the run before the barrier is low.
_STOPPED_OUTSIDE = 4
#: A constraint this near to its limit, as a share of its terms' size, is taken to be active.
_NEAR = 1e-7
#: How far inside its limit to put it, in the same measure: clear of rounding.
_MARGIN = 4 * float(np.finfo(float).eps)


def polish_result(
    result: Any,
    value: Callable[..., float],
    polish: Any,
    limits: Floats,
    integer: list[bool],
    constraints: list[Constraint],
    disp: bool,
) -> bool:
    """Moves `result` to a better feasible point if a local search finds one.

    `value(x, *args)` takes any arguments that a custom `polish` passes on.
    Returns whether that search converged.
    """
    from scipy.optimize import Bounds, OptimizeResult, minimize

    low, high = np.where(integer or False, result.x, limits.T)
    users_errors = np.geterr()

    last_args: tuple[Any, ...] = ()

    def inside(x: Any, *args: Any) -> float:
        nonlocal last_args
        last_args = args
        # Local methods step over the bounds, and to NaN after an infinite value.
        if np.isnan(x).any():
            return math.inf
        result.nfev += 1
        with np.errstate(**users_errors):
            found = value(np.clip(x, low, high), *args)
        return found if math.isfinite(found) else math.inf

    if is_default := not callable(polish):
        method, options = ("trust-constr", _CONSTRAINED) if constraints else ("L-BFGS-B", _FREE)
        polish = partial(minimize, method=method, jac="3-point", options=options)
        if disp:
            print(f"Polishing solution with '{method}'")
    if constraints and result.maxcv > 0:
        message = "differential evolution found no feasible point: polishing the nearest"
        warnings.warn(message, stacklevel=3)
    local_constraints = [one.for_local_search(as_given=not is_default) for one in constraints]
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "delta_grad == 0.0")  # Steps this fine often cause it.
        local = polish(
            inside, result.x.copy(), bounds=Bounds(low, high), constraints=local_constraints
        )
    if not isinstance(local, OptimizeResult):
        raise ValueError(
            "The result from a user defined polishing function must be an OptimizeResult"
        )
    points, converged = [local.x], bool(local.get("success"))
    if constraints and is_default:
        ranges = [(one.low, one.high) for one in constraints] + [(low, high)]
        points.insert(0, _onto_active_constraints(local, ranges))
    for x in (np.clip(point, low, high) for point in points):
        if not all((constraint.excess(x) <= 0).all() for constraint in constraints):
            continue
        converged |= is_default and local.status == _STOPPED_OUTSIDE
        # A line search that fails at the limit of rounding has still made progress.
        if (fun := inside(x, *last_args)) < result.fun:
            result.update(x=x, fun=np.float64(fun), jac=local.get("jac"))
            result.population[0], result.population_energies[0] = x, fun
    return converged


def _onto_active_constraints(local: Any, ranges: list[tuple[Floats, Floats]]) -> Floats:
    """trust-constr's point, after the least step that puts it just inside each limit that is near.

    That method stalls a little short of a limit, or ends a rounding error past it.
    """
    from scipy.sparse import issparse

    x: Floats = local.x
    jacobian = np.vstack([part.toarray() if issparse(part) else part for part in local.jac])
    values, low, high = np.hstack(
        [np.broadcast_arrays(part, *ends) for part, ends in zip(local.constr, ranges, strict=True)]
    )
    with np.errstate(all="ignore"):
        sizes = abs(jacobian) @ abs(x) + abs(values)
        margins = np.minimum(_MARGIN * sizes, (high - low) / 2)
        gaps = np.where(values - low < high - values, low + margins, high - margins) - values
        active = abs(gaps) <= _NEAR * (abs(jacobian).sum(axis=1) + sizes)
    if not (
        active.any() and np.isfinite(jacobian[active]).all() and np.isfinite(gaps[active]).all()
    ):
        return x
    step: Floats = np.linalg.lstsq(jacobian[active], gaps[active], rcond=None)[0]
    return x + step
