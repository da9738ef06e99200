"""The Wilcoxon norm on its own."""

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats, as_floats
from ._core import kernels
from ._settings import thread_count, whole_number


def wilcoxon_norm(
    errors: ArrayLike, axis: int | None = -1, *, threads: int | None = None
) -> float | Floats:
    """The Wilcoxon norm: a measure of spread that grows with an outlier, not with its square.

    The K errors are sorted, and the i-th is weighted by `sqrt(12) * (i / (K + 1) - 1/2)`.
    Adding a constant to every error changes nothing.

    Args:
        errors: Real numbers, of any shape. They are not changed.
        axis: The axis that holds each series, or `None` to take all values as one series.
        threads: The most threads to use; by default all that the process may use.

    Returns:
        A float for one series, or else an array of the shape of `errors` without `axis`.
        A series with a NaN or a masked entry gives NaN; one with an infinity gives infinity.

    Raises:
        TypeError: If `errors` does not hold real numbers, or a setting is not a whole number.
        ValueError: If `errors` is empty or a lone number, or a setting is out of range.

    Examples:
        >>> import steadfit as sf
        >>> round(sf.wilcoxon_norm([0.5, -1.0, 2.0]), 4)
        2.5981
        >>> sf.wilcoxon_norm([[0.5, -1.0, 2.0], [7.0, 7.0, 7.0]]).round(4)
        array([2.5981, 0.    ])
    """
    array = as_floats(errors, "errors")
    if axis is None:
        array = array.reshape(-1)
    elif array.ndim == 0:
        raise ValueError("errors must be a series or an array of them; got a lone number")
    elif type(axis) is not int or axis != -1:
        axis = whole_number(axis, "axis", -array.ndim, array.ndim - 1)
        array = np.ascontiguousarray(np.moveaxis(array, axis, -1))
    norms: float | Floats = kernels.wilcoxon_norm(array, thread_count(threads))
    return norms
