"""SciPy's `differential_evolution`, on our DE."""

import inspect
import math
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._arrays import Floats, as_floats, require_finite
from .._core.search import Function, State, check_size
from .._settings import as_bounds, one_of, real_number, seed_from, whole_number
from ._constraints import Constraint, as_constraints, violation
from ._methods import CLASSIC, DE, MAX_POPULATION, TOLERANCE
from ._objective import evaluator, is_serial, read_values, with_arguments
from ._polish import polish_result
from ._search import MAX_GENERATIONS, as_integrality, as_starts
from ._stopping import NOTHING_FINITE, Rules, asks_to_stop, keep_on_interrupt

_MESSAGES = {
    "converged": "Optimization terminated successfully.",
    "generations": "Maximum number of iterations has been exceeded.",
    "callback": "callback function requested stop early",
    "paused": "in progress",
    "interrupt": "interrupted",
}
_INITS = ("latinhypercube", "sobol", "halton", "random")
_FEWEST_MEMBERS = 5
#: SciPy's default `tol`, which the `convergence` of a callback is measured against.
_SCIPY_TOL = 0.01
#: How closely the members' values have to agree by default, and for how many generations.
_PLATEAU = (1e-8, 30)
#: The share of the way down that members may have left at `maxiter`, in a run that succeeded.
_GAP_SHARE = 1e-3
_EPSILON = float(np.finfo(float).eps)


def differential_evolution(
    func: Callable[..., Any],
    bounds: Any,
    args: Any = (),
    strategy: str | Callable[..., Any] = "best1bin",
    maxiter: int | None = 1000,
    popsize: int = 15,
    tol: float | None = None,
    mutation: float | tuple[float, float] = (0.5, 1),
    recombination: float = 0.7,
    rng: Any = None,
    callback: Callable[..., Any] | None = None,
    disp: bool = False,
    polish: bool | Callable[..., Any] = True,
    init: Any = "latinhypercube",
    atol: float = 0,
    updating: str = "immediate",
    workers: Any = 1,
    constraints: Any = (),
    x0: Any = None,
    *,
    integrality: Any = None,
    vectorized: bool = False,
    seed: Any = None,
) -> Any:
    """Stands in for `scipy.optimize.differential_evolution`, whose manual describes the arguments.

    A vectorized `func` takes one candidate a column, as in SciPy. The guide to optimisation lists
    every difference.

    Args:
        tol: If given, the run stops as SciPy's does, when the deviation of the members' values is
            at most `atol + tol * abs(mean)`. By default it stops when the members agree, which a
            constant added to `func` does not change.
        seed: The older name of `rng`.

    Returns:
        A `scipy.optimize.OptimizeResult`.

    Raises:
        ValueError: if a setting is wrong, or `func` gave no finite value.
        RuntimeError: if `func` or `strategy` returns the wrong shape.

    >>> import steadfit as sf
    >>> from scipy.optimize import rosen
    >>> sf.differential_evolution(rosen, [(0, 2)] * 3, rng=1).x.round(5)
    array([1., 1., 1.])
    """
    if rng is not None and seed is not None:
        raise TypeError("give rng or seed, not both")
    random = _generator(seed if rng is None else rng)
    limits = as_bounds(bounds)
    # SciPy takes any number for a flag.
    flags = None if integrality is None else as_floats(integrality, "integrality") != 0
    integer = as_integrality(flags, len(limits))
    updating, vectorized = _updating_mode(updating, vectorized, workers)
    name = "best1bin" if callable(strategy) else one_of(strategy, "strategy", CLASSIC)
    size, starts = _first_population(init, popsize, CLASSIC[name], limits, integer, random)
    if x0 is not None:
        first = as_starts(x0, limits)[:size]
        starts = np.concatenate([first, starts[len(first) :]])
    rate = min(max(real_number(recombination, "recombination"), 0.0), 1.0)
    method = DE(name, size, None, mutation, rate, updating)._method
    state = State.over_reals(
        method, limits, integer, starts, _rules(maxiter, tol, atol), seed_from(random)
    )

    plain = with_arguments(func, () if args is None else tuple(args))
    f = _Counted(plain) if vectorized else plain
    conditions = as_constraints(constraints, by_columns=vectorized)
    report = partial(_report, state, f, conditions)
    read = partial(_read, vectorized)
    observe = _observer(callback, disp, _SCIPY_TOL if tol is None else tol)
    with keep_on_interrupt(partial(report, "interrupt")):
        with evaluator(f, vectorized, workers, read) as objective:
            advance = partial(_advance, state, objective, violation(conditions, vectorized))
            step = partial(advance, None if observe is None else "generation")
            if callable(strategy):
                step = partial(_custom_generation, state, advance, strategy, random, updating)
            advance("generation")
            stopped = False
            while not stopped and state.reason() is None:
                step()
                stopped = observe is not None and observe(report("paused"))
        reason = "callback" if stopped else str(state.reason())
        result = report(reason)
        if not (math.isfinite(result.fun) or result.get("maxcv", 0) > 0):
            raise ValueError(NOTHING_FINITE.format(result.nfev))

        def value(x: Floats, *own: Any) -> float:
            # SciPy leaves `args` to a custom polish. Ours are for one that passes none.
            g = with_arguments(func, own) if own else plain
            return float(read(g(x[:, None] if vectorized else x), 1)[0])

        if polish and not (integer and all(integer)):
            settled = polish_result(result, value, polish, limits, integer, conditions, disp)
            if (
                settled
                and tol is None
                and reason == "generations"
                and _has_converged(result, state)
            ):
                reason = "converged"
    result.update(_status(reason, result.x, conditions))
    if not result.get("maxcv", 0) <= 0:
        result.message = f"The solution does not satisfy the constraints, MAXCV = {result.maxcv}"
    return result


