"""The band with a stated coverage."""

import sys
from numbers import Real
from typing import Any, Self

import numpy as np

from .._arrays import Floats
from .._core.interval import fit_coverage
from .._display import progress_bar
from .._estimators import checked_weights
from .._frames import group_numbers
from .._report import warn
from .._settings import Seed, one_of, real_number
from .base import BandEstimator

_WIDEST = (-sys.float_info.max, sys.float_info.max)


class IntervalRegressor(BandEstimator):
    """A band that covers a stated share of new regular rows, fitted to data with outliers.

    It learns a centre and a spread, both of which may vary with the features, finds where the
    tails end and the outliers begin, and calibrates the band on the regular rows. It sizes its
    own networks and trees, and need not be told how many outliers there are.

    Args:
        coverage: The share of new regular rows that the band should hold, above 0 and below 1.
        reject_outliers: Whether to look for outliers. If not, the band is for all rows.
        y_range: The `(least, greatest)` that y can be, either of which may be None. No bound goes
            beyond it, and a row that does is an outlier.
        monotonic_cst: For each feature, 1 if the band may not fall as it rises, -1 if it may not
            rise, and else 0. With a frame, it may be a dictionary that names some columns.
        random_state: A seed or a NumPy generator. A seed gives the same band for any `n_jobs`.
        n_jobs: The most threads to use. By default, all that the process may use.

    Attributes:
        outliers_: One boolean for each training row. An outlier lies beyond the tails of the
            regular rows; a row that is only outside the band is not one.
        feature_ranges_: The least and greatest training value of each feature, `(features, 2)`.

    Examples:
        >>> import numpy as np, steadfit as sf
        >>> rng = np.random.default_rng(0)
        >>> X = rng.uniform(0, 6, (400, 1))
        >>> y = np.sin(X[:, 0]) + rng.uniform(-0.2, 0.2, 400)
        >>> y[:80] += rng.uniform(2, 5, 80)
        >>> band = sf.IntervalRegressor(coverage=0.9, random_state=0).fit(X, y)
        >>> int(band.outliers_.sum())
        80
        >>> band.predict_interval([[np.pi / 2]]).round(1)
        array([[0.8, 1.2]])
    """

    _KIND = "IntervalRegressor"
    _TAKES_MISSING = True

    def __init__(
        self,
        coverage: float = 0.95,
        *,
        reject_outliers: bool = True,
        y_range: tuple[float | None, float | None] | None = None,
        monotonic_cst: Any = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.coverage = coverage
        self.reject_outliers = reject_outliers
        self.y_range = y_range
        self.monotonic_cst = monotonic_cst
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fits the band, and finds the outliers among the rows.

        If it fails or is interrupted, the estimator is left not fitted.

        Args:
            X: The features: an array, a sparse matrix, or a frame whose columns may hold
                categories, text or times. NaN is a missing value.
            y: The response, of shape `(n,)`.
            sample_weight: How much each row counts, in the fit and in the coverage. A weight of 2
                is a repeated row.
            groups: For each row, a label of the unit that it is a reading of. The band is then for
                new units. Without it, rows with the same features are taken to be of one unit.

        Returns:
            The estimator itself.

        Raises:
            ValueError: if y has NaN, a value is infinite, or a setting is out of range.

        Warns:
            FitWarning: if the outliers look like a second population.
        """
        with self._fitting():
            self._fit(X, y, sample_weight, groups)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> None:
        settings, threads = self._checked_settings(), self._threads()
        X, y, _ = data = self._training_data(X, y, sample_weight)
        weights = checked_weights(sample_weight, len(y))
        if groups is not None:
            groups = group_numbers(groups, len(y))
            if not np.ptp(groups if weights is None else groups[weights > 0]):
                raise ValueError("groups names only one unit, which says nothing of the next")
        with progress_bar(type(self).__name__) as progress:
            band, is_population = fit_coverage(
                data, weights, groups, (*settings, self._signs()), self._seed(), threads, progress
            )
        outliers, notes = band.outliers(X, y, threads), []
        if is_population:
            notes.append(
                f"{outliers.mean():.0%} of the rows were left out as outliers, but they keep "
                "together like a second population. If they are real, reject_outliers=False "
                "gives a band for all rows."
            )
        self._adopt(band, outliers, notes)
        warn(notes)

    def predict_interval(self, X: Any, coverage: float | None = None) -> Floats:
        """The band at each row.

        Args:
            X: The features.
            coverage: The share of new regular rows to hold, if not that of the fit. A band always
                holds those of a lower coverage.

        Returns:
            An array of shape `(n, 2)`: the lower and the upper bound.

        Raises:
            ValueError: if the training rows were too few for the coverage asked, or the band is
                from a file of format 1 and has another.
        """
        if coverage is None:
            return super().predict_interval(X)
        return self._three_curves(self._checked_rows(X), _as_share(coverage))[:, ::2].copy()

    def _checked_settings(self) -> tuple[float, bool, tuple[float, float]]:
        reject = one_of(self.reject_outliers, "reject_outliers", (True, False))
        return _as_share(self.coverage), reject, _as_range(self.y_range)

    def _signs(self) -> list[int]:
        given, names = self.monotonic_cst, self._feature_names()
        if given is None:
            return [0] * len(names)
        if hasattr(given, "keys"):
            if unknown := [name for name in dict(given) if name not in names]:
                raise ValueError(f"monotonic_cst names columns that X does not have: {unknown}")
            given = [given.get(name, 0) for name in names]
        if np.shape(given) != (len(names),):
            raise ValueError(f"monotonic_cst needs one entry for each of {len(names)} features")
        signs = [one_of(sign, "each entry of monotonic_cst", (-1, 0, 1)) for sign in given]
        if labelled := [names[each.column] for each in self._categories if signs[each.column]]:
            raise ValueError(
                f"monotonic_cst must be 0 for categories, which have no order: {labelled}"
            )
        return signs

    def _saved_settings(self) -> dict[str, Any]:
        ends = zip(_as_range(self.y_range), _WIDEST, strict=True)
        y_range = [None if end == widest else end for end, widest in ends]
        given, signs = self.monotonic_cst, self._signs()
        return super()._saved_settings() | {
            "y_range": None if self.y_range is None else y_range,
            "monotonic_cst": given
            if given is None
            else dict(given)
            if hasattr(given, "keys")
            else signs,
        }

    def _restore_fit(self, fitted: dict[str, Any]) -> None:
        super()._restore_fit(fitted)
        self._signs()
        if self.y_range is not None:
            self.y_range = (self.y_range[0], self.y_range[1])


def _as_range(y_range: Any) -> tuple[float, float]:
    if y_range is None:
        return _WIDEST
    if np.shape(y_range) != (2,):
        raise ValueError(f"y_range must be a pair, such as (0, None); got {y_range!r}")
    low, high = (
        widest if end is None or end == np.sign(widest) * np.inf else real_number(end, "y_range")
        for end, widest in zip(y_range, _WIDEST, strict=True)
    )
    if low >= high:
        raise ValueError(f"y_range must rise from its least to its greatest; got {y_range!r}")
    return low, high


def _as_share(coverage: Any) -> float:
    rule = f"coverage must be a share above 0 and below 1, such as 0.95; got {coverage!r}"
    if not isinstance(coverage, Real):
        raise TypeError(rule)
    if not 0 < float(coverage) < 1:
        raise ValueError(rule)
    return float(coverage)
