"""The linear blocks."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._arrays import Floats
from ._equations import lagged, suffixes, weighted_sum
from ._models import MAX_DELAY, MAX_ORDER, MAX_TAPS, Block, PerInput, lag_spans
from ._panel import Panel


class Filter(Block, family=True):
    """A ratio of polynomials in the delay, whose denominator the inputs share."""

    _IS_LINEAR = True

    def _lags(self, n_inputs: int) -> list[range]:
        """The lags at which each input is read."""
        raise NotImplementedError

    def _names(self, variables: list[str]) -> list[str]:
        lags = zip(suffixes(variables), self._lags(len(variables)), strict=True)
        return [f"b{lag}{suffix}" for suffix, span in lags for lag in span]

    def _polynomials(self, params: Floats, n_inputs: int) -> tuple[list[Floats], Floats]:
        lags = self._lags(n_inputs)
        *taps, poles = np.split(params, np.cumsum([len(span) for span in lags]))
        numerators = [np.pad(b, (span.start, 0)) for b, span in zip(taps, lags, strict=True)]
        return numerators, np.append(1.0, poles)

    def _equations(self, params: Floats, inputs: list[str], output: str) -> list[str]:
        numerators, denominator = self._polynomials(params, len(inputs))
        rows = [*numerators, np.append(0, -denominator[1:])]
        named = zip([*inputs, output], rows, strict=True)
        terms = [lagged(name, lag) for name, row in named for lag in range(len(row))]
        return [weighted_sum(np.concatenate(rows), terms)]

    def _draw(self, params: Floats, panel: Panel) -> None:
        numerators, denominator = self._polynomials(params, len(panel.inputs))
        frequencies = np.geomspace(min(0.01, 1 / panel.samples), 0.5, 400)
        shift = np.exp(-2j * np.pi * frequencies)
        phases = panel.axes.twinx()
        for numerator in numerators:
            gain = np.polyval(numerator[::-1], shift) / np.polyval(denominator[::-1], shift)
            decibels = 20 * np.log10(np.maximum(np.abs(gain), 1e-300))
            panel.axes.semilogx(frequencies / (panel.dt or 1.0), decibels)
            phases.semilogx(
                frequencies / (panel.dt or 1.0), np.degrees(np.unwrap(np.angle(gain))), ls=":"
            )
        phases.set(ylabel="phase (degrees, dotted)", ylim=(max(phases.get_ylim()[0], -540), None))
        panel.axes.set(
            title=f"Frequency response of {type(self).__name__}",
            xlabel="cycles per unit of time" if panel.dt else "cycles per sample",
            ylabel="gain (dB)",
        )
        panel.name_lines(panel.inputs)


@dataclass(frozen=True)
class FIR(Filter):
    """A weighted sum of the last inputs: `y[k] = b0 u[k] + b1 u[k-1] + ...`

    The parameters are the taps, input after input, and are named by their lag.

    Args:
        taps: The number of taps, for all inputs or for each.
        delay: The lag of the first tap, for all inputs or for each.
    """

    taps: PerInput = 3
    delay: PerInput = 0
    _LIMITS: ClassVar = {"taps": (1, MAX_TAPS, True), "delay": (0, MAX_DELAY, True)}

    def _lags(self, n_inputs: int) -> list[range]:
        return lag_spans(self.taps, self.delay, n_inputs)


@dataclass(frozen=True)
class OE(Filter):
    """The output-error model `B(q) / F(q)`, with `F(q) = 1 + f1 q^-1 + ...` Fits are stable.

    The parameters are `b`, input after input, and then `f`, which the inputs share.

    Args:
        nb: The number of terms in B, for all inputs or for each.
        nf: The number of poles.
        delay: The lag of B's first term, for all inputs or for each.
    """

    nb: PerInput = 3
    nf: int = 2
    delay: PerInput = 0
    _LIMITS: ClassVar = {
        "nb": (1, MAX_TAPS, True),
        "nf": (0, MAX_ORDER, False),
        "delay": (0, MAX_DELAY, True),
    }

    def _lags(self, n_inputs: int) -> list[range]:
        return lag_spans(self.nb, self.delay, n_inputs)

    def _names(self, variables: list[str]) -> list[str]:
        return super()._names(variables) + [f"f{lag + 1}" for lag in range(self.nf)]
