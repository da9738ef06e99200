"""A user's function with its x, in the form that the core calls."""

import datetime
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from .._arrays import Floats, as_floats
from .._frames import are_times, columns_of
from .._labels import is_frame, name_of

Function = Callable[..., Any]
#: How `f` takes x: as floats, with a frame's integers left whole, or one number at a time.
Manner: TypeAlias = Literal["floats", "integers", "numbers"]


def as_predictors(x: Any, manner: Manner = "floats") -> Any:
    """Numbers as a read-only array of our own. As in SciPy, other objects pass as they are."""
    if is_frame(x):
        return _widened(x, int if manner == "integers" else float)
    is_sequence = isinstance(x, list | tuple | range | int | float)
    if isinstance(x, list) and x and isinstance(x[0], datetime.date | np.datetime64):
        x = np.array(x, dtype="datetime64")
    kind = getattr(getattr(x, "dtype", None), "kind", "f")
    if kind in "Vc" or not (is_sequence or hasattr(x, "__array__")) or are_times(x):
        return x
    array = as_floats(x, "x").copy()
    # A function that wrote to x would spoil every later call.
    array.flags.writeable = False
    return array


def _widened(frame: Any, kind: type) -> Any:
    """Narrow integers overflow in a power, and silently."""
    whole = [c.name for c in columns_of(frame) if str(c.dtype).lower().startswith(("int", "uint"))]
    convert = frame.astype if hasattr(type(frame), "astype") else frame.cast
    return convert(dict.fromkeys(whole, kind)) if whole else frame


def numeric_columns(x: Any, size: int) -> dict[str, Floats]:
    """By name, the parts of x that are one number or time for each of `size` samples."""
    if isinstance(x, np.ndarray) and x.ndim > 2 and x[0].size == size:
        x = x.reshape(-1, size)
    if is_frame(x):
        named = {str(column.name): column for column in columns_of(x)}
    elif isinstance(x, np.ndarray) and x.ndim == 2 and x.size > size and size in x.shape:
        named = {f"x[{j}]": row for j, row in enumerate(x if x.shape[1] == size else x.T)}
    else:
        named = {name_of(x, "x"): x} if hasattr(x, "dtype") else {}
    columns = {}
    for name, column in named.items():
        values = np.ravel(column)
        if are_times(column):
            values = (values - values[:1]).astype("timedelta64[ns]") / np.timedelta64(1, "s")
        if values.dtype.kind in "fiub" and len(values) == size:
            columns[name] = np.where(np.isfinite(values), values, 0.0).astype(float, copy=False)
    return columns


def in_manner(f: Function, manner: Manner) -> Function:
    """`f`, for all of x at once."""

    def each(x: Floats, *params: float) -> Any:
        return np.reshape([f(number, *params) for number in x.ravel().tolist()], x.shape)

    return each if manner == "numbers" else f


def in_parts(values: Any, name: str) -> Floats:
    """The real parts of some numbers, and then their imaginary parts."""
    values = np.asanyarray(values)
    return np.stack([as_floats(values.real, name), as_floats(values.imag, name)])


class Formula:
    """Maps an array of parameters to one float a sample, or two if they are complex."""

    def __init__(self, f: Function, x: Any, size: int, is_complex: bool) -> None:
        self.f, self.given, self.x = f, x, as_predictors(x)
        self.shape, self.is_complex = (size,), is_complex
        self.manner: Manner = "floats"
        self.calls = 0
        self.parts: list[Formula] = []
        #: The latest error that ruled a point out, and the call that raised it.
        self.error: Exception | None = None
        self.error_call = 0

    def __call__(self, params: Floats) -> Floats:
        self.calls += 1
        try:
            values = self.f(self.x, *params)
        except (ArithmeticError, ValueError, TypeError, IndexError) as error:
            if self.calls == 1 and self._finds_another_manner(params, error):
                return self(params)
            if isinstance(error, TypeError | IndexError):
                raise
            self.error, self.error_call = error, self.calls
            values = complex(np.nan, np.nan) if self.is_complex else np.nan
        plain = type(values) is np.ndarray and values.dtype == float and values.flags.carray
        if plain and values.shape == self.shape and not self.is_complex:
            return values  # type: ignore[no-any-return]
        return self._converted(values)

    def _finds_another_manner(self, params: Floats, error: Exception) -> bool:
        is_series = isinstance(self.x, np.ndarray) and self.x.shape == self.shape
        if isinstance(error, ArithmeticError) or not (is_series or is_frame(self.x)):
            return False
        manner: Manner = "numbers" if is_series else "integers"
        f, x = in_manner(self.f, manner), as_predictors(self.given, manner)
        try:
            self.calls += 1
            f(x, *params)
        except Exception as other:
            # Only a function that got past the form of x can fail in another way on its values.
            if not isinstance(other, ArithmeticError | ValueError) or str(other) == str(error):
                return False
        self.f, self.x, self.manner = f, x, manner
        return True

    def _converted(self, values: Any) -> Floats:
        if values is None:
            raise TypeError("f returned None; it must return one value for each entry of y")
        name = "the result of f"
        parts = in_parts(values, name) if self.is_complex else as_floats(values, name)[None]
        if parts.ndim == 1:
            return parts.repeat(self.shape[0])
        if parts[0].squeeze().shape not in (self.shape, ()) or parts[0].size != self.shape[0]:
            raise ValueError(
                f"f must return one value for each of the {self.shape[0]} entries of y; "
                f"got shape {parts.shape[1:]}. Do x and y have the same length?"
            )
        return parts.ravel()

    def part(self, rows: list[int]) -> "Formula | None":
        """The formula on some samples alone, if x is an array that has an axis of samples."""
        if not isinstance(self.x, np.ndarray) or self.x.shape.count(self.shape[0]) != 1:
            return None
        x = self.x.take(rows, axis=self.x.shape.index(self.shape[0]))
        self.parts.append(Formula(self.f, x, len(rows), self.is_complex))
        return self.parts[-1]
