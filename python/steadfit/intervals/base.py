"""The interface that the two bands share."""

import base64
import json
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._arrays import Flags, Floats
from .._core.interval import Band
from .._display import progress_bar
from .._estimators import Estimator
from .._settings import whole_number
from .plot import plot_band

Progress = Callable[[float], None] | None


class BandEstimator(Estimator):
    """A regressor that predicts an interval, and tells outliers from regular rows."""

    #: The name of the band in a model file.
    _KIND: ClassVar[str]

    @abstractmethod
    def _checked_settings(self) -> Any:
        """The settings, validated, as `_fit_band` needs them."""

    @abstractmethod
    def _fit_band(self, X: Floats, y: Floats, progress: Progress) -> Band: ...

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_band")

    def fit(self, X: Any, y: Any) -> Self:
        """Fits the band, and finds the outliers among the rows.

        Args:
            X: The features, of shape `(n, features)`.
            y: The response, of shape `(n,)`.

        Returns:
            The estimator itself.

        Raises:
            ValueError: if a value is NaN or infinite, or a setting is out of range.
        """
        # A fit that fails must not leave the old band under the new columns' names.
        for name in ("_band", "outliers_", "feature_ranges_"):
            if hasattr(self, name):
                delattr(self, name)
        self._checked_settings()
        X, y = self._checked_pairs(X, y, reset=True)
        with progress_bar(type(self).__name__) as progress:
            band = self._fit_band(X, y, progress)
        self._adopt(band, band.outliers(X, y, self._threads()))
        return self

    def _adopt(self, band: Band, outliers: Flags) -> None:
        self.outliers_ = outliers
        self.feature_ranges_ = np.array(band.ranges)
        self._band = band

    def _three_curves(self, rows: Floats) -> Floats:
        """The lower bound, the prediction and the upper bound, as columns."""
        return self._band.predict(rows, self._threads()).reshape(-1, 3)

    def _require_bounds(self) -> None:
        check_is_fitted(self)
        self._band.require_bounds()

    def predict(self, X: Any) -> Floats:
        """The centre of the band, of shape `(n,)`. It always lies within `predict_interval`."""
        return self._three_curves(self._checked_rows(X))[:, 1].copy()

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
        return plot_band(self, X, y, feature, ax)

    def _saved_fit(self) -> dict[str, Any]:
        self._checked_settings()
        return {
            "band": json.loads(self._band.to_json()),
            "n_rows": len(self.outliers_),
            "outliers": base64.b64encode(np.packbits(self.outliers_).tobytes()).decode(),
        }

    def _restore_fit(self, fitted: dict[str, Any]) -> None:
        self._checked_settings()
        self._threads()
        band = Band(json.dumps({self._KIND: fitted["band"][self._KIND]}))
        if len(band.ranges) != self.n_features_in_:
            raise ValueError(f"the band does not have {self.n_features_in_} features")
        bits = np.unpackbits(np.frombuffer(base64.b64decode(fitted["outliers"]), np.uint8))
        n_rows = whole_number(fitted["n_rows"], "n_rows", max(len(bits) - 7, 1), len(bits))
        self._adopt(band, bits[:n_rows].astype(bool))
