"""The one boundary where users' data becomes clean float64 arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import kernels

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

#: The most values in any one array.
MAX_VALUES = 2**31
_FLOAT64 = np.dtype(np.float64)
_NOT_REAL = {"c": "complex values", "U": "text", "S": "text", "T": "text", "M": "dates"}
_NOT_REAL |= {"m": "durations", "V": "records"}


def as_floats(values: Any, name: str, most: int = MAX_VALUES) -> Floats:
    """An aligned, C-ordered, native float64 array, with NaN for masked and missing entries.

    It may share memory with `values`, so never write to it, and copy it to keep it.
    """
    if type(values) is np.ndarray and values.dtype is _FLOAT64 and 0 < values.size <= most:
        flags = values.flags
        if flags.c_contiguous and flags.aligned:
            return values
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} has rows of unequal length") from error
    if array.size > most:
        raise ValueError(f"{name} has {array.size:,} values, and the limit is {most:,}")
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan, as_floats(array, name))
    if array.dtype.kind == "O":
        array = _from_objects(values, array, name)
    if array.dtype.kind in _NOT_REAL:
        raise TypeError(f"{name} must hold real numbers, not {_NOT_REAL[array.dtype.kind]}")
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    array = np.asarray(array, dtype=np.float64, order="C")
    return array if array.flags.aligned else array.copy()


def _from_objects(values: Any, array: NDArray[Any], name: str) -> NDArray[Any]:
    if hasattr(values, "isna"):
        array = np.where(np.asarray(values.isna()), np.nan, array)
    # NumPy would parse text that looks like a number, and drop an imaginary part.
    for kinds, what in (((str, bytes), "text"), ((complex, np.complexfloating), "complex values")):
        if any(isinstance(item, kinds) for item in array.flat):
            raise TypeError(f"{name} must hold real numbers, not {what}")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from error


def as_vector(values: Any, name: str) -> Floats:
    """`as_floats` for one series. An `(n, 1)` column counts as one."""
    array = as_floats(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be one series, of shape (n,); got shape {array.shape}")
    return array


def require_finite(array: Floats, name: str) -> Floats:
    """Returns `array`, or raises an error that names its first NaN or infinity."""
    if kernels.is_plain_and_finite(array):
        return array
    finite = np.isfinite(array)
    if not finite.all():
        where = np.unravel_index(np.argmin(finite), array.shape)
        place = ", ".join(str(index) for index in where)
        raise ValueError(f"{name} must be finite, but {name}[{place}] is {array[where]}")
    return array


def require_same_length(**arrays: Floats) -> None:
    """Raises an error that names the arguments if their numbers of rows differ."""
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = " and ".join(f"{name} has {len(array)}" for name, array in arrays.items())
        raise ValueError(f"the numbers of rows differ: {lengths}")
