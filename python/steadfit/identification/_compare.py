"""Several fits on one test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Floats, as_vector
from .._report import Summary, summary_of, table
from ._fit import Fit
from ._signals import is_several, read_inputs


@dataclass(frozen=True)
class Comparison:
    """What `compare` found, in the order of its fits. It prints as a table.

    Attributes:
        fits: The fits.
        rmse: The root mean square error of each, over the regular samples.
        fit_percent: `100 (1 - |errors| / |y - mean(y)|)` of each, over the same.
    """

    fits: Sequence[Fit]
    rmse: Floats
    fit_percent: Floats

    @property
    def best(self) -> Fit:
        """The fit with the least error."""
        return self.fits[int(np.argmin(self.rmse))]

    def summary(self) -> Summary:
        """One line for each fit."""
        rows = zip(self.fits, self.rmse, self.fit_percent, strict=True)
        cells = [(repr(fit.model), f"{rmse:.4g}", f"{share:.1f}%") for fit, rmse, share in rows]
        return summary_of(table([("Model", "RMS error", "Fit"), *cells], right=(1, 2)))

    def __repr__(self) -> str:
        return str(self.summary())


def _outputs(fit: Fit, u: Any, y: Any, horizon: int | None) -> Iterator[Floats]:
    for one_u, one_y in zip(u, y, strict=True):
        if horizon:
            yield fit.predict(one_u, one_y, horizon)
        else:
            inputs, places = read_inputs(one_u, fit._log)
            yield fit._free_run(inputs, fit._outputs(one_y, "y", places))[places]


def compare(fits: Sequence[Fit], u: Any, y: Any, horizon: int | None = None) -> Comparison:
    """Scores several fits on one test, leaving out the samples that are outliers to all of them.

    Args:
        fits: What `identify` gave.
        u: The test's input, or a list of those.
        y: Its output, or a list of those. The first samples also set each plant's state.
        horizon: How many samples ahead to predict. By default, each plant runs free.
    """
    if not (isinstance(fits, list | tuple) and fits and all(isinstance(fit, Fit) for fit in fits)):
        raise TypeError("fits must be a list of one or more fits")
    u, y = (u, y) if is_several(u) else ([u], [y])
    measured = np.concatenate([as_vector(each, "y") for each in y])

    def errors(steps: int | None) -> Floats:
        outputs = [np.concatenate(list(_outputs(fit, u, y, steps))) for fit in fits]
        return np.asarray(measured - np.array(outputs))

    surprises = np.abs(errors(1))
    regular = (surprises <= 6 * np.nanmedian(surprises, axis=1, keepdims=True)).any(axis=0)
    rmse = np.sqrt(np.mean(errors(horizon)[:, regular] ** 2, axis=1))
    return Comparison(list(fits), rmse, 100 * (1 - rmse / measured[regular].std()))
