"""The columns of pandas and polars frames, and categories as columns of indicators."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import MAX_VALUES, Floats, as_floats, require_finite
from ._labels import is_frame
from ._report import warn

#: The level of the rows that have none.
_MISSING = "(missing)"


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


def _coded(column: Any) -> tuple[NDArray[np.intp], list[str]]:
    """Each row's place among the labels that occur, and those labels in order."""
    if hasattr(type(column), "factorize"):
        codes, labels = column.factorize(sort=True)
        labels = [str(label) for label in labels] + [_MISSING] * bool((codes < 0).any())
        return codes % len(labels), labels
    texts = [_MISSING if item is None or item != item else str(item) for item in column]
    labels, codes = np.unique(texts, return_inverse=True)
    return codes, labels.tolist()


def find_categories(table: Any, weights: Floats | None) -> list[Category]:
    """Those of a frame, among the rows that have a weight."""
    found = []
    for j, column in enumerate(columns_of(table)):
        if len(column) and holds_labels(column):
            codes, labels = _coded(column)
            if len(labels) > max(10, 0.75 * len(codes)):
                raise ValueError(
                    f"the column {column.name!r} has {len(labels):,} different labels in "
                    f"{len(codes):,} rows: drop it if it names the rows, or convert it to numbers"
                )
            totals = np.bincount(codes, weights, len(labels))
            levels = [label for label, total in zip(labels, totals, strict=True) if total]
            found.append(Category(j, levels, totals[totals > 0] / totals.sum()))
    return found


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
        (codes, labels), (_, levels, shares) = _coded(column), by_column[j]
        places = {level: place for place, level in enumerate(levels)}
        rows = np.array([places.get(label, -1) for label in labels])[codes]
        indicators = (rows[:, None] == np.arange(1, len(levels))).astype(float)
        indicators[rows < 0] = shares[1:]
        parts.append(indicators)
        unseen += [f"{name}[{label}]" for label in labels if label not in places]
    if unseen:
        shown = ", ".join(unseen[:5]) + ", ..." * (len(unseen) > 5)
        warn([f"X has levels that were not fitted, and count as the average level: {shown}."])
    return np.hstack(parts)
