"""The picture of a band."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._display import as_label, pyplot
from .._settings import one_of, whole_number

if TYPE_CHECKING:
    from .base import BandEstimator

#: With more rows than this, points are small and drawn as pixels, to keep files light.
_CROWD = 2000


def plot_band(band: "BandEstimator", X: Any, y: Any, feature: int | str | None, ax: Any) -> Any:
    """See `BandEstimator.plot`."""
    response = getattr(y, "name", None)
    rows, y = band._checked_pairs(X, y, reset=False)
    count = rows.shape[1]
    default_names = ["x"] if count == 1 else [f"x{index}" for index in range(count)]
    names = list(getattr(band, "feature_names_in_", default_names))
    if isinstance(feature, str):
        feature = names.index(one_of(feature, "feature", names))
    elif feature is not None or count == 1:
        feature = whole_number(feature or 0, "feature", 0, count - 1)
    if ax is None:
        ax = pyplot().subplots(layout="constrained")[1]

    if count == 1:
        along = rows[:, 0]
        grid = np.linspace(along.min(), along.max(), 500)
        lower, centre, upper = band._three_curves(grid[:, None]).T
        ax.fill_between(grid, lower, upper, color="C0", alpha=0.3, lw=0, label="band", zorder=2)
        ax.plot(grid, lower, grid, upper, color="C0", lw=0.8, zorder=3)
        ax.plot(grid, centre, color="C0", label="prediction", zorder=3)
    else:
        lower, centre, upper = band._three_curves(rows).T
        along = centre if feature is None else rows[:, feature]
        shown = slice(None, None, 1 + len(rows) // _CROWD)
        ax.vlines(along[shown], lower[shown], upper[shown], "C0", alpha=0.3, label="band", zorder=0)

    outliers = band._band.outliers(rows, y, band._threads())
    crowded = len(rows) > _CROWD
    grey = "0.6" if crowded else "0.25"
    style = {"ls": "", "markersize": 1.5 if crowded else 4, "rasterized": crowded, "zorder": 1}
    ax.plot(along[~outliers], y[~outliers], marker=".", color=grey, label="regular", **style)
    ax.plot(along[outliers], y[outliers], marker="x", color="C3", label="outlier", **style)
    ax.set_xlabel("prediction" if feature is None else as_label(names[feature]))
    ax.set_ylabel("y" if response is None else as_label(response))
    ax.legend(loc="upper left" if crowded else "best", markerscale=3 if crowded else 1)
    return ax
