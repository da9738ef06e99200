"""The sample time that a pandas time index shows."""

import warnings
from typing import Any

import numpy as np

from ._signals import is_several


def _stamps(series: Any) -> Any:
    """The index as instants or durations, or None if it does not hold times."""
    index: Any = getattr(series, "index", None)
    if hasattr(index, "to_timestamp"):
        return index.to_timestamp()
    return index if getattr(getattr(index, "dtype", None), "kind", "") in ("M", "m") else None


def sample_time(y: Any) -> float | None:
    """The step in seconds of a time index, if `y` has one. Warns where rows are missing."""
    step = None
    for series in y if is_several(y) else [y]:
        stamps = _stamps(series)
        if stamps is None:
            continue
        # A row with no stamp still takes its step.
        rows = np.flatnonzero(stamps.notna())
        if len(rows) < 2:
            continue
        gaps = (stamps[rows[1:]] - stamps[rows[:-1]]).to_numpy() / np.timedelta64(1, "s")
        step = float(np.median(gaps / np.diff(rows)))
        if not step > 0:
            raise ValueError("the time index of y does not increase: sort the rows by time")
        uneven = np.abs(gaps - step * np.diff(rows)) > step / 2
        if uneven.any():
            warnings.warn(
                f"the time index of y is uneven at {series.index[rows[uneven.argmax() + 1]]}, but "
                "rows are taken as evenly spaced: resample with NaN for missing outputs, or split "
                "the log into a list of recordings",
                stacklevel=3,
            )
    return step
