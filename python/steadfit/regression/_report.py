"""What both kinds of fit show their user: intervals, a table of estimates, and residuals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._arrays import Flags, Floats
from .._settings import real_number


def t_intervals(estimates: Floats, stderr: Floats, freedom: int, level: float) -> Floats:
    """Student's intervals, one `(low, high)` row an estimate."""
    from scipy.special import stdtrit

    if real_number(level, "level", 0, 1) in (0, 1):
        raise ValueError(f"level must lie strictly between 0 and 1; got {level}")
    reach = stdtrit(freedom, 0.5 + 0.5 * level) * stderr
    return np.column_stack([estimates - reach, estimates + reach])


def t_test(estimates: Floats, stderr: Floats, freedom: int) -> Floats:
    """The two-sided p-values of the hypotheses that each true value is zero."""
    from scipy.special import stdtr

    with np.errstate(all="ignore"):
        return np.asarray(2 * stdtr(freedom, -np.abs(estimates / stderr)))


def estimates_table(
    names: Sequence[str], estimates: Floats, stderr: Floats, freedom: int
) -> list[str]:
    """Lines of text: a heading, and one line an estimate."""
    width = max(map(len, names))
    titles = "".join(f"{title:>14}" for title in ("estimate", "std. error", "2.5%", "97.5%"))
    lines = [f"{'':{width}}{titles}{'p-value':>11}"]
    numbers = np.column_stack([estimates, stderr, t_intervals(estimates, stderr, freedom, 0.95)])
    for name, row, p in zip(names, numbers, t_test(estimates, stderr, freedom), strict=True):
        lines.append(f"{name:{width}}{''.join(f'{value:14.6g}' for value in row)}{p:11.3g}")
    return lines


def scatter(axes: Any, across: Floats, up: Floats, outliers: Flags) -> None:
    """Draws rows as points, with the outliers marked."""
    style = {"linestyle": "", "markersize": 4 if len(up) < 2000 else 1.5}
    style["rasterized"] = len(up) > 10_000
    axes.plot(across[~outliers], up[~outliers], marker="o", color="C0", label="regular", **style)
    if outliers.any():
        axes.plot(across[outliers], up[outliers], marker="x", color="C3", label="outlier", **style)
