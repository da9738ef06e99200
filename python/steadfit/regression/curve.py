"""Fits a formula to data with outliers."""

from typing import Any

import numpy as np

from .._arrays import Flags, Floats, as_vector, require_finite, require_same_length
from .._core import regression as core
from .._estimates import covariance_of
from .._labels import is_frame, name_of
from .._noise import Noise
from .._report import warn
from .._settings import COSTS, Seed, one_of, seed_from
from ._curve import Curve as Curve
from ._formula import Formula, Function, in_parts, numeric_columns
from ._parameters import read_parameters

#: The core takes a response whose typical size is within this factor of 1.
_MAX_SIZE = 1e100
#: An error in one of this many last calls, for each parameter, came from beside the fit.
_LAST_CALLS = 3


def fit_curve(
    f: Function,
    x: Any,
    y: Any,
    p0: Any = None,
    bounds: Any = None,
    cost: str = "wilcoxon",
    rng: Seed = None,
    *,
    sigma: Any = None,
    noise: str = "auto",
    reject_outliers: bool | str = "auto",
) -> Curve:
    """Fits `y = f(x, *params)` by a global search, and leaves the outliers out.

    Args:
        f: The model, as for SciPy's `curve_fit`. For some parameters it may give NaN, or raise a
            `ValueError` or an `ArithmeticError`. It is never called outside the bounds.
        x: The predictors, passed to `f`: numbers as a read-only float array, a frame with its
            integers as floats, and dates or any other object as they are.
        y: The response, of shape `(n,)`, real or complex. NaN marks a missing value.
        p0: A guess of the parameters, or of some of them by name. The search looks further if it
            does not lead to a fit that explains the data.
        bounds: A list of `(low, high)` pairs, one pair for all, or some pairs by name. They may be
            infinite, and equal ones fix a parameter.
        cost: `"wilcoxon"`, `"absolute"`, or `"squared"` for least squares.
        rng: The seed of the search.
        sigma: The noise level of each sample, up to a common factor.
        noise: Without `sigma`, how its size varies: `"constant"`, `"relative"` to the level,
            `"poisson"` as for counts, or `"auto"` for whatever the data shows.
        reject_outliers: Whether to refit without the outliers. `"auto"` does, except with
            `cost="squared"`.

    Returns:
        The parameters with their standard errors, the outliers, and the noise.

    Warns:
        FitWarning: if a parameter rests on a bound, or the data does not determine it.

    Raises:
        ValueError: if the samples are fewer than the parameters, `p0` is outside the bounds,
            `y / sigma` is too large or too small to square, or `f` is never finite.

    Examples:
        >>> import numpy as np, steadfit as sf
        >>> x = np.linspace(0, 4, 40)
        >>> y = 3 * np.exp(-1.5 * x) + 0.5
        >>> y[[5, 20]] = 9
        >>> curve = sf.fit_curve(lambda x, a, k, c: a * np.exp(-k * x) + c, x, y, rng=0)
        >>> curve.params.round(6), np.flatnonzero(curve.outliers)
        (array([3. , 1.5, 0.5]), array([ 5, 20]))
    """
    if not callable(f):
        raise TypeError(f"f must be a function, f(x, *params); got {type(f).__name__}")
    cost = one_of(cost, "cost", COSTS)
    reject = one_of(reject_outliers, "reject_outliers", ("auto", True, False))
    if one_of(noise, "noise", core.NOISES) != "auto" and sigma is not None:
        raise ValueError(f"sigma states the noise, so noise={noise!r} cannot: give one of the two")
    labels, is_complex = (name_of(x, "x"), name_of(y, "y")), np.iscomplexobj(y)
    parts = np.array([as_vector(part, "y") for part in (in_parts(y, "y") if is_complex else [y])])
    missing, size = np.isnan(parts).any(axis=0), parts.shape[1]
    for part in parts:
        require_finite(np.where(missing, 0, part), "y")
        part[missing] = np.nan
    formula = Formula(f, x, size, is_complex)
    _check_predictors(formula.x, missing)
    sigma = None if sigma is None else _checked_sigma(sigma, np.abs(parts).max(axis=0))
    names, guess, limits = read_parameters(f, p0, bounds)

    reject = COSTS[cost] if reject == "auto" else bool(reject)
    settings = (limits.tolist(), guess, cost, reject, noise, seed_from(rng))
    columns = numeric_columns(formula.x, size)
    found = _search(formula, parts, sigma, list(columns.values()), settings)

    is_series = len(columns) == 1 and not is_frame(x)
    predictors = [labels[0]] if is_series else list(columns)
    outliers = found["outliers"].reshape(parts.shape)
    free = np.count_nonzero(limits[:, 0] < limits[:, 1])
    curve = Curve(
        params=found["params"],
        names=names,
        stderr=found["stderr"],
        covariance=covariance_of(found["stderr"], found["correlation"].reshape(len(names), -1)),
        outliers=outliers.any(axis=0),
        residuals=_joined(found["residuals"].reshape(parts.shape)),
        cost=found["cost"],
        df_resid=int(np.count_nonzero(~(missing | outliers)) - free),
        nfev=formula.calls + sum(part.calls for part in formula.parts),
        f=f,
        noise=Noise._found(found["noise"], predictors, stated=sigma is not None),
        notes=_notes(names, found["params"], found["stderr"], limits, formula),
        _manner=formula.manner,
        _x=formula.x if is_series else None,
        _y=_joined(parts),
        _sigma=None if sigma is None else found["sigma"][:size],
        _labels=labels,
        _bounds=limits.copy(),
        _directions=found["directions"].reshape(-1, len(names)),
        _variation=found["noise"]["variation"],
    )
    warn(curve.notes)
    return curve


