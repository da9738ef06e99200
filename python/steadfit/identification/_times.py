"""Puts a log's inputs and output on one even grid of time, by their pandas indexes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import Floats

#: The most samples of a grid, for each row that it holds.
_SPARSEST = 50


class Grid(NamedTuple):
    #: In seconds, or in the units of a numeric index. None if that only counts the rows.
    step: float | None
    length: int
    #: The sample of each row of u and of y, which may lie outside the grid.
    input_places: NDArray[np.intp]
    output_places: NDArray[np.intp]


def _index(values: Any) -> Any:
    index = getattr(values, "index", None)
    return index if hasattr(index, "equals") else None


def _stamps(index: Any) -> Any:
    """The index as instants or durations, or None if it does not hold times."""
    if hasattr(index, "to_timestamp"):
        return index.to_timestamp()
    if index.inferred_type == "string":
        import pandas as pd

        parsed = pd.to_datetime(index, format="ISO8601", errors="coerce", utc=True)
        return parsed if parsed.notna().all() else None
    return index if getattr(index.dtype, "kind", "") in ("M", "m") else None


def _times(index: Any, origin: Any, name: str) -> Floats | None:
    """Since the first of the `origin`'s. None for an index of labels, or of rows in any order."""
    stamps, first = _stamps(index), _stamps(origin)
    if (stamps is None) != (first is None):
        return None
    if stamps is None:
        is_rising = index.dtype.kind in "fiu" and index.is_monotonic_increasing and index.is_unique
        return np.asarray(index - origin[0], float) if is_rising else None
    if stamps.notna().sum() < 2:
        return None
    times = np.asarray((stamps - first.dropna()[0]).to_numpy() / np.timedelta64(1, "s"), float)
    # A row with no stamp still takes its step.
    rows = np.flatnonzero(~np.isnan(times))
    step = np.median(np.diff(times[rows]) / np.diff(rows))
    if not step > 0 or (np.diff(times[rows]) < 0).any():
        raise ValueError(f"the time index of {name} does not increase: sort the rows by time")
    every = np.arange(len(times))
    return np.asarray(np.interp(every, rows, times[rows] - step * rows) + step * every)


def _step(times: Floats) -> tuple[float, NDArray[np.intp]]:
    """The usual gap, and each time's count of them, taken gap by gap so jitter cannot add up."""
    gaps = np.diff(times)
    short = np.quantile(gaps[gaps > 0], 0.25)
    step = np.median(gaps[(gaps > 0.5 * short) & (gaps < 1.5 * short)])
    counts = np.append(0, np.rint(gaps / step).cumsum())
    step, start = np.polyfit(counts, times, 1)
    placed = np.rint((times - start) / step)
    counts = (
        placed - placed[0]
        if (np.diff(placed) > 0).mean() >= (np.diff(counts) > 0).mean()
        else counts
    )
    return float(f"{step:.12g}"), counts.astype(np.intp)


def grid_of(u: Any, y: Any, names: tuple[str, str]) -> Grid | None:
    """None if the rows are to be paired by position."""
    of_u, of_y = _index(u), _index(y)
    index = of_u if of_y is None else of_y
    if index is None or len(index) < 3:
        return None
    times = _times(index, index, names[of_y is not None])
    counts_rows = index.dtype.kind in "iu"
    is_shared = of_u is None or of_y is None or of_u.equals(of_y)
    input_times = (
        times if is_shared or times is None or counts_rows else _times(of_u, index, names[0])
    )
    if not is_shared and (input_times is None or counts_rows):
        raise ValueError(
            f"the indexes of {names[0]} and {names[1]} disagree, and are not both times: "
            "align them, or pass arrays to pair the rows by position"
        )
    if times is None or input_times is None or (is_shared and len(u) != len(y)):
        return None
    step, places = _step(times)
    if places[-1] > _SPARSEST * len(places):
        raise ValueError(
            f"{names[1]} has a gap far longer than its rows: pass a list of recordings"
        )
    inputs = (
        places
        if is_shared
        else np.rint(
            np.interp(input_times, times, places - times / step) + input_times / step
        ).astype(np.intp)
    )
    if inputs[-1] < 0 or inputs[0] > places[-1]:
        raise ValueError(f"the times of {names[0]} and {names[1]} do not overlap")
    first = min(0, max(inputs[0], -len(places)))
    return Grid(
        None if counts_rows and step == 1 else step,
        places[-1] + 1 - first,
        inputs - first,
        places - first,
    )
