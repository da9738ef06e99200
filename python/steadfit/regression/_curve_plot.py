"""The plot of a fitted curve."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .._arrays import Flags, Floats
from .._estimates import Band
from .._report import as_label, draw_residuals, draw_samples, new_figure

#: With fewer samples than this, the curve is drawn through points between them too.
_FEW = 1000


def plot_curve(
    x: Any,
    y: Any,
    residuals: Any,
    outliers: Flags,
    labels: tuple[str, str],
    band: Callable[..., Band],
) -> Any:
    """`x` is None unless it is one series."""
    figure = new_figure(7, 5)
    data, errors = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    fitted = y - residuals
    across = fitted.real if x is None else np.ravel(x)
    present = np.flatnonzero(~np.isnan(fitted))
    order = present[np.argsort(across[present])]
    along, line, bands = across[order], fitted[order], {}
    is_numbers = x is not None and along.dtype == float
    is_log = is_numbers and _spans_decades(along)
    # f may only work on the x that it had, which then must do.
    for grid in [_refined(along, is_log), along] if is_numbers and len(along) < _FEW else [along]:
        with contextlib.suppress(Exception), np.errstate(all="ignore"):
            inner, outer = band(grid), band(grid, prediction=True)
            if x is not None and np.allclose(inner.center[np.searchsorted(grid, along)], line):
                along, line = grid, inner.center
                bands = {"95% prediction": (outer, 0.12), "95% confidence": (inner, 0.3)}
                break

    parts = {"real part": np.real, "imaginary part": np.imag}
    for k, (name, part) in enumerate(parts.items() if np.iscomplexobj(y) else [("fit", np.real)]):
        colour = f"C{2 * k}"
        draw_samples(data, across, part(y), outliers)
        data.plot(along, part(line), color=colour, label=name)
        for label, ((_, lower, upper), alpha) in bands.items():
            style = {"color": colour, "alpha": alpha, "lw": 0, "label": label}
            data.fill_between(along, part(lower), part(upper), **style)
        draw_residuals(errors, across[~outliers], part(residuals[~outliers]))
    entries = dict(zip(*data.get_legend_handles_labels()[::-1], strict=True))
    data.legend(entries.values(), entries)
    data.set(ylabel=as_label(labels[1]))
    errors.set(xlabel="fitted" if x is None else as_label(labels[0]), ylabel="regular residual")
    if is_log and along[0] > 0:
        errors.set_xscale("log")
    elif is_log:
        # A blank, as in a series of doses, stays in view.
        errors.set_xscale("symlog", linthresh=across[across > 0].min())
    return figure


def _spans_decades(x: Floats) -> bool:
    """Whether sorted values do, and would crowd at one end of a linear axis."""
    positive = np.unique(x[x > 0])
    if x[0] < 0 or len(positive) < 3:
        return False
    return bool(x[-1] >= 100 * positive[0] and np.median(positive) < 0.2 * x[-1])


def _refined(x: Floats, is_log: bool) -> Floats:
    more = np.geomspace(x[x > 0][0], x[-1], 500) if is_log else np.linspace(x[0], x[-1], 500)
    return np.union1d(x, more)
