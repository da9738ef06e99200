"""The block that feeds a static function its own past outputs."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._arrays import Floats
from ._equations import lagged
from ._models import MAX_DELAY, MAX_ORDER, MAX_TAPS, Block, PerInput, lag_spans
from ._panel import Panel
from ._static import Polynomial, Static


@dataclass(frozen=True)
class NARX(Block):
    """A function of its own last outputs and of the inputs' lags, run on its own outputs.

    The parameters are those of `f`, whose variables are `y[k-1] ... y[k-na]`, and then each
    input's `u[k-delay] ... u[k-delay-nb+1]`.

    Args:
        na: The number of past outputs.
        nb: The number of lags, for all inputs or for each.
        delay: The first lag, for all inputs or for each.
        f: A `Polynomial` or an `MLP`.
    """

    na: int = 2
    nb: PerInput = 3
    delay: PerInput = 0
    f: Static = Polynomial(3)  # noqa: RUF009 (blocks are immutable)
    _LIMITS: ClassVar = {
        "na": (0, MAX_ORDER, False),
        "nb": (1, MAX_TAPS, True),
        "delay": (0, MAX_DELAY, True),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.f, Static) or self.f._IS_ELEMENTWISE:
            raise TypeError(
                f"f must be a static block that joins its inputs, such as a Polynomial or an MLP; "
                f"got {self.f!r}"
            )

    def _feeds(self, n_inputs: int) -> list[tuple[int, int]]:
        """Each variable of `f` as a signal and a lag. Signal 0 is the output, and 1 an input."""
        spans = [range(1, self.na + 1), *lag_spans(self.nb, self.delay, n_inputs)]
        return [(signal, lag) for signal, span in enumerate(spans) for lag in span]

    def _regressors(self, inputs: list[str], output: str) -> list[str]:
        names = [output, *inputs]
        return [lagged(names[signal], lag) for signal, lag in self._feeds(len(inputs))]

    def _names(self, variables: list[str]) -> list[str]:
        return self.f._names(self._regressors(variables, "y"))

    def _equations(self, params: Floats, inputs: list[str], output: str) -> list[str]:
        return self.f._formulas(params, self._regressors(inputs, output))

    def _draw(self, params: Floats, panel: Panel) -> None:
        known = [panel.output_range, *panel.input_ranges]
        ranges = [known[signal] for signal, _ in self._feeds(len(panel.inputs))]
        for x, y in self.f._slices(params, ranges):
            panel.axes.plot(np.linspace(0, 1, len(x)), y)
        panel.axes.set(
            title="f along each variable",
            xlabel="share of the variable's range",
            ylabel="output of the block",
        )
        panel.name_lines(self._regressors(panel.inputs, panel.output))
