"""Turns the ways in which users hold a plant's log into clean recordings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Floats, as_floats, as_vector, require_finite, require_same_length
from .._labels import column_names, numbered

_MAX_VALUES = 200_000_000


@dataclass(slots=True)
class Log:
    """Recordings, each of the inputs as `(inputs, K)` and the output as `(K,)`."""

    recordings: list[tuple[Floats, Floats]]
    #: Whether the user gave a list of recordings, and so gets lists back.
    is_list: bool
    input_names: list[str] | None
    output_name: str | None

    @property
    def n_inputs(self) -> int:
        return len(self.recordings[0][0])

    def labels(self) -> tuple[list[str], str]:
        """What to call the inputs and the output."""
        return self.input_names or numbered("u", self.n_inputs), self.output_name or "y"

    def joined_output(self) -> Floats:
        """The outputs of all recordings, end to end."""
        return np.concatenate([y for _, y in self.recordings])

    def split(self, joined: Any) -> list[Any]:
        """One value for each sample, cut into recordings."""
        return np.split(joined, np.cumsum([len(y) for _, y in self.recordings[:-1]], dtype=int))


def is_several(values: Any) -> bool:
    """A list of arrays is several recordings. Nested lists are a matrix."""
    return (
        isinstance(values, list | tuple) and len(values) > 0 and getattr(values[0], "ndim", 0) > 0
    )


def as_inputs(u: Any, name: str = "u", names: list[str] | None = None) -> Floats:
    """`u` as `(inputs, K)`. A frame's columns are put in the order of `names`."""
    array = require_finite(as_floats(u, name, _MAX_VALUES), name)
    if array.ndim == 1:
        return array[None]
    if array.ndim != 2:
        raise ValueError(
            f"{name} must have shape (samples,) or (samples, inputs); got {array.shape}"
        )
    given = column_names(u)
    if names is not None and given is not None and len(names) > 1 and given != names:
        if sorted(given) != sorted(names) or len(set(names)) < len(names):
            raise ValueError(f"{name} must have the columns {names}; got {given}")
        array = array[:, [given.index(column) for column in names]]
    return np.ascontiguousarray(array.T)


def _as_output(y: Any, name: str) -> Floats:
    array = as_floats(y, name, _MAX_VALUES)
    if array.ndim == 2 and min(array.shape) > 1:
        raise ValueError(
            f"{name} has {array.shape[1]} columns, but a fit has one output: fit each output alone"
        )
    return array if array.ndim == 1 else as_vector(array, name)


def read_log(u: Any, y: Any) -> Log:
    """Checks and copies the data, so that a fit is safe from later changes to it."""
    is_list = is_several(y)
    if is_list != is_several(u) or (is_list and len(u) != len(y)):
        raise ValueError(
            "a list of arrays is several recordings, so u and y must both be such lists, of equal "
            "length; for several inputs in one recording, pass numpy.column_stack(u), and for "
            "several outputs, fit each output alone"
        )
    pairs = list(zip(u, y, strict=True)) if is_list else [(u, y)]
    names, output_names = column_names(pairs[0][0]), column_names(pairs[0][1])
    recordings: list[tuple[Floats, Floats]] = []
    for index, (one_u, one_y) in enumerate(pairs):
        u_name, y_name = (f"u[{index}]", f"y[{index}]") if is_list else ("u", "y")
        inputs, output = as_inputs(one_u, u_name, names), _as_output(one_y, y_name)
        if inputs.shape[1] != len(output):
            require_same_length(**{u_name: inputs.T, y_name: output})
        if recordings and len(inputs) != len(recordings[0][0]):
            raise ValueError(
                f"{u_name} has {len(inputs)} inputs, but u[0] has {len(recordings[0][0])}"
            )
        recordings.append((inputs.copy(), output.copy()))
    return Log(recordings, is_list, names, output_names[0] if output_names else None)
