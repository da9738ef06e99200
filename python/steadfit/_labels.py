"""What to call users' columns and signals."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np


def is_frame(values: Any) -> bool:
    # The class is asked, since a pandas object also gives its labels as attributes.
    return hasattr(type(values), "columns")


def column_names(values: Any) -> list[str] | None:
    """The names of a frame's columns, or of a series."""
    if type(values) is np.ndarray:
        return None
    if is_frame(values):
        return [str(name) for name in values.columns]
    name = getattr(values, "name", None)
    # A record array gives its field called `name`.
    return [str(name)] if name is not None and isinstance(name, Hashable) else None


def name_of(values: Any, default: str) -> str:
    """The name of a series, or of a frame's only column."""
    names = column_names(values) or []
    return names[0] if len(names) == 1 else default


def numbered(stem: str, count: int) -> list[str]:
    return [stem] if count == 1 else [f"{stem}{index + 1}" for index in range(count)]


def unused(name: str, taken: Collection[str]) -> str:
    """`name`, with as many primes as set it apart from those taken."""
    while name in taken:
        name += "'"
    return name
