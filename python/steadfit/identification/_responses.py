"""What a linear fit says of its plant: gain, poles and dead time, and its responses with bands."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import Floats, as_floats, require_finite
from .._estimates import Band
from .._settings import whole_number
from ._export import transfer_of
from ._process import Process
from ._solution import Solution

#: A pole within this of 1 is an integrator.
_INTEGRATING = 2e-7


class Responses(Solution):
    """With several inputs, each value has one entry for each, on its last axis."""

    def _polynomials(self, params: Floats | None = None) -> tuple[Floats, Floats]:
        if not self._is_linear:
            raise ValueError(f"{self.model!r} is not linear: use simulate, or fit with linear=True")
        return transfer_of(self, self.params if params is None else params)

    def _each_input(self, values: Any) -> Any:
        values = np.asarray(values)
        return values if self._log.n_inputs > 1 else values[..., 0][()]

    def _gains(self, params: Floats) -> Floats:
        if isinstance(self.model, Process):
            return params[: self._log.n_inputs].copy()
        numerators, denominator = self._polynomials(params)
        with np.errstate(all="ignore"):
            return np.asarray(numerators.sum(axis=1) / denominator.sum())

    @property
    def gain(self) -> Any:
        """The output's lasting change for a unit step. For an integrating `Process`, its rate."""
        return self._each_input(self._gains(self.params))

    def gain_interval(self, level: float = 0.95) -> Band:
        """The gain with its confidence limits."""
        return self._band(self._gains, level)

    @property
    def poles(self) -> Any:
        """The poles in continuous time, per unit of `dt`, the slowest first."""
        if isinstance(self.model, Process):
            poles = np.roots(self.model._continuous(self.params, self._log.n_inputs)[1])
        else:
            roots = np.roots(np.trim_zeros(self._polynomials()[1], "b"))
            poles = np.log(roots.astype(complex)) / (self.dt or 1.0)
        return np.real_if_close(poles[np.argsort(-poles.real, kind="stable")])

    @property
    def time_constants(self) -> Floats:
        """The time in which each pole decays to 37%, in the units of `dt`, the slowest first."""
        rates = -self.poles.real
        return np.asarray(1 / rates[rates * (self.dt or 1.0) > _INTEGRATING])

    @property
    def dead_time(self) -> Any:
        """The time before a held input begins to act, in the units of `dt`."""
        if isinstance(self.model, Process):
            return self._each_input(self.model._continuous(self.params, self._log.n_inputs)[2])
        lags = (self._polynomials()[0] != 0).argmax(axis=1)
        return self._each_input(np.maximum(lags - 1, 0) * (self.dt or 1.0))

    def step_response(self, samples: int = 100, level: float = 0.95) -> Band:
        """The change of the output after a unit step at sample 0, with its confidence limits.

        Args:
            samples: How many samples to give.
            level: The chance that the limits hold the true value, at each sample.
        """
        self._polynomials()
        count, units = whole_number(samples, "samples", 1, 10**8), np.eye(self._log.n_inputs)

        def response(params: Floats) -> Floats:
            model, coefficients = self._discrete(params)
            steps = (np.tile(unit, (count, 1)) for unit in units)
            return np.column_stack([model.evaluate(coefficients, step) for step in steps])

        return self._band(response, level)

    def frequency_response(self, frequencies: Any, level: float = 0.95) -> Band:
        """The complex gain at each frequency, with confidence limits.

        The size and the angle of `lower` are the lower limits of the gain and of the phase, and so
        for `upper`.

        Args:
            frequencies: In cycles for each unit of `dt`, or for each sample without one.
            level: The chance that the limits hold the true value, at each frequency.
        """
        cycles = require_finite(as_floats(np.atleast_1d(frequencies), "frequencies"), "frequencies")
        shift = np.exp(-2j * np.pi * cycles * (self.dt or 1.0))

        def response(params: Floats) -> Any:
            numerators, denominator = self._polynomials(params)
            above = np.stack([np.polyval(each[::-1], shift) for each in numerators], axis=-1)
            return above / np.polyval(denominator[::-1], shift)[..., None]

        with np.errstate(all="ignore"):
            center = response(self.params)
            ratios = self._band(
                lambda p: np.log(response(p) / center)[None].view(float), level, False
            )
            reach = np.ascontiguousarray(ratios.upper[0]).view(complex)
            reach = reach.real + 1j * np.minimum(reach.imag, np.pi)
            return Band(
                *map(self._each_input, (center, center / np.exp(reach), center * np.exp(reach)))
            )

    def _deviations(self, value: Callable[[Floats], Floats]) -> Floats:
        """The standard error of a function of the parameters, by the delta method."""
        center = value(self.params)
        free = np.flatnonzero(self.stderr != 0)
        if not np.isfinite(self.stderr).all():
            return np.full(center.shape, self.stderr.max())
        slopes = np.zeros((len(free), *center.shape))
        for slope, j in zip(slopes, free, strict=True):
            # Poles near 1 leave room for only a tiny step.
            step = max(
                1e-5 * min(self.stderr[j], abs(self.params[j]) or np.inf),
                1e-11 * abs(self.params[j]),
            )
            slope[:] = (
                value(self.params + step * (np.arange(len(self.params)) == j)) - center
            ) / step
        spread = np.tensordot(self.covariance[np.ix_(free, free)], slopes, 1)
        return np.asarray(np.sqrt(np.maximum((slopes * spread).sum(axis=0), 0)))

    def _band(self, value: Callable[[Floats], Floats], level: float, each: bool = True) -> Band:
        center, reach = value(self.params), self._quantile(level) * self._deviations(value)
        values = center, center - reach, center + reach
        return Band(*map(self._each_input, values) if each else values)
