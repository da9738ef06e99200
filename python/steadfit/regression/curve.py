"""Fits a formula to data with outliers."""

import contextlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._arrays import Flags, Floats, as_floats, as_vector, require_finite, require_same_length
from .._core import regression as core
from .._estimates import Estimates, Terms
from .._labels import name_of
from .._report import as_label, draw_residuals, draw_samples, new_figure, summary_of
from .._settings import COSTS, Seed, as_bounds, one_of, seed_from
from ._formula import Formula, Function, as_predictors, parameter_names

#: The core takes a response whose typical size is within this factor of 1.
_MAX_SIZE = 1e100


@dataclass(frozen=True, eq=False)
class Curve(Estimates):
    """A fitted formula, as `fit_curve` returns it.

    Attributes:
        params: The parameters, in the order that `f` takes them.
        names: Their names, from the signature of `f`.
        stderr: Their standard errors: infinite for one that the data does not determine, and
            zero for one that its bounds fix.
        covariance: Their covariance matrix.
        outliers: The samples that were left out of the fit, as a boolean mask.
        residuals: `y` less the curve; NaN where `y` is.
        cost: The cost of the samples that were fitted.
        df_resid: The number of those samples, less that of the free parameters.
        nfev: The number of calls of `f`.
        f: The function.
    """

    params: Floats
    names: tuple[str, ...]
    stderr: Floats
    covariance: Floats = field(repr=False)
    outliers: Flags = field(repr=False)
    residuals: Floats = field(repr=False)
    cost: float
    df_resid: int = field(repr=False)
    nfev: int
    f: Function = field(repr=False)
    _x: Floats | None = field(repr=False)
    _y: Floats = field(repr=False)
    _labels: tuple[str, str] = field(repr=False)
    _fixed: Flags = field(repr=False)

    def predict(self, x: Any) -> Floats:
        """The curve at `x`, which has the form that `fit_curve` was given."""
        x = as_predictors(x)
        values = as_floats(self.f(x, *self.params), "the result of f")
        return np.full(x.shape, values) if values.ndim == 0 and np.ndim(x) == 1 else values

    def _terms(self) -> Terms:
        return Terms(self.names, self.params, self.stderr, self.df_resid, self._fixed)

    def summary(self) -> str:
        """A table of the parameters, with their errors, as text."""
        heading = (
            f"Curve fit: {np.count_nonzero(~np.isnan(self._y)):,} samples, "
            f"{self.outliers.sum():,} outliers left out, cost {self.cost:.6g}"
        )
        return summary_of([heading], self._estimates_table())

    def plot(self) -> Any:
        """Draws the data with the curve, and the residuals below.

        With several predictors, the horizontal axis is the fitted value.

        Returns:
            The matplotlib figure.
        """
        figure = new_figure(7, 5)
        data, errors = figure.subplots(2, sharex=True, height_ratios=(3, 1))
        fitted = self._y - self.residuals
        across = fitted if self._x is None else self._x.ravel()
        order = np.argsort(np.where(np.isnan(fitted), np.nan, across))
        line = across[order], fitted[order]
        # Between few samples a smooth line is better, but f may only work on the x that it had.
        if self._x is not None and self._x.ndim == 1 and len(across) < 1000:
            with contextlib.suppress(Exception), np.errstate(all="ignore"):
                grid = np.union1d(across, np.linspace(np.nanmin(across), np.nanmax(across), 500))
                smooth = self.predict(grid)
                if np.allclose(
                    smooth[np.searchsorted(grid, across)][fitted == fitted],
                    fitted[fitted == fitted],
                ):
                    line = grid, smooth
        draw_samples(data, across, self._y, self.outliers)
        data.plot(*line, color="C0", label="fit")
        data.set(ylabel=as_label(self._labels[1]))
        data.legend()
        draw_residuals(errors, across[~self.outliers], self.residuals[~self.outliers])
        errors.set(xlabel="fitted" if self._x is None else as_label(self._labels[0]))
        errors.set(ylabel="regular residual")
        return figure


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
    reject_outliers: bool | str = "auto",
) -> Curve:
    """Fits `y = f(x, *params)` by a global search, and leaves the outliers out.

    Args:
        f: The model, as for SciPy's `curve_fit`. It may give NaN for some parameters, and is
            never called outside the bounds.
        x: The predictors, passed to `f`: numbers as a read-only float array, and a DataFrame or
            any other object as it is.
        y: The response, of shape `(n,)`. NaN marks a missing value.
        p0: A guess of the parameters. The search looks further if it does not lead to a fit
            that explains the data.
        bounds: One `(low, high)` pair a parameter, or one pair for all. They may be infinite,
            and equal ones fix a parameter.
        cost: `"wilcoxon"`, `"absolute"`, or `"squared"` for least squares.
        rng: The seed of the search.
        sigma: The noise level of each sample, up to a common factor.
        reject_outliers: Whether to refit without the outliers. `"auto"` does, except with
            `cost="squared"`.

    Returns:
        The parameters with their standard errors, and the outliers.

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
    labels = name_of(x, "x"), name_of(y, "y")
    x, y = as_predictors(x), as_vector(y, "y").copy()
    missing = np.isnan(y)
    require_finite(np.where(missing, 0, y), "y")
    _check_predictors(x, missing)
    sigma = _checked_sigma(sigma, y)
    names, guess, limits = _parameters(f, p0, bounds)

    reject = COSTS[cost] if reject == "auto" else bool(reject)
    settings = (limits.tolist(), guess, cost, reject, seed_from(rng))
    formula = Formula(f, x, len(y), sigma)
    with np.errstate(all="ignore"):
        found = core.fit_curve(
            formula, y if sigma is None else y / sigma, formula.series(), settings
        )
        if sigma is not None:
            found["residuals"] *= sigma
    fitted = len(y) - np.count_nonzero(missing | found["outliers"])
    fixed = limits[:, 0] == limits[:, 1]
    return Curve(
        **found,
        names=names,
        df_resid=int(fitted - np.count_nonzero(~fixed)),
        nfev=formula.calls + sum(part.calls for part in formula.parts),
        f=f,
        _x=None if formula.series() is None else x,
        _y=y,
        _labels=labels,
        _fixed=fixed,
    )


def _check_predictors(x: Any, missing: Flags) -> None:
    """Numbers must be finite, except at samples whose y is missing too."""
    if not isinstance(x, np.ndarray) or x.dtype != float:
        return
    if x.ndim and x.shape[-1] == len(missing):
        x = np.where(missing, 0, x)
    elif x.ndim and len(x) == len(missing):
        x = np.where(missing, 0, x.T).T
    require_finite(x, "x")


def _checked_sigma(sigma: Any, y: Floats) -> Floats | None:
    if sigma is None:
        return None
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


def _parameters(
    f: Function, p0: Any, bounds: Any
) -> tuple[tuple[str, ...], list[float] | None, Floats]:
    """The names, the guess and the bounds, with one entry a parameter."""
    guess = None if p0 is None else as_vector(np.atleast_1d(as_floats(p0, "p0")), "p0")
    if bounds is None:
        bounds = (-np.inf, np.inf)
    count = None if guess is None else len(require_finite(guess, "p0"))
    if hasattr(bounds, "lb"):
        bounds = as_bounds(bounds, finite=False)
    pairs = as_floats(bounds, "bounds")
    if _are_lows_and_highs(bounds, pairs):
        raise ValueError(
            "bounds must be one (low, high) pair a parameter, not (lows, highs) as in curve_fit: "
            "pass a list of pairs, such as list(zip(lows, highs))"
        )
    if count is None and pairs.ndim == 2 and len(pairs) > 1:
        count = len(pairs)
    names = parameter_names(f, count)
    limits = as_bounds(pairs, len(names), finite=False)
    for name, (low, high), j in zip(names, limits, range(len(names)), strict=True):
        if low == np.inf or high == -np.inf:
            raise ValueError(f"the bounds of {name}, ({low}, {high}), hold no finite number")
        if guess is not None and not low <= guess[j] <= high:
            raise ValueError(f"p0 has {name} = {guess[j]}, outside its bounds ({low}, {high})")
    return names, None if guess is None else guess.tolist(), limits


def _are_lows_and_highs(bounds: Any, pairs: Floats) -> bool:
    """Whether `bounds` follow `curve_fit`. For two parameters, only their form can tell."""
    if pairs.ndim != 2 or len(pairs) != 2:
        return False
    if pairs.shape[1] != 2:
        return True
    in_its_form = isinstance(bounds, tuple) and not isinstance(bounds[0], tuple)
    return bool((pairs[0] < pairs[1]).all() and (in_its_form or (pairs[:, 0] >= pairs[:, 1]).all()))
