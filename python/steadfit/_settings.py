"""Checks of the settings that many calls share."""

import math
import operator
from collections.abc import Collection
from numbers import Real
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ._arrays import Floats, as_floats
from ._core import kernels

Seed: TypeAlias = (
    "int | np.random.Generator | np.random.RandomState | np.random.SeedSequence | None"
)
T = TypeVar("T")
#: Each cost, and whether a fit under it rejects outliers unless it is told otherwise.
COSTS = kernels.COSTS
_INTEGERS = (int, np.integer)
_PLAIN = (int, float)


def whole_number(value: Any, name: str, low: int, high: int) -> int:
    """`value` as an int within `[low, high]`."""
    if type(value) is int and low <= value <= high:
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number; got {value!r}")
    number = operator.index(value)
    if not low <= number <= high:
        raise ValueError(f"{name} must be from {low:,} to {high:,}; got {number}")
    return number


def real_number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a finite float within `[low, high]`."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number; got {value!r}")
    number = float(value)
    if not (math.isfinite(number) and low <= number <= high):
        raise ValueError(f"{name} must be a finite number from {low:g} to {high:g}; got {value}")
    return number


def one_of(value: Any, name: str, choices: Collection[T]) -> T:
    """The choice that equals `value`, or an error that lists them."""
    if isinstance(value, (str, int, float, np.generic, type(None))):
        for choice in choices:
            if value == choice:
                return choice
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def seed_from(rng: Any, name: str = "rng") -> int:
    """The 64-bit seed of a run. A generator is advanced, and `None` gives a fresh seed."""
    if isinstance(rng, _INTEGERS) and 0 <= int(rng) < 2**64:
        return int(rng)
    if isinstance(rng, np.random.RandomState):
        return int(rng.randint(2**64, dtype=np.uint64))
    try:
        return int(np.random.default_rng(rng).integers(2**64, dtype=np.uint64))
    except (TypeError, ValueError) as error:
        message = f"{name} must be None, a non-negative integer or a NumPy generator; got {rng!r}"
        raise type(error)(message) from error


def thread_count(threads: Any, name: str = "threads") -> int | None:
    """A number of threads, or `None` for all that the process may use, which -1 means too."""
    if threads is None or (isinstance(threads, _INTEGERS) and threads == -1):
        return None
    return whole_number(threads, name, 1, 4096)


def as_bounds(bounds: Any, count: int | None = None, *, finite: bool = True) -> Floats:
    """`(low, high)` pairs as a `(count, 2)` array. If `count` is known, one pair serves all."""
    if count and type(bounds) is tuple and len(bounds) == 2:
        low, high = bounds
        # NumPy's checks of a plain pair would be a tenth of a small search.
        if type(low) in _PLAIN and type(high) in _PLAIN and -1e300 < low <= high < 1e300:
            return np.array([bounds] * count, dtype=float)
    if hasattr(bounds, "lb"):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    pairs = as_floats(bounds, "bounds")
    if count is not None and pairs.shape in ((2,), (1, 2)):
        pairs = np.full((count, 2), pairs)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or count not in (None, len(pairs)):
        wanted = "one for each parameter" if count is None else f"{count} of them or just one"
        raise ValueError(f"bounds must be (low, high) pairs, {wanted}; got shape {pairs.shape}")
    good = pairs[:, 0] <= pairs[:, 1]
    if finite:
        good &= np.isfinite(pairs).all(axis=1)
    if not good.all():
        index = int(np.argmin(good))
        rule = "be finite, with low <= high" if finite else "have low <= high"
        raise ValueError(f"bounds[{index}] must {rule}; got {tuple(pairs[index].tolist())}")
    return pairs
