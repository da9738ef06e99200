"""The base of every result that has parameters with standard errors."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ._arrays import Flags, Floats
from ._report import table
from ._settings import real_number


class Band(NamedTuple):
    """Values with limits.

    Attributes:
        center: The estimates.
        lower: Their lower limits.
        upper: Their upper limits.
    """

    center: Any
    lower: Any
    upper: Any


def covariance_of(stderr: Floats, correlation: Floats | float) -> Floats:
    """The covariance matrix. Terms that do not correlate have none, even if one is infinite."""
    with np.errstate(all="ignore"):
        covariance: Floats = stderr[:, None] * correlation * stderr
        if (infinite := np.isinf(stderr)).any():
            covariance[(infinite[:, None] | infinite) & (correlation == 0)] = 0
        np.fill_diagonal(covariance, stderr**2)
    return covariance


class Terms(NamedTuple):
    """All that a fit estimated: its parameters, and its constant if it has one."""

    names: Sequence[str]
    values: Floats
    stderr: Floats
    #: The residual degrees of freedom.
    freedom: int
    #: Which terms were set, and not estimated.
    fixed: Flags


class Estimates:
    """Gives a result its intervals, tests, covariance and table, from its `_terms`."""

    #: The terms that are parameters, and not the constant.
    _PARAMS: ClassVar[slice] = slice(None)

    def _terms(self) -> Terms:
        raise NotImplementedError

    def conf_int(self, level: float = 0.95) -> Floats:
        """Confidence intervals, one `(low, high)` row a parameter, from the linearised model.

        Args:
            level: The chance that an interval holds its true value.
        """
        return self._intervals(level)[self._PARAMS]

    def _quantile(self, level: float) -> float:
        """How many standard errors Student's interval reaches."""
        from scipy.special import stdtrit

        freedom = max(self._terms().freedom, 1)
        if real_number(level, "level", 0, 1) in (0, 1):
            raise ValueError(f"level must lie strictly between 0 and 1; got {level}")
        return float(stdtrit(freedom, 0.5 + 0.5 * level))

    def _intervals(self, level: float) -> Floats:
        """One `(low, high)` row a term."""
        terms = self._terms()
        with np.errstate(over="ignore"):
            reach = self._quantile(level) * terms.stderr
            return np.column_stack([terms.values - reach, terms.values + reach])

    def _pvalues(self) -> Floats:
        """For each term, the two-sided p-value of the hypothesis that it is zero."""
        from scipy.special import stdtr

        terms = self._terms()
        with np.errstate(all="ignore"):
            t = np.abs(terms.values / terms.stderr)
        return np.asarray(2 * stdtr(max(terms.freedom, 1), -t))

    def _estimates_table(self) -> list[str]:
        """Lines of text: a heading, and one line a term."""
        terms, intervals, pvalues = self._terms(), self._intervals(0.95), self._pvalues()
        rows = [["", "estimate", "std. error", "2.5%", "97.5%", "p-value"]]
        for j, error in enumerate(terms.stderr):
            if terms.fixed[j]:
                cells = ["fixed", "", "", ""]
            elif np.isfinite(error):
                cells = [f"{value:.6g}" for value in (error, *intervals[j])] + [f"{pvalues[j]:.3g}"]
            else:
                cells = ["not estimated" if np.isnan(error) else "undetermined", "", "", ""]
            rows.append([terms.names[j], f"{terms.values[j]:.6g}", *cells])
        return table(rows, right=range(1, 6))