def _search(
    formula: Formula, parts: Floats, sigma: Floats | None, columns: list[Floats], settings: Any
) -> dict[str, Any]:
    if formula.is_complex:
        sigma = None if sigma is None else np.tile(sigma, 2)
        columns = [np.tile(column, 2) for column in columns]
    try:
        with np.errstate(all="ignore"):
            y = parts.ravel()
            return core.fit_curve(formula, y, formula.is_complex, sigma, columns, settings)
    except ValueError as error:
        # If f never worked, its own error says why.
        if formula.error is not None and "NaN or infinity" in str(error):
            raise formula.error from None
        raise


def _joined(parts: Floats) -> Any:
    return parts[0] if len(parts) == 1 else parts[0] + 1j * parts[1]


def _notes(
    names: tuple[str, ...], params: Floats, stderr: Floats, limits: Floats, formula: Formula
) -> tuple[str, ...]:
    notes, rows = [], zip(names, params.tolist(), stderr.tolist(), limits.tolist(), strict=True)
    for name, value, error, (low, high) in rows:
        # A descent may end a hair inside a bound that it leans on.
        is_near = min(value - low, high - value) <= (1e-6 * error if error < np.inf else 0)
        if low < high and is_near and error > 1e-12 * abs(params).max():
            side = "lower" if value - low < high - value else "upper"
            notes.append(
                f"{name} rests on its {side} bound, {value:.6g}, so its interval is only a guide: "
                "widen bounds, or fix it there with equal ones."
            )
    if undetermined := [name for name, e in zip(names, stderr, strict=True) if e == np.inf]:
        notes.append(
            f"The data does not determine {', '.join(undetermined)}: fix one with equal bounds, "
            "or simplify f."
        )
    if formula.error and formula.calls - formula.error_call < _LAST_CALLS * len(names):
        notes.append(
            f"f raised {formula.error!r} next to the fit, and a better one may lie beyond: "
            "mend f, or give bounds."
        )
    return tuple(notes)


def _check_predictors(x: Any, missing: Flags) -> None:
    """Numbers must be finite, except at samples whose y is missing too."""
    if not isinstance(x, np.ndarray) or x.dtype != float:
        return
    if x.ndim and x.shape[-1] == len(missing):
        x = np.where(missing, 0, x)
    elif x.ndim and len(x) == len(missing):
        x = np.where(missing, 0, x.T).T
    require_finite(x, "x")


def _checked_sigma(sigma: Any, y: Floats) -> Floats:
    levels = as_vector(np.full(len(y), sigma) if np.isscalar(sigma) else sigma, "sigma")
    require_same_length(y=y, sigma=levels)
    levels = require_finite(np.where(np.isnan(y), 1.0, levels), "sigma")
    if levels.min() <= 0:
        raise ValueError(f"sigma must be positive, but sigma[{levels.argmin()}] is {levels.min()}")
    _check_weighted(y, levels)
    return levels


def _check_weighted(y: Floats, sigma: Floats) -> None:
    """The core squares `y / sigma` and `f / sigma`."""
    sizes = np.abs(np.nan_to_num(y))
    # Where y is zero, f still is not.
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    with np.errstate(all="ignore"):
        weighted = sizes / sigma
        # A huge y is an outlier, and no fault of sigma's, unless the quotient itself overflows.
        overflows = np.isinf(weighted) | (np.isinf(weighted**2) & np.isfinite(sizes**2))
        too_small = (overflows | (typical / sigma > _MAX_SIZE)) & ~np.isnan(y)
    if too_small.any():
        row = too_small.argmax()
        raise ValueError(
            f"sigma[{row}] is {sigma[row]:g}, which makes y / sigma too large to square: "
            "rescale sigma, or raise its least values"
        )
    # The far tails of a peak are tiny too, so they count for no less than a share of its top.
    if sizes.any() and max(np.median(weighted[sizes > 0]), 1e-20 * weighted.max()) <= 1 / _MAX_SIZE:
        raise ValueError("y / sigma is too small to square: rescale y or sigma")
