"""The band with a stated coverage."""

from numbers import Real
from typing import Any

from .._arrays import Floats
from .._core.interval import Band, fit_coverage
from .._settings import Seed
from .base import BandEstimator, Progress


class IntervalRegressor(BandEstimator):
    """A band that covers a stated share of new regular rows, fitted to data with outliers.

    It learns a centre and a spread, both of which may vary with the features, finds where the
    tails end and the outliers begin, and calibrates the band on the regular rows. It sizes its
    own networks, and need not be told how many outliers there are.

    Args:
        coverage: The share of new regular rows that the band should hold, above 0 and below 1.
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

    def __init__(
        self, coverage: float = 0.95, *, random_state: Seed = None, n_jobs: int | None = None
    ) -> None:
        self.coverage = coverage
        self.random_state = random_state
        self.n_jobs = n_jobs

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

    def _checked_settings(self) -> float:
        return _as_share(self.coverage)

    def _fit_band(self, X: Floats, y: Floats, progress: Progress) -> Band:
        return fit_coverage(X, y, self._checked_settings(), self._seed(), self._threads(), progress)


def _as_share(coverage: Any) -> float:
    rule = f"coverage must be a share above 0 and below 1, such as 0.95; got {coverage!r}"
    if not isinstance(coverage, Real):
        raise TypeError(rule)
    if not 0 < float(coverage) < 1:
        raise ValueError(rule)
    return float(coverage)
