"""The numbers of a fit, which its summary, picture and exports are made from."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Flags, Floats
from .._estimates import Estimates, Terms, covariance_of
from .._labels import numbered, unused
from ._disturbance import Disturbance
from ._models import Block, Model, wired
from ._process import Process
from ._signals import Log


class SignalSummary(NamedTuple):
    """What a fit saw of its signals, by which it judges the first samples of a new recording."""

    #: The scale of the regular residuals.
    noise: float
    #: The least and greatest value of each signal.
    ranges: Sequence[tuple[float, float]]


class Part(NamedTuple):
    """A block in its place in a fitted chain."""

    block: Block
    params: Floats
    #: The places in `SignalSummary.ranges` of the signals that it reads.
    signals: range
    #: The names of the signals that it reads, and of those that it gives.
    inputs: list[str]
    outputs: list[str]


class Solution(Estimates):
    """What `identify` found. `Fit` adds what can be done with it."""

    _PARAMS = slice(-1)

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
        signal_summary: tuple[float, Sequence[tuple[float, float]]] | None,
        noise: dict[str, Any] | None,
        is_steady: bool,
        covariance: Floats | None = None,
    ) -> None:
        """`stderr` and `covariance` are those of the parameters and then the offset."""
        self.model, self.params = model, params
        self.offset, self.input_offset = offset, input_offset
        self.cost, self.cost_name, self.history = cost, cost_name, history
        self.dt, self.ranking = dt, ranking
        self.noise = None if noise is None else Disturbance._found(noise)
        self.is_steady = is_steady
        #: What the fit warned of.
        self._notes: list[str] = []
        self.stderr, self.offset_stderr = stderr[:-1], stderr.item(-1)
        self._log, self._residuals, self._outliers = log, residuals, outliers
        self._gathered, self._covariance = signal_summary, covariance

    def __repr__(self) -> str:
        return (
            f"<Fit of {self.model!r}: {self.fit_percent:.1f}% fit, {self._outliers.sum()} outliers>"
        )

    @property
    def param_names(self) -> list[str]:
        """The names of `params`."""
        return self.model.param_names(self._log.n_inputs)

    @property
    def covariance(self) -> Floats:
        """The covariance matrix of `params`, whose diagonal is `stderr**2`.

        The other entries are NaN after a search alone, and in a fit from a file of version 1.
        """
        whole = (
            covariance_of(self._terms().stderr, math.nan)
            if self._covariance is None
            else self._covariance
        )
        return whole[self._PARAMS, self._PARAMS].copy()

    @property
    def residuals(self) -> Any:
        """Measured less simulated output. A list for several recordings.

        It is NaN where the output is missing, and at the start of a recording where the output
        depends on inputs from before it.
        """
        return self._log.by_rows(self._residuals, np.nan)

    @property
    def outliers(self) -> Any:
        """True for each sample that the fit left out. A list for several recordings."""
        return self._log.by_rows(self._outliers, False)

    @property
    def fit_percent(self) -> float:
        """`100 (1 - |residuals| / |y - mean(y)|)` over the regular samples."""
        regular = self._regular
        measured = self._log.joined_output()[regular]
        with np.errstate(all="ignore"):
            spread = np.hypot.reduce(measured - (measured / len(measured)).sum(), initial=0.0)
            error = np.hypot.reduce(self._residuals[regular], initial=0.0)
            return float(100 * (1 - error / spread)) if spread > 0 else math.nan

    @property
    def _regular(self) -> Flags:
        regular: Flags = np.isfinite(self._residuals) & ~self._outliers
        return regular

    @property
    def _early(self) -> Flags:
        """The measured samples that the unknown past explains, where the model gives nothing."""
        early: Flags = np.isnan(self._residuals) & ~np.isnan(self._log.joined_output())
        return early & ~self._outliers

    @property
    def _signal_summary(self) -> SignalSummary:
        if self._gathered is None:
            native = wired(self.model, self._log.n_inputs)
            self._gathered = native.signal_summary(self.params.tolist(), self._log.recordings)
        return SignalSummary(*self._gathered)

    def _terms(self) -> Terms:
        stderr = np.append(self.stderr, self.offset_stderr)
        freedom = int(np.count_nonzero(self._regular) - np.count_nonzero(stderr))
        values = np.append(self.params, self.offset)
        return Terms([*self.param_names, "offset"], values, stderr, freedom, stderr == 0)

    @property
    def _is_linear(self) -> bool:
        return all(block._IS_LINEAR for block in self.model.blocks)

    def _discrete(self, params: Floats | None = None) -> tuple[Model, Floats]:
        """The chain that the model is at the sample time, and its parameters, for `params`."""
        params = self.params if params is None else params
        if isinstance(self.model, Process):
            return self.model._discrete(params, self._log.n_inputs, self.dt)
        return self.model, params

    def _parts(self, params: Floats | None = None) -> list[Part]:
        (model, params), (inputs, output) = self._discrete(params), self._log.labels()
        blocks, sources = model.blocks, wired(model, len(inputs)).sources
        parts, start, taken = [], 0, {*inputs, output}
        for place, (block, (first, count)) in enumerate(zip(blocks, sources, strict=True)):
            stem = "x" if len(blocks) == 1 else f"x{place + 1}"
            names = numbered(f"{stem}_", count) if block._IS_ELEMENTWISE and count > 1 else [stem]
            outputs = [unused(name, taken) for name in names]
            stop = start + len(block._names(numbered("x", count)))
            signals = range(first, first + count)
            parts.append(Part(block, params[start:stop], signals, inputs, outputs))
            start, inputs = stop, outputs
        return parts
