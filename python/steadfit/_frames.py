"""The columns of pandas and polars frames, and their categories as indicators or as codes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import MAX_VALUES, Floats, as_floats, require_finite
from ._labels import is_frame
from ._report import warn
from ._settings import whole_number

#: The level of the rows that have none.
_MISSING = "(missing)"
#: The most levels that get a code.
_MAX_CODES = 5000


class Category(NamedTuple):
    """A column of labels. The first of its levels is the one that the others are compared with."""

    column: int
    levels: list[str]
    #: The share of the rows that each level had.
    shares: Floats


def columns_of(table: Any) -> list[Any]:
    if hasattr(type(table), "items"):
        return [column for _, column in table.items()]
    return list(table.get_columns() if is_frame(table) else np.asarray(table, dtype=object).T)


def holds_labels(column: Any) -> bool:
    kind = str(column.dtype).lower()
    if kind == "object":
        return any(isinstance(item, str) for item in column)
    return kind.startswith(("categor", "str", "large_string", "enum", "dictionary"))


def are_times(values: Any) -> bool:
    dtype = getattr(values, "dtype", "")
    if isinstance(dtype, np.dtype):
        return dtype.kind in "Mm"
    return str(dtype).lower().startswith(("date", "timedelta", "duration"))


def _factorized(column: Any) -> tuple[NDArray[np.intp], Iterable[Any]]:
    """As pandas has it, but several times sooner for a categorical."""
    if not hasattr(column.array, "codes"):
        return column.factorize(sort=True)  # type: ignore[no-any-return]
    codes, labels = column.array.codes.astype(np.intp), column.array.categories.tolist()
    is_used = np.bincount(codes + 1, minlength=len(labels) + 1)[1:] > 0
    return np.append(is_used.cumsum() - 1, -1)[codes], compress(labels, is_used)


def _coded(column: Any) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's place among the labels that occur, and those labels in order."""
    if hasattr(type(column), "factorize"):
        codes, labels = _factorized(column)
        labels = [str(label) for label in labels] + [_MISSING] * bool((codes < 0).any())
        return codes % len(labels), labels
    items = column.to_list() if hasattr(column, "to_list") else column.tolist()
    texts = [_MISSING if item is None or item != item else str(item) for item in items]
    places = {label: place for place, label in enumerate(sorted(set(texts)))}
    return np.fromiter(map(places.get, texts), np.intp, len(texts)), list(places)


def _places(column: Any, levels: Sequence[str]) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's place among the `levels`, or -1, and the labels that are not among them."""
    (codes, labels), places = _coded(column), {level: at for at, level in enumerate(levels)}
    unseen = [label for label in labels if label not in places]
    return np.array([places.get(label, -1) for label in labels])[codes], unseen


def find_categories(table: Any, weights: Floats | None, *, common: bool = False) -> list[Category]:
    """Those of a frame, among the rows that have a weight.

    With `common`, they hold only the levels that recur, so a column may even name the rows.
    """
    found = []
    for j, column in enumerate(columns_of(table)):
        if len(column) and holds_labels(column):
            codes, labels = _coded(column)
            totals = np.bincount(codes, weights, len(labels))
            if common:
                one_row = 1 if weights is None else min(1, weights[weights > 0].min())
                totals[totals <= one_row] = 0
                totals[np.argsort(-totals, kind="stable")[_MAX_CODES:]] = 0
            elif len(labels) > max(10, 0.75 * len(codes)):
                raise ValueError(
                    f"the column {column.name!r} has {len(labels):,} different labels in "
                    f"{len(codes):,} rows: drop it if it names the rows, or convert it to numbers"
                )
            levels = [label for label, total in zip(labels, totals, strict=True) if total]
            found.append(Category(j, levels, totals[totals > 0] / totals.sum()))
    return found


def restored_categories(saved: list[dict[str, Any]], features: int) -> list[Category]:
    """Those of a model file, checked."""
    categories = [Category(**each) for each in saved]
    for column, levels, shares in categories:
        whole_number(column, "a category's column", 0, features - 1)
        if len(levels) != len(shares):
            raise ValueError("a category needs one share for each level")
    return categories


def group_numbers(groups: Any, rows: int) -> NDArray[np.uintp]:
    """A number below `rows` for each label. A row that has none is a group of its own."""
    labels = groups if hasattr(groups, "to_list") else np.asarray(groups)
    if np.shape(labels) != (rows,):
        raise ValueError(f"groups needs one label for each of {rows} rows; got {np.shape(labels)}")
    codes, names = _coded(labels)
    if _MISSING in names:
        codes = np.where(codes == names.index(_MISSING), rows + np.arange(rows), codes)
    return np.unique(codes, return_inverse=True)[1].astype(np.uintp)


def term_names(names: Sequence[str], categories: Sequence[Category]) -> Iterator[tuple[int, str]]:
    """For each column that `encode` makes, the column that it comes from and its own name."""
    levels = {category.column: category.levels for category in categories}
    for j, name in enumerate(names):
        yield from (
            ((j, f"{name}[{each}]") for each in levels[j][1:]) if j in levels else [(j, name)]
        )


def encode(table: Any, names: Sequence[str], categories: Sequence[Category]) -> Floats:
    """Finite numbers, with an indicator for each level of a category but its first.

    A level that the fit never saw counts as the average of those that it did.
    """
    by_column, parts, unseen = {each.column: each for each in categories}, [], []
    terms = len(names) + sum(len(each.levels) - 2 for each in categories)
    if len(table) * terms > MAX_VALUES:
        raise ValueError(f"X makes {terms:,} columns, and the limit is {MAX_VALUES:,} values")
    for j, (name, column) in enumerate(zip(names, columns_of(table), strict=True)):
        if j not in by_column:
            parts.append(require_finite(as_floats(column, name), name)[:, None])
            continue
        _, levels, shares = by_column[j]
        rows, strangers = _places(column, levels)
        indicators = (rows[:, None] == np.arange(1, len(levels))).astype(float)
        indicators[rows < 0] = shares[1:]
        parts.append(indicators)
        unseen += [f"{name}[{label}]" for label in strangers]
    if unseen:
        shown = ", ".join(unseen[:5]) + ", ..." * (len(unseen) > 5)
        warn([f"X has levels that were not fitted, and count as the average level: {shown}."])
    return np.hstack(parts)


def as_codes(table: Any, names: Sequence[str], categories: Sequence[Category]) -> Floats:
    """One number for each cell: a level's place, or a time in seconds.

    It is NaN if the cell is missing, or has a level that the fit did not learn.
    """
    levels, columns = {each.column: each.levels for each in categories}, columns_of(table)
    if not 0 < len(table) * len(columns) <= MAX_VALUES:
        raise ValueError(f"X has shape {table.shape}, and needs from 1 to {MAX_VALUES:,} cells")
    codes = np.empty((len(table), len(columns)))
    for j, (name, column) in enumerate(zip(names, columns, strict=True)):
        if j in levels:
            places = _places(column, levels[j])[0]
            codes[:, j] = np.where(places < 0, np.nan, places)
        elif are_times(column):
            kind = "datetime64" if str(column.dtype).lower().startswith("date") else "timedelta64"
            times = np.asarray(column, dtype=f"{kind}[us]")
            codes[:, j] = np.where(np.isnat(times), np.nan, times.view(np.int64) / 1e6)
        else:
            codes[:, j] = as_floats(column, name)
    return codes
