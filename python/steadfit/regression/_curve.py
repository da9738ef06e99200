"""The result of `fit_curve`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Flags, Floats, as_floats
from .._core import regression as core
from .._estimates import Band, Estimates, Terms
from .._noise import Noise
from .._report import summary_of
from .._settings import one_of
from ._curve_plot import plot_curve
from ._formula import Function, Manner, as_predictors, in_manner, numeric_columns

#: Differences span this share of a standard error: above rounding, and below curvature.
_STEP = 1e-2


class Derived(NamedTuple):
    """A function of a curve's parameters.

    Attributes:
        value: Its value.
        stderr: Its standard error, which allows for the correlations of the parameters.
    """

    value: Any
    stderr: Any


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
        noise: What was found of the noise.
        notes: What the data could not decide, as the fit warned of it.
    """

    params: Floats
    names: tuple[str, ...]
    stderr: Floats
    covariance: Floats = field(repr=False)
    outliers: Flags = field(repr=False)
    residuals: Any = field(repr=False)
    cost: float
    df_resid: int = field(repr=False)
    nfev: int
    f: Function = field(repr=False)
    noise: Noise
    notes: tuple[str, ...] = field(repr=False)
    _manner: Manner = field(repr=False)
    #: x, if it is one series.
    _x: Any = field(repr=False)
    _y: Any = field(repr=False)
    _sigma: Floats | None = field(repr=False)
    _labels: tuple[str, str] = field(repr=False)
    _bounds: Floats = field(repr=False)
    #: Independent changes of the parameters, each of one standard error.
    _directions: Floats = field(repr=False)
    _variation: dict[str, Any] = field(repr=False)

    @property
    def named_params(self) -> dict[str, float]:
        """The parameters by name, as `p0` takes them."""
        return dict(zip(self.names, self.params.tolist(), strict=True))

    def predict(self, x: Any) -> Any:
        """The curve at `x`, which has the form that `fit_curve` was given."""
        return self._at(as_predictors(x, self._manner), self.params)

    def band(self, x: Any, level: float = 0.95, prediction: bool = False) -> Band:
        """The curve at `x`, with limits that hold at each point.

        Args:
            x: In the form that `fit_curve` was given.
            level: The chance that the limits hold the true curve, or a new regular sample.
            prediction: Whether they are for a new sample, and so include its noise.

        Returns:
            The curve, and its lower and upper limits. Those of a complex curve hold for each part.
        """
        quantile, x = self._quantile(level), as_predictors(x, self._manner)
        center, error = self._propagated(lambda params: self._at(x, params))
        noise = self._noise_at(x, center) if prediction else 0.0
        reach = quantile * _by_parts(np.hypot, error, noise * _ones_like(center))
        return Band(center, center - reach, center + reach)

    def derive(self, function: Callable[..., Any]) -> Derived:
        """A function of the parameters, with its standard error.

        Args:
            function: It takes those that it needs by their names, or all as `*params`. It gives a
                number or an array.

        Examples:
            >>> import numpy as np, steadfit as sf
            >>> t = np.arange(8.0)
            >>> curve = sf.fit_curve(lambda t, a, rate: a * np.exp(-rate * t), t, 0.5**t, rng=0)
            >>> round(curve.derive(lambda rate: np.log(2) / rate).value, 6)
            1.0
        """
        wanted = inspect.signature(function).parameters.values()
        takes_all = any(each.kind is each.VAR_POSITIONAL for each in wanted)
        names = [
            each.name for each in wanted if each.default is each.empty or each.name in self.names
        ]

        def of(params: Floats) -> Any:
            if takes_all:
                return np.asarray(function(*params))
            named = dict(zip(self.names, params, strict=True))
            own = {name: named[one_of(name, "an argument's name", self.names)] for name in names}
            return np.asarray(function(**own))

        value, error = self._propagated(of)
        for j in np.flatnonzero(np.isinf(self.stderr)):
            nudge = (np.arange(len(self.params)) == j) * _STEP * (1 + abs(self.params[j]))
            for moved in self.params + nudge, self.params - nudge:
                error = np.where(of(moved.clip(*self._bounds.T)) == value, error, np.inf)
        return Derived(value.item(), error.item()) if value.ndim == 0 else Derived(value, error)

    def summary(self) -> str:
        """A table of the parameters with their errors, and what was found of the noise, as text."""
        heading = (
            f"Curve fit: {np.count_nonzero(~np.isnan(self._y)):,} samples, "
            f"{self.outliers.sum():,} outliers left out, cost {self.cost:.6g}"
        )
        return summary_of([heading, f"Noise: {self.noise}"], self._estimates_table(), self.notes)

    def plot(self) -> Any:
        """Draws the data, the curve with its 95% bands, and the residuals below.

        The horizontal axis is logarithmic if x spans decades. With several predictors, it is the
        fitted value.

        Returns:
            The matplotlib figure.
        """
        return plot_curve(self._x, self._y, self.residuals, self.outliers, self._labels, self.band)

    def _terms(self) -> Terms:
        fixed = self._bounds[:, 0] == self._bounds[:, 1]
        return Terms(self.names, self.params, self.stderr, self.df_resid, fixed)

    def _at(self, x: Any, params: Floats) -> Any:
        values = in_manner(self.f, self._manner)(x, *params)
        is_complex = np.iscomplexobj(self._y)
        values = np.asarray(values, complex) if is_complex else as_floats(values, "the result of f")
        return np.full(np.shape(x), values) if values.ndim == 0 and np.ndim(x) == 1 else values

    def _propagated(self, function: Callable[[Floats], Any]) -> tuple[Any, Any]:
        """The value of a function of the parameters, and its standard error by differences."""
        value, (low, high) = function(self.params), self._bounds.T
        error = np.zeros_like(value, dtype=np.result_type(value, float))
        if self.df_resid < 1:
            return value, error + np.inf
        for direction in self._directions:
            with np.errstate(all="ignore"):
                step = np.fmin.reduce((high / 2 - low / 2) / abs(direction), initial=_STEP)
            move = step * direction
            center = self.params.clip(low + abs(move), high - abs(move))
            up, down = (function((center + way * move).clip(low, high)) for way in (1, -1))
            error = _by_parts(np.hypot, error, (up - down) / (2 * step))
        return value, error

    def _noise_at(self, x: Any, center: Any) -> Any:
        """The standard deviation of new samples."""
        columns = list(numeric_columns(x, center.size).values())
        if self._sigma is not None and np.ptp(self._sigma) == 0:
            return self.noise.scale * self._sigma[0]
        if self._sigma is not None:
            if not _is_floats(self._x) or len(columns) != 1:
                raise ValueError(
                    "a prediction band under sigma needs x to be one series of numbers"
                )
            order = np.argsort(self._x.ravel())
            order = order[~np.isnan(self._y[order])]
            relative = np.interp(columns[0], self._x.ravel()[order], self._sigma[order])
        else:
            levels = np.ravel(abs(center) if np.iscomplexobj(center) else center)
            relative = core.relative_scales(self._variation, [levels, *columns])
        return self.noise.scale * relative.reshape(center.shape)


def _is_floats(x: Any) -> bool:
    return isinstance(x, np.ndarray) and x.dtype.kind == "f"


def _ones_like(values: Any) -> complex:
    return 1 + 1j if np.iscomplexobj(values) else 1


def _by_parts(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if np.iscomplexobj(a):
        return function(a.real, np.real(b)) + 1j * function(a.imag, np.imag(b))
    return function(a, b)