def _has_converged(result: Any, state: State) -> bool:
    """Whether the members have come nearly all the way down to the polished minimum."""
    history = state.history()[0]
    first = history[np.isfinite(history).argmax()]
    worst = result.population_energies.max()
    with np.errstate(all="ignore"):
        return bool(
            result.nit > _PLATEAU[1] and worst - result.fun < _GAP_SHARE * (first - result.fun)
        )


class _Counted:
    """A function of columns as one of rows. SciPy's `nfev` counts the calls of such a function."""

    def __init__(self, f: Callable[[Floats], Any]) -> None:
        self.f, self.calls = f, 0

    def __call__(self, rows: Floats) -> Any:
        self.calls += 1
        return self.f(rows.T)


def _generator(rng: Any) -> np.random.Generator | np.random.RandomState:
    if isinstance(rng, np.random.Generator | np.random.RandomState):
        return rng
    # As in SciPy, a run with no seed follows `np.random.seed`.
    if rng is None or rng is np.random:
        rng = np.random.randint(2**63, dtype=np.int64)  # noqa: NPY002
    return np.random.default_rng(seed_from(rng))


def _tolerance(value: Any, name: str) -> float:
    """Infinity becomes the largest float, since it would make NaN of a mean of zero."""
    if isinstance(value, float | np.floating) and math.isinf(value):
        return math.copysign(sys.float_info.max, value)
    return real_number(value, name)


def _rules(maxiter: Any, tol: Any, atol: Any) -> Rules:
    if isinstance(maxiter, float) and maxiter.is_integer():
        maxiter = int(maxiter)
    generations = whole_number(1000 if maxiter is None else maxiter, "maxiter", 0, 2**62)
    rules = Rules(generations=min(generations, MAX_GENERATIONS))
    atol = _tolerance(atol, "atol")
    if tol is not None:
        return rules._replace(deviation=(atol, _tolerance(tol, "tol")))
    rules = rules._replace(tolerance=TOLERANCE, level=_PLATEAU)
    return rules._replace(deviation=(atol, 0.0) if atol > 0 else None)


def _updating_mode(updating: Any, vectorized: Any, workers: Any) -> tuple[str, bool]:
    """`updating` and `vectorized`, after the settings that override them, as in SciPy."""
    updating = one_of(updating, "updating", ("immediate", "deferred"))
    spread = not is_serial(workers)
    if vectorized and spread:
        message = "differential_evolution: the 'workers' keyword overrides 'vectorized'"
        warnings.warn(message, stacklevel=3)
    if (vectorized or spread) and updating == "immediate":
        cause = "workers" if spread else "vectorized"
        message = f"differential_evolution: the '{cause}' keyword makes updating 'deferred'"
        warnings.warn(message, stacklevel=3)
    return "deferred" if vectorized or spread else updating, bool(vectorized) and not spread


