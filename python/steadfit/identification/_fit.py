"""The result of `identify`."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _files
from .._arrays import Flags, Floats, as_floats, as_vector, require_finite
from .._settings import COSTS, one_of, real_number, whole_number
from ._descriptions import from_saved, to_saved
from ._models import Block, Model, wired
from ._signals import Log, as_inputs, is_several, read_log

#: The scale of the regular residuals, and the least and greatest value of each signal.
Experience = tuple[float, Sequence[tuple[float, float]]]


class Fit:
    """A model with its parameters and its operating point, in the user's units.

    The output is `offset + model.evaluate(params, u - input_offset)`.

    Attributes:
        model: The model that was given, or chosen.
        params: Its parameters, in the order of `param_names`.
        stderr: Their standard errors: zero for one that the rule for redundant gains fixes,
            infinite for one that the data leaves open, and NaN after a search alone.
        offset: The constant added to the model's output.
        offset_stderr: Its standard error.
        input_offset: The level of each input at rest: zero if the log comes near it, else its mean.
        cost: The cost of the residuals, without the outliers.
        cost_name: Which cost that is.
        history: The best cost after each generation of the search, and then after any refinement.
        dt: The sample time, or None.
        ranking: If the model was chosen, each `(model, held-out RMS error)`, the best first.
    """

    def __init__(
        self,
        model: Model,
        log: Log,
        cost_name: str,
        dt: float | None,
        ranking: list[tuple[Model, float]],
        *,
        params: Floats,
        offset: float,
        input_offset: Floats,
        cost: float,
        history: Floats,
        residuals: Floats,
        outliers: Flags,
        stderr: Floats,
        experience: Experience | None,
    ) -> None:
        self.model, self.params, self.offset, self.input_offset = (
            model,
            params,
            offset,
            input_offset,
        )
        self.cost, self.cost_name, self.history = cost, cost_name, history
        self.dt, self.ranking = dt, ranking
        self.stderr, self.offset_stderr = stderr[:-1], stderr.item(-1)
        self._log, self._residuals, self._outliers = log, residuals, outliers
        self._gathered = experience

    def __repr__(self) -> str:
        return (
            f"<Fit of {self.model!r}: {self.fit_percent:.1f}% fit, {self._outliers.sum()} outliers>"
        )

    @property
    def param_names(self) -> list[str]:
        """The names of `params`."""
        return self.model.param_names(self._log.n_inputs)

    @property
    def residuals(self) -> Any:
        """Measured less simulated output, NaN where missing. A list for several recordings."""
        return self._log.split(self._residuals) if self._log.is_list else self._residuals

    @property
    def outliers(self) -> Any:
        """True for each sample that the fit left out. A list for several recordings."""
        return self._log.split(self._outliers) if self._log.is_list else self._outliers

    @property
    def fit_percent(self) -> float:
        """`100 (1 - |residuals| / |y - mean(y)|)` over the regular samples."""
        regular = self._regular
        measured = np.concatenate([y for _, y in self._log.recordings])[regular]
        with np.errstate(all="ignore"):
            spread = np.hypot.reduce(measured - (measured / len(measured)).sum(), initial=0.0)
            error = np.hypot.reduce(self._residuals[regular], initial=0.0)
            return float(100 * (1 - error / spread)) if spread > 0 else math.nan

    @property
    def _regular(self) -> Flags:
        regular: Flags = np.isfinite(self._residuals) & ~self._outliers
        return regular

    @property
    def _experience(self) -> Experience:
        if self._gathered is None:
            native = wired(self.model, self._log.n_inputs)
            self._gathered = native.experience(self.params.tolist(), self._log.recordings)
        return self._gathered

    def _parts(self) -> list[tuple[Block, Floats, range]]:
        """Each block with its parameters and the signals that it reads."""
        parts, start = [], 0
        sources = wired(self.model, self._log.n_inputs).sources
        for block, (first, count) in zip(self.model.blocks, sources, strict=True):
            size = len(block._names([str(signal) for signal in range(count)]))
            parts.append((block, self.params[start : start + size], range(first, first + count)))
            start += size
        return parts

    def simulate(self, u: Any, y0: Any = None) -> Any:
        """The model's response to a new input: one output for each row.

        Args:
            u: The input, as `identify` takes it. A frame's columns are matched by name.
            y0: The first measured outputs, to set the initial state; a few dozen are best, and
                outliers or NaN among them do no harm. Without it the plant starts at rest.

        Returns:
            The output, `(K,)`, or a list of those for several recordings.

        Raises:
            ValueError: if the model blows up on this input. The message names the sample.
        """
        if not is_several(u):
            return self._simulate(u, y0)
        if y0 is not None and not (is_several(y0) and len(y0) == len(u)):
            raise ValueError(f"y0 must be a list of {len(u)} arrays, one for each recording in u")
        return [
            self._simulate(one, None if y0 is None else y0[index]) for index, one in enumerate(u)
        ]

    def _simulate(self, u: Any, y0: Any) -> Floats:
        inputs = as_inputs(u, names=self._log.input_names)
        if len(inputs) != self._log.n_inputs:
            raise ValueError(f"u has {len(inputs)} input(s), but the fit has {self._log.n_inputs}")
        first = np.empty(0) if y0 is None else as_vector(np.atleast_1d(as_floats(y0, "y0")), "y0")
        if len(first) > inputs.shape[1]:
            raise ValueError(f"y0 has {len(first)} samples, but u has only {inputs.shape[1]}")
        if self.input_offset.any():
            inputs = inputs - self.input_offset[:, None]
        native = wired(self.model, len(inputs))
        return native.simulate(
            [*self.params.tolist(), self.offset], inputs, first, self._experience
        )

    def summary(self) -> str:
        """The equation, the parameters with standard errors, the fit and tests of the residuals."""
        from ._summary import summary

        return summary(self)

    def plot(self) -> Any:
        """Draws the response, residuals, convergence, nonlinearities and frequency responses.

        Returns:
            The matplotlib figure.
        """
        from ._plot import plot

        return plot(self)

    def to_scipy(self, block: int | None = None) -> Any:
        """The linear part as a discrete `scipy.signal` system, without the offsets.

        Args:
            block: The place in `model.blocks` of the block to export. Needed only if a
                nonlinearity stands between linear blocks.

        Returns:
            A `TransferFunction`, or for several inputs a `StateSpace`.
        """
        from ._export import to_scipy

        return to_scipy(self, block)

    def to_control(self, block: int | None = None) -> Any:
        """As `to_scipy`, but a `control.TransferFunction`."""
        from ._export import to_control

        return to_control(self, block)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the fit, with its data, to a JSON file that `steadfit.load` reads."""
        log = self._log
        content = {
            "model": to_saved(self.model),
            "params": self.params,
            "offset": self.offset,
            "input_offset": self.input_offset,
            "stderr": _spelled(np.append(self.stderr, self.offset_stderr)),
            "cost_name": self.cost_name,
            "cost": _spelled(np.array([self.cost]))[0],
            "history": _spelled(self.history),
            "dt": self.dt,
            "ranking": [
                {"model": to_saved(model), "score": score} for model, score in self.ranking
            ],
            "noise": self._experience[0],
            "signal_ranges": [_spelled(np.array(pair)) for pair in self._experience[1]],
            "input_names": log.input_names,
            "output_name": log.output_name,
            "is_list": log.is_list,
            "recordings": [{"u": u, "y": _spelled(y)} for u, y in log.recordings],
            "residuals": _spelled(self._residuals),
            "outliers": np.flatnonzero(self._outliers),
        }
        _files.save(path, "Fit", content)

    @classmethod
    def _from_saved(cls, content: dict[str, Any]) -> "Fit":
        def numbers(name: str, *shape: int, finite: bool = True) -> Floats:
            array = np.array(content[name], dtype=float)
            if array.shape != shape:
                raise ValueError(f"{name} has shape {array.shape}, not {shape}")
            return require_finite(array, name) if finite else array

        saved = content["recordings"]
        log = read_log(
            [np.array(each["u"]).T for each in saved],
            [np.array(each["y"], dtype=float) for each in saved],
        )
        names, name = content["input_names"], content["output_name"]
        log.input_names = None if names is None else [str(each) for each in names]
        log.output_name = None if name is None else str(name)
        log.is_list = bool(content["is_list"]) or len(saved) > 1
        if len(log.input_names or ()) not in (0, log.n_inputs):
            raise ValueError("input_names does not name each input")
        model = from_saved(content["model"])
        native = wired(model, log.n_inputs)
        native.check(params := numbers("params", native.n_params))
        samples = sum(len(y) for _, y in log.recordings)
        outliers = np.zeros(samples, dtype=bool)
        outliers[[whole_number(t, "an outlier", 0, samples - 1) for t in content["outliers"]]] = (
            True
        )
        ranges = [
            (low, high)
            for low, high in numbers("signal_ranges", native.n_signals, 2, finite=False).tolist()
        ]
        return cls(
            model,
            log,
            one_of(content["cost_name"], "cost_name", COSTS),
            None if content["dt"] is None else real_number(content["dt"], "dt", math.ulp(0)),
            [(from_saved(each["model"]), float(each["score"])) for each in content["ranking"]],
            params=params,
            offset=float(numbers("offset")),
            input_offset=numbers("input_offset", log.n_inputs),
            cost=float(content["cost"]),
            history=numbers("history", len(content["history"]), finite=False),
            residuals=numbers("residuals", samples, finite=False),
            outliers=outliers,
            stderr=numbers("stderr", native.n_params + 1, finite=False),
            experience=(real_number(content["noise"], "noise", math.ulp(0)), ranges),
        )


def _spelled(values: Floats) -> list[Any]:
    """JSON has no NaN or infinity, so those are written as the text that `float` reads."""
    return [value if math.isfinite(value) else str(value) for value in values.tolist()]
