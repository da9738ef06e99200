"""The picture of a band."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import Flags, Floats
from .._display import pyplot
from .._estimators import as_dense
from .._report import CROWD, as_label, draw_samples
from .._settings import one_of, whole_number

#: More levels than this would run into each other along an axis.
_NAMED_LEVELS = 20


def plot_band(
    curves: Callable[[Floats], Floats],
    rows: Any,
    y: Floats,
    outliers: Flags,
    *,
    names: list[str],
    levels: dict[int, list[str]],
    response: str,
    feature: int | str | None,
    ax: Any,
) -> Any:
    """See `BandEstimator.plot`. `curves` gives the lower bound, centre and upper bound of rows."""
    count = rows.shape[1]
    if isinstance(feature, str):
        feature = names.index(one_of(feature, "feature", names))
    elif feature is not None or count == 1:
        feature = whole_number(feature or 0, "feature", 0, count - 1)
    if ax is None:
        ax = pyplot().subplots(layout="constrained")[1]

    along = None if feature is None else as_dense(rows[:, [feature]])[:, 0]
    if along is not None and count == 1 and not levels:
        grid = np.linspace(np.nanmin(along), np.nanmax(along), 500)
        lower, centre, upper = curves(grid[:, None]).T
        ax.fill_between(grid, lower, upper, color="C0", alpha=0.3, lw=0, label="band", zorder=2)
        ax.plot(grid, lower, grid, upper, color="C0", lw=0.8, zorder=3)
        ax.plot(grid, centre, color="C0", label="prediction", zorder=3)
    else:
        lower, centre, upper = curves(rows).T
        along = centre if along is None else along
        shown = slice(None, None, 1 + len(y) // CROWD)
        ax.vlines(along[shown], lower[shown], upper[shown], "C0", alpha=0.3, label="band", zorder=0)

    draw_samples(ax, along, y, outliers)
    if feature in levels and len(levels[feature]) <= _NAMED_LEVELS:
        ax.set_xticks(range(len(levels[feature])), map(as_label, levels[feature]))
    ax.set_xlabel("prediction" if feature is None else as_label(names[feature]))
    ax.set_ylabel(as_label(response))
    crowded = len(y) > CROWD
    ax.legend(loc="upper left" if crowded else "best", markerscale=3 if crowded else 1)
    return ax
