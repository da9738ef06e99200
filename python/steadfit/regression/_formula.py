"""A user's function with its x, in the form that the core calls."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import Floats, as_floats
from .._labels import is_frame
from ._domain import is_domain_error

Function = Callable[..., Any]


def as_predictors(x: Any) -> Any:
    """Numbers as a read-only array of our own. As in SciPy, other objects pass as they are."""
    is_series = hasattr(x, "__array__") and not is_frame(x)
    is_records = getattr(getattr(x, "dtype", None), "names", None) is not None
    if is_records or not (is_series or isinstance(x, list | tuple | range | int | float)):
        return x
    array = as_floats(x, "x").copy()
    # A function that wrote to x would spoil every later call.
    array.flags.writeable = False
    return array


def parameter_names(f: Function, count: int | None) -> tuple[str, ...]:
    """The names of the parameters after x. Without a `count`, the signature must give it."""
    try:
        listed = list(inspect.signature(f).parameters.values())
    except (TypeError, ValueError):
        listed = []
    names = [p.name for p in listed if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)][1:]
    open_ended = not listed or any(p.kind is p.VAR_POSITIONAL for p in listed)
    if count is None:
        if open_ended or not names:
            raise ValueError(
                "the signature of f does not show its parameters: write it as f(x, a, b, ...), "
                "or give p0, or one pair of bounds for each"
            )
        return tuple(names)
    needed = sum(p.name in names and p.default is p.empty for p in listed)
    if count < needed or (count > len(names) and not open_ended):
        raise ValueError(f"f takes the parameters {names}, but p0 or bounds has {count} entries")
    return tuple(names[:count]) + tuple(f"p{j}" for j in range(len(names), count))


class Formula:
    """Maps an array of parameters to one float a sample, divided by `sigma`, and counts calls."""

    def __init__(self, f: Function, x: Any, size: int, sigma: Floats | None) -> None:
        self.f, self.x, self.shape, self.sigma = f, x, (size,), sigma
        self.calls = 0
        self.parts: list[Formula] = []

    def __call__(self, params: Floats) -> Floats:
        self.calls += 1
        try:
            values = self.f(self.x, *params)
        except (ArithmeticError, ValueError) as error:
            if isinstance(error, ValueError) and not is_domain_error(error):
                raise
            return np.full(self.shape, np.nan)
        plain = type(values) is np.ndarray and values.dtype == float and values.flags.carray
        if not (plain and values.shape == self.shape):
            values = self._converted(values)
        result: Floats = values if self.sigma is None else values / self.sigma
        return result

    def _converted(self, values: Any) -> Floats:
        if values is None:
            raise TypeError("f returned None; it must return one value for each entry of y")
        array = as_floats(values, "the result of f")
        if array.ndim == 0:
            return np.full(self.shape, array)
        if array.squeeze().shape not in (self.shape, ()) or array.size != self.shape[0]:
            raise ValueError(
                f"f must return one value for each of the {self.shape[0]} entries of y; "
                f"got shape {array.shape}. Do x and y have the same length?"
            )
        return array.ravel()

    def part(self, rows: list[int]) -> "Formula | None":
        """The formula on some samples alone, if x is an array that has an axis of samples."""
        if not isinstance(self.x, np.ndarray) or self.x.shape.count(self.shape[0]) != 1:
            return None
        x = as_predictors(self.x.take(rows, axis=self.x.shape.index(self.shape[0])))
        sigma = None if self.sigma is None else self.sigma[rows]
        self.parts.append(Formula(self.f, x, len(rows), sigma))
        return self.parts[-1]

    def series(self) -> Floats | None:
        """x, if it is one number a sample."""
        if isinstance(self.x, np.ndarray) and self.x.dtype == float:
            return self.x.ravel() if self.x.size == self.shape[0] else None
        return None
