"""A fit at work: its simulation, its predictions and its monitor."""

from typing import Any

import numpy as np

from .._arrays import Floats, as_floats, as_vector
from .._core import identify as core
from .._estimates import Band
from .._report import warn
from .._settings import whole_number
from ._models import to_dicts, wired
from ._responses import Responses
from ._signals import is_several, read_inputs

#: The first outputs that set the state for a prediction, after any delay.
_HEAD = 100
#: The state and the level of a disturbance are found in turns, so many times.
_LEVEL_ROUNDS = 6
#: A nonlinear fit holds this share of an input's range beyond each end of it.
_TRUSTED = 0.2


class Predictor(Responses):
    def simulate(self, u: Any, y0: Any = None) -> Any:
        """The model's response to a new input: one output for each row.

        Args:
            u: The input, as `identify` takes it. A frame's columns are matched by name.
            y0: The first measured outputs, to set the initial state; a few dozen are best, and
                outliers or NaN among them do no harm. Without it the plant starts at rest, at
                `input_offset`.

        Returns:
            The output, `(K,)`, or a list of those for several recordings.

        Raises:
            ValueError: if the model blows up on this input, or its times have another step.

        Warns:
            FitWarning: if the input leaves the range that a nonlinear model was fitted on.
        """
        if not is_several(u):
            return self._simulate(u, y0)
        if y0 is not None and not (is_several(y0) and len(y0) == len(u)):
            raise ValueError(f"y0 must be a list of {len(u)} arrays, one for each recording in u")
        return [
            self._simulate(one, None if y0 is None else y0[index]) for index, one in enumerate(u)
        ]

    def _simulate(self, u: Any, y0: Any) -> Floats:
        inputs, places = read_inputs(u, self._log)
        first = self._outputs(y0, "y0", places) if y0 is not None else np.empty(0)
        return np.asarray(self._run(inputs, first)[places])

    def _outputs(self, y: Any, name: str, places: Any) -> Floats:
        """The first outputs, on the grid of the inputs."""
        values = as_vector(np.atleast_1d(as_floats(y, name)), name)
        if len(values) > len(places):
            raise ValueError(f"{name} has {len(values)} samples, but u has only {len(places)}")
        placed = np.full(places[len(values) - 1] + 1, np.nan)
        placed[places[: len(values)]] = values
        return placed

    def _run(self, inputs: Floats, first: Floats, params: Floats | None = None) -> Floats:
        if self.input_offset.any():
            inputs = inputs - self.input_offset[:, None]
        model, coefficients = self._discrete(params)
        fixed = [*coefficients.tolist(), self.offset]
        response = wired(model, len(inputs)).simulate(fixed, inputs, first, self._signal_summary)
        if not self._is_linear and params is None:
            low, high = np.transpose(self._signal_summary.ranges[: len(inputs)])
            beyond = np.maximum(low - inputs.min(axis=1), inputs.max(axis=1) - high)
            names = np.array(self._log.labels()[0])[beyond > _TRUSTED * (high - low)]
            if len(names):
                note = (
                    f"{', '.join(names)} leaves the range that {self.model!r} was fitted on, where "
                    "it promises nothing. Fit a wider test, or pass linear=True."
                )
                warn([note])
        return response

    def _noise(self) -> tuple[dict[str, Any], float]:
        """The disturbance as the core takes it, and its scale. With none, errors count as white."""
        found = (
            vars(self.noise)
            if self.noise
            else {"ar": (), "ma": (), "integrated": False, "ramp": False}
        )
        return found, self.noise.scale if self.noise else self._signal_summary.noise

    def _free_run(self, inputs: Floats, y: Floats, params: Floats | None = None) -> Floats:
        """From the state that the first outputs show, or from rest if the log begins there."""
        is_at_rest = self.is_steady and (self.input_offset == inputs[:, :3].T).all()
        head = 0 if is_at_rest else wired(self._discrete()[0], len(inputs)).lead_in + _HEAD
        first, level = y[:head], 0.0
        if self.noise and (self.noise.integrated or self.noise.ramp) and np.isfinite(first).any():
            level = self._level(inputs[:, : len(first)], first)
        return self._run(inputs, first - level, params) + level

    def _level(self, inputs: Floats, first: Floats) -> float:
        """Where the disturbance has wandered to, which the state must not be made to explain."""
        level = 0.0
        for _ in range(_LEVEL_ROUNDS):
            errors = first - self._run(inputs, first - level, self.params)
            level = float(np.median(errors[np.isfinite(first)]))
        return level

    def predict(self, u: Any, y: Any, horizon: int = 1) -> Any:
        """Each output, from the inputs up to it and the outputs up to `horizon` samples before it.

        Outliers and gaps in `y` do no harm. The first hundred outputs also set the plant's state.

        Returns:
            One value for each row, or a list of those for several recordings.
        """
        steps = whole_number(horizon, "horizon", 1, 10**7)
        if is_several(u):
            return [self.predict(*pair, steps) for pair in zip(u, y, strict=True)]
        inputs, places = read_inputs(u, self._log)
        if len(y) != len(places):
            raise ValueError(f"y has {len(y)} samples, but u has {len(places)}")
        measured = self._outputs(y, "y", places)
        simulated = self._free_run(inputs, measured)
        return (simulated + core.foretell(*self._noise(), measured - simulated, steps)[0])[places]

    def forecast(self, u: Any, y: Any, coverage: float = 0.95) -> Band:
        """The outputs to come, with limits for the disturbance and the parameters' errors.

        Args:
            u: The inputs so far, and then those that are planned.
            y: The outputs so far.
            coverage: The chance that the limits hold a regular output, at each sample.

        Returns:
            One value for each row of `u` after the end of `y`.
        """
        inputs, places = read_inputs(u, self._log)
        known, future = self._outputs(y, "y", places), places[len(y) :]
        if not len(future):
            raise ValueError("u must run on past y, for the samples to forecast")
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie strictly between 0 and 1; got {coverage}")
        measured = np.pad(known, (0, inputs.shape[1] - len(known)), constant_values=np.nan)
        noise, scale = self._noise()
        errors = measured - (simulated := self._free_run(inputs, known))
        drift, variances = core.foretell(noise, scale, errors, 1)
        # The same outliers must be skipped whatever the parameters, so that the slopes are smooth.
        measured[~(np.abs(errors - drift) <= 4 * scale * np.sqrt(variances))] = np.nan

        def forecast(params: Floats) -> Floats:
            simulated = self._free_run(inputs, known, params)
            carried = core.foretell(noise, 1e6 * scale, measured - simulated, 1)[0]
            return np.asarray((simulated + carried)[future])

        doubt = (
            self._deviations(forecast)
            if self._is_linear and np.isfinite(self.covariance).all()
            else 0
        )
        reach = self._quantile(coverage) * np.hypot(scale * np.sqrt(variances[future]), doubt)
        center = (simulated + drift)[future]
        return Band(center, center - reach, center + reach)

    def monitor(self) -> core.Monitor:
        """A watch on a live plant, which starts as settled at its first input. It pickles.

        Its `update(u, y)` takes one sample, and gives a reading with `expected`, `outlier`, and
        `alarm` for a change that lasts.
        """
        model, coefficients = self._discrete()
        settling = 2000
        if self._is_linear:
            slowest = max(self.time_constants, default=0) / (self.dt or 1.0)
            integrates = len(self.time_constants) < len(self.poles)
            settling = (
                0 if integrates else min(int(15 * slowest), 10**6) + self._polynomials()[0].shape[1]
            )
        fixed = [*coefficients.tolist(), self.offset]
        return core.Monitor.start(
            to_dicts(model), fixed, self.input_offset.tolist(), *self._noise(), settling
        )