def _first_population(
    init: Any, popsize: Any, fewest: int, limits: Floats, integer: list[bool], random: Any
) -> tuple[int, Floats]:
    """The number of members, and those of them that the core is not to draw uniformly."""
    count = len(limits)
    if not isinstance(init, str):
        members = require_finite(as_floats(init, "init"), "init")
        if members.ndim != 2 or members.shape[1] != count or len(members) < _FEWEST_MEMBERS:
            raise ValueError(f"init must have shape (S, {count}), with S > 4; got {members.shape}")
        return len(members), members
    init = one_of(init, "init", _INITS)
    free = max(1, int(np.count_nonzero(limits[:, 0] < limits[:, 1])))
    size = max(_FEWEST_MEMBERS, fewest, whole_number(popsize, "popsize", 0, MAX_POPULATION) * free)
    size = 1 << (size - 1).bit_length() if init == "sobol" else size
    check_size(size, count)
    if init == "random":
        return size, np.empty((0, count))
    generator = np.random.default_rng(seed_from(random))
    if init == "latinhypercube":
        strata = np.arange(size) + generator.random((count, size))
        shares = generator.permuted(strata, axis=1, out=strata).T / size
    else:
        from scipy.stats import qmc

        sampler = qmc.Sobol if init == "sobol" else qmc.Halton
        shares = sampler(count, seed=generator).random(size)
    low, high = limits.T
    if integer:
        low, high = np.where(integer, [np.ceil(low) - 0.5, np.floor(high) + 0.5], [low, high])
    with np.errstate(all="ignore"):
        return size, np.ascontiguousarray(low * (1 - shares) + high * shares)


def _read(vectorized: bool, returned: Any, count: int) -> Floats:
    try:
        return read_values(returned, count)
    except ValueError as error:
        if vectorized:
            raise RuntimeError(f"The vectorized function must return shape ({count},)") from error
        raise RuntimeError("func(x, *args) must return a scalar value") from error


def _advance(state: State, objective: Function, limits: Function | None, pause: str | None) -> str:
    return state.advance(objective, limits, None, pause, 1, None)


def _best_first(state: State) -> tuple[Floats, Floats, int]:
    """The members and their values, with the best swapped to the front, and its own index."""
    members, values, best = state.population()
    for array in (members, values):
        array[[0, best]] = array[[best, 0]]
    return members, values, best


def _custom_generation(
    state: State, advance: Callable[[str], str], strategy: Any, random: Any, updating: str
) -> str:
    """One generation whose trials come from the user's `strategy`."""
    size = len(state.population()[1])
    step = 1 if updating == "immediate" else size
    for first in range(0, size, step):
        members, _, best = _best_first(state)
        places = [{0: best, best: 0}.get(index, index) for index in range(first, first + step)]
        trials = [np.asarray(strategy(place, members, rng=random)) for place in places]
        if any(trial.shape != members.shape[1:] for trial in trials):
            raise RuntimeError(
                "strategy must have signature f(candidate, population, rng=None), "
                f"and return shape {members.shape[1:]}"
            )
        state.propose(as_floats(trials, "the strategy's trial"))
        reason = advance("batch")
    return reason


def _report(state: State, f: Any, conditions: list[Constraint], reason: str) -> Any:
    from scipy.optimize import OptimizeResult

    if (best := state.best()) is None:
        return None
    x, fun, _, nfev, nit, _ = best
    members, values, _ = _best_first(state)
    # Of members that tie, the first is the one reported.
    members[0], values[0] = x, fun
    return OptimizeResult(
        x=x,
        fun=np.float64(fun),
        nfev=f.calls if isinstance(f, _Counted) else nfev,
        nit=nit,
        population=members,
        population_energies=values,
        **_status(reason, x, conditions),
    )


def _status(reason: str, x: Floats, conditions: list[Constraint]) -> dict[str, Any]:
    """The fields of a result that say whether it can be trusted."""
    status = {"message": _MESSAGES[reason], "success": reason in ("converged", "paused")}
    if conditions:
        excesses = [constraint.excess(x) for constraint in conditions]
        most = np.concatenate(excesses).max()
        status |= {"constr": excesses, "maxcv": most, "constr_violation": most}
        status["success"] = bool(status["success"] and most <= 0)
    return status


def _observer(callback: Any, disp: bool, tol: float) -> Callable[[Any], bool] | None:
    """What to do with the result after each generation. It gives whether to stop."""
    if callback is None and not disp:
        return None
    takes_result = callback and set(inspect.signature(callback).parameters) == {
        "intermediate_result"
    }

    def observe(result: Any) -> bool:
        if disp:
            print(f"differential_evolution step {result.nit}: f(x)= {result.fun}")
        if callback is None:
            return False
        values = result.population_energies
        with np.errstate(all="ignore"):
            spread = values.std() / (abs(values.mean()) + _EPSILON)
        result.convergence = tol / (spread + _EPSILON) if np.isfinite(spread) else 0.0
        if takes_result:
            return asks_to_stop(callback, intermediate_result=result)
        return asks_to_stop(callback, result.x, result.convergence)

    return observe
