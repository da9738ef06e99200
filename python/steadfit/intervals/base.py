"""The interface that the two bands share."""

import json
from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted

from .._arrays import Flags, Floats
from .._core.interval import Band
from .._estimators import Estimator
from .._frames import as_codes, restored_categories
from .._labels import is_frame, name_of
from .._report import summary_of, table
from .plot import plot_band

#: The most lines in a summary's table of features.
_LISTED = 40


def _findings(found: dict[str, Any]) -> list[str]:
    """What a band with a stated coverage found out about the response."""
    lines = ["The response is fitted on a logarithmic scale."] * found["logarithmic"]
    lines += [f"Many rows are exactly {value:g}." for value in found["piles"]]
    lines += ["The noise changes its shape with the features."] * found["shape"]
    limits = zip(("below", "above"), found["range"], found["y_range"], strict=True)
    return lines + [
        f"No bound is {side} {end:g}."
        for side, end, given in limits
        if abs(end) < 1e308 and end in (0, given, *found["piles"])
    ]


def _for_core(X: Any) -> Any:
    """An array as it is, and a sparse matrix as its values, row starts, columns and width."""
    if not issparse(X):
        return X
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    parts = zip((X.data, X.indptr, X.indices), (float, np.uintp, np.uint32), strict=True)
    return (*(np.require(part, kind, ["C", "A"]) for part, kind in parts), X.shape[1])


class BandEstimator(Estimator):
    """A regressor that predicts an interval, and tells outliers from regular rows."""

    @abstractmethod
    def _checked_settings(self) -> Any:
        """The settings, validated, as `_fit_band` needs them."""

    def _training_data(self, X: Any, y: Any, weights: Any = None) -> tuple[Any, Floats, list[int]]:
        """X and y for the core, and the levels of each column's category, or zero."""
        self._find_categories(X, weights)
        X, y = self._checked_pairs(X, y, reset=True)
        levels = [0] * X.shape[1]
        for category in self._categories:
            levels[category.column] = len(category.levels)
        return _for_core(X), y, levels

    def _needs_encoding(self, X: Any) -> bool:
        return is_frame(X) or bool(self._categories)

    def _encode(self, X: Any) -> Floats:
        return as_codes(X, self._feature_names(), self._categories)

    def _adopt(self, band: Band, outliers: Flags, notes: list[str]) -> None:
        self.outliers_ = outliers
        self.feature_ranges_ = np.array(band.ranges)
        self._band, self._notes = band, notes

    def _three_curves(self, rows: Any, coverage: float | None = None) -> Floats:
        """The lower bound, the prediction and the upper bound, as columns."""
        return self._band.predict(_for_core(rows), coverage, self._threads()).reshape(-1, 3)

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
        return self._band.outliers(_for_core(X), y, self._threads())

    def is_extrapolated(self, X: Any) -> Flags:
        """Which rows have a feature outside its training range, where the band promises nothing.

        A level of a category that the fit did not learn counts too.

        Returns:
            One boolean for each row.
        """
        rows = self._checked_rows(X)
        low, high = self.feature_ranges_.T
        if issparse(rows):
            # A cell that is not stored is a zero, so the stored ones correct the count for zeros.
            values, starts, columns, _ = _for_core(rows)
            at_zero = (low > 0) | (high < 0)
            changes = ((values < low[columns]) | (values > high[columns])) * 1 - at_zero[columns]
            return np.asarray(np.diff(np.append(0, changes.cumsum())[starts]) + at_zero.sum() > 0)
        outside = (rows < low) | (rows > high)
        if found := self._band.describe():
            guessed = [each.column for each in self._categories if found["guessed"][each.column]]
            outside[:, guessed] |= np.isnan(rows[:, guessed])
        return np.asarray(outside.any(axis=1))

    def summary(self) -> str:
        """What was fitted, how many outliers there were, and where the band holds, as text."""
        check_is_fitted(self)
        found, rows, outliers = self._band.describe(), len(self.outliers_), self.outliers_.sum()
        kind = "Envelope"
        if found:
            which = "regular" if found["rejects"] else "all"
            kind = f"Band for {100 * found['coverage']:g}% of {which} rows"
        heading = f"{kind}: {rows:,} rows, {outliers:,} outliers ({outliers / rows:.1%})"
        ranges = [[f"{end:.6g}" for end in ends] for ends in self.feature_ranges_]
        for category in self._categories:
            ranges[category.column] = [f"{len(category.levels):,}", "levels"]
        cells = [[name, *ends] for name, ends in zip(self._feature_names(), ranges, strict=True)]
        if len(cells) > _LISTED:
            cells[_LISTED - 1 :] = [[f"and {len(cells) - _LISTED + 1:,} more", "", ""]]
        notes = list(self._notes)
        try:
            self._band.require_bounds()
        except ValueError as error:
            notes.append(f"There are no bounds: {error}.")
        features = table([["feature", "from", "to"], *cells], right=(1, 2))
        return summary_of([heading, *(_findings(found) if found else [])], features, notes)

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
            self._band.outliers(_for_core(rows), values, self._threads()),
            names=["x"] if is_lone else self._feature_names(),
            levels={each.column: each.levels for each in self._categories},
            response=name_of(y, "y"),
            feature=feature,
            ax=ax,
        )

    def _saved_fit(self) -> dict[str, Any]:
        self._checked_settings()
        categories = [category._asdict() for category in self._categories]
        band = json.loads(self._band.to_json())
        return {"band": band, "categories": categories, "notes": self._notes}

    def _restore_fit(self, fitted: dict[str, Any]) -> None:
        self._checked_settings()
        band = Band(json.dumps(fitted["band"]))
        if len(band.ranges) != self.n_features_in_:
            raise ValueError(f"the band does not have {self.n_features_in_} features")
        self._categories = restored_categories(fitted["categories"], self.n_features_in_)
        self._adopt(band, fitted["outliers"], fitted["notes"])
