"""The interface that the two bands share."""

import json
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._arrays import Flags, Floats
from .._core.interval import Band
from .._display import progress_bar
from .._estimators import Estimator, as_dense
from .._labels import name_of
from .._report import summary_of, table
from .plot import plot_band

Progress = Callable[[float], None] | None


class BandEstimator(Estimator):
    """A regressor that predicts an interval, and tells outliers from regular rows."""

    @abstractmethod
    def _checked_settings(self) -> Any:
        """The settings, validated, as `_fit_band` needs them."""

    @abstractmethod
    def _fit_band(self, X: Floats, y: Floats, progress: Progress) -> Band: ...

    def _fit(self, X: Any, y: Any) -> None:
        self._checked_settings()
        X, y = self._checked_pairs(X, y, reset=True)
        with progress_bar(type(self).__name__) as progress:
            band = self._fit_band(X, y, progress)
        self._adopt(band, band.outliers(X, y, self._threads()))

    def _adopt(self, band: Band, outliers: Flags) -> None:
        self.outliers_ = outliers
        self.feature_ranges_ = np.array(band.ranges)
        self._band = band

    def _checked_rows(self, X: Any) -> Any:
        return as_dense(super()._checked_rows(X))

    def _three_curves(self, rows: Floats, coverage: float | None = None) -> Floats:
        """The lower bound, the prediction and the upper bound, as columns."""
        return self._band.predict(rows, coverage, self._threads()).reshape(-1, 3)

    def _require_bounds(self) -> None:
        check_is_fitted(self)
        self._band.require_bounds()

    def predict(self, X: Any, return_interval: bool = False) -> Any:
        """The centre of the band, of shape `(n,)`. It always lies within `predict_interval`.

        Args:
            X: The features.
            return_interval: Whether to give a pair: the centre, and the band as `predict_interval`
                gives it. A `Pipeline` passes this on.
        """
        if return_interval:
            self._require_bounds()
        curves = self._three_curves(self._checked_rows(X))
        center = curves[:, 1].copy()
        return (center, curves[:, ::2].copy()) if return_interval else center

    def predict_interval(self, X: Any) -> Floats:
        """The band at each row.

        Returns:
            An array of shape `(n, 2)`: the lower and the upper bound.

        Raises:
            ValueError: if the training rows were too few for the coverage asked.
        """
        self._require_bounds()
        return self._three_curves(self._checked_rows(X))[:, ::2].copy()

    def is_outlier(self, X: Any, y: Any) -> Flags:
        """Which of these rows are outliers, by the rule that gave `outliers_`.

        Returns:
            One boolean for each row.
        """
        X, y = self._checked_pairs(X, y, reset=False)
        return self._band.outliers(X, y, self._threads())

    def is_extrapolated(self, X: Any) -> Flags:
        """Which rows have a feature outside its training range, where the band promises nothing.

        Returns:
            One boolean for each row.
        """
        rows = self._checked_rows(X)
        low, high = self.feature_ranges_.T
        return np.asarray(((rows < low) | (rows > high)).any(axis=1))

    def summary(self) -> str:
        """What was fitted, how many outliers there were, and where the band holds, as text."""
        check_is_fitted(self)
        coverage, rows, outliers = self._band.coverage, len(self.outliers_), self.outliers_.sum()
        kind = "Envelope" if coverage is None else f"Band for {100 * coverage:g}% of regular rows"
        heading = f"{kind}: {rows:,} rows, {outliers:,} outliers ({outliers / rows:.1%})"
        ranges = [["feature", "from", "to"]]
        for name, (low, high) in zip(self._feature_names(), self.feature_ranges_, strict=True):
            ranges.append([name, f"{low:.6g}", f"{high:.6g}"])
        notes = []
        try:
            self._band.require_bounds()
        except ValueError as error:
            notes.append(f"There are no bounds: {error}.")
        return summary_of([heading], table(ranges, right=(1, 2)), notes)

    def plot(self, X: Any, y: Any, *, feature: int | str | None = None, ax: Any = None) -> Any:
        """Draws the rows, with their outliers marked, and the band.

        Args:
            X: The features of the rows to draw.
            y: Their response.
            feature: The index or name of the feature on the horizontal axis. By default it is
                the only feature or, if there are several, the prediction.
            ax: The matplotlib axes to draw on. By default, those of a new figure.

        Returns:
            The axes.
        """
        self._require_bounds()
        rows, values = self._checked_pairs(X, y, reset=False)
        is_lone = self.n_features_in_ == 1 and not hasattr(self, "feature_names_in_")
        return plot_band(
            self._three_curves,
            rows,
            values,
            self._band.outliers(rows, values, self._threads()),
            names=["x"] if is_lone else self._feature_names(),
            response=name_of(y, "y"),
            feature=feature,
            ax=ax,
        )

    def _saved_fit(self) -> dict[str, Any]:
        self._checked_settings()
        return {"band": json.loads(self._band.to_json())}

    def _restore_fit(self, fitted: dict[str, Any]) -> None:
        self._checked_settings()
        band = Band(json.dumps(fitted["band"]))
        if len(band.ranges) != self.n_features_in_:
            raise ValueError(f"the band does not have {self.n_features_in_} features")
        self._adopt(band, fitted["outliers"])
