"""Turns the ways in which users hold a plant's log into clean recordings."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._arrays import Floats, as_floats, as_vector, require_finite, require_same_length
from .._labels import column_names, numbered
from ._gaps import blank_faults, bridge, runs
from ._times import Grid, grid_of

_MAX_VALUES = 200_000_000


@dataclass(slots=True)
class Log:
    """Recordings, each of the inputs as `(inputs, K)` and the output as `(K,)`."""

    recordings: list[tuple[Floats, Floats]]
    #: Whether the user gave a list of recordings, and so gets lists back.
    is_list: bool
    input_names: list[str] | None
    output_name: str | None
    #: The step of the time index, if there was one.
    step: float | None = None
    #: For each of the user's recordings, each row's sample among all, or -1. None if they match.
    places: list[Any] | None = None
    #: The samples that were left out, by the reason.
    faults: dict[str, int] = field(default_factory=dict)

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

    def by_rows(self, joined: Any, absent: Any) -> Any:
        """One value for each of the user's rows, as a list if the recordings were."""
        if self.places is None:
            return self.split(joined) if self.is_list else joined
        rows = [np.append(joined, absent)[places] for places in self.places]
        return rows if self.is_list else rows[0]


def is_several(values: Any) -> bool:
    """A list of arrays is several recordings. Nested lists are a matrix."""
    is_list = isinstance(values, list | tuple) and len(values) > 0
    return is_list and len(getattr(values[0], "shape", ())) > 0


def as_inputs(
    u: Any, name: str = "u", names: list[str] | None = None, gaps: bool = False
) -> Floats:
    """`u` as `(inputs, K)`, with a frame's columns in the order of `names`. `gaps` allows NaN."""
    array = as_floats(u, name, _MAX_VALUES)
    if not (gaps and np.isnan(array).any() and not np.isinf(array).any()):
        require_finite(array, name)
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


def _placed(values: Floats, places: Any, length: int) -> Floats:
    """Each row of `values` on a grid, with NaN where it has none."""
    inside = (places >= 0) & (places < length)
    placed = np.full((*values.shape[:-1], length), np.nan)
    placed[..., places[inside]] = values[..., inside]
    return placed


def _require_step(grid: Grid | None, step: float | None, name: str, other: str) -> None:
    if grid and grid.step and step and abs(grid.step / step - 1) > 0.01:
        raise ValueError(
            f"{name} has a time step of {grid.step:g}, but {other} has {step:g}: resample it"
        )


def read_inputs(u: Any, log: Log) -> tuple[Floats, Any]:
    """New inputs for the fit of a `log`, with no gaps, and the sample of each row."""
    inputs = as_inputs(u, names=log.input_names, gaps=True)
    if len(inputs) != log.n_inputs:
        raise ValueError(f"u has {len(inputs)} input(s), but the fit has {log.n_inputs}")
    places = np.arange(inputs.shape[1])
    if grid := grid_of(u, u, ("u", "u")):
        _require_step(grid, log.step, "u", "the fit")
        inputs, places = _placed(inputs, grid.input_places, grid.length), grid.input_places
    if np.isnan(inputs).any():
        bridge(inputs := inputs.copy())
        if (gaps := np.isnan(inputs).any(axis=0)).any():
            raise ValueError(
                f"u has a gap that cannot be bridged, at sample {gaps.argmax()}: fill it, "
                "or split the log there"
            )
    return inputs, places


def read_log(u: Any, y: Any, mend: bool = True) -> Log:
    """Checks and copies the data, so that a fit is safe from later changes to it.

    With `mend`, faults are left out, and a recording is split where an input is unknown.
    """
    is_list = is_several(y)
    if is_list != is_several(u) or (is_list and len(u) != len(y)):
        raise ValueError(
            "a list of arrays is several recordings, so u and y must both be such lists, of equal "
            "length; for several inputs in one recording, pass numpy.column_stack(u), and for "
            "several outputs, fit each output alone"
        )
    pairs = list(zip(u, y, strict=True)) if is_list else [(u, y)]
    names, output_names = column_names(pairs[0][0]), column_names(pairs[0][1])
    log = Log([], is_list, names, output_names[0] if output_names else None)
    places, samples, is_moved = [], 0, False
    for index, (one_u, one_y) in enumerate(pairs):
        u_name, y_name = (f"u[{index}]", f"y[{index}]") if is_list else ("u", "y")
        inputs, output = (
            as_inputs(one_u, u_name, names, mend).copy(),
            _as_output(one_y, y_name).copy(),
        )
        if log.recordings and len(inputs) != log.n_inputs:
            raise ValueError(f"{u_name} has {len(inputs)} inputs, but u[0] has {log.n_inputs}")
        rows: Any = slice(None)
        if grid := grid_of(one_u, one_y, (u_name, y_name)):
            _require_step(grid, log.step, y_name, "an earlier recording")
            log.step, rows = log.step or grid.step, grid.output_places
            is_moved |= not np.array_equal(rows, np.arange(grid.length))
            inputs, output = (
                _placed(inputs, grid.input_places, grid.length),
                _placed(output, rows, grid.length),
            )
        elif inputs.shape[1] != len(output):
            require_same_length(**{u_name: inputs.T, y_name: output})
        if mend:
            with np.errstate(all="ignore"):
                for fault, count in blank_faults(inputs, output).items():
                    log.faults |= {fault: log.faults.get(fault, 0) + count} if count else {}
        known = np.full(len(output), -1)
        if np.isnan(inputs).any():
            bridge(inputs)
            is_moved = True
            pieces = [
                run
                for run in runs(np.isnan(inputs).sum(axis=0) == 0)
                if not np.isnan(output[run]).all()
            ]
        else:
            pieces = [slice(0, len(output))]
        for piece in pieces:
            log.recordings.append((np.ascontiguousarray(inputs[:, piece]), output[piece]))
            known[piece] = np.arange(samples, samples := samples + piece.stop - piece.start)
        places.append(known[rows])
    if not log.recordings:
        raise ValueError("u is missing wherever y is measured")
    log.places = places if is_moved else None
    return log
