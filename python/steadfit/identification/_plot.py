"""The picture of a fit."""

from typing import Any

import numpy as np

from .._report import as_label, draw_residuals, draw_samples, new_figure
from ._panel import Panel
from ._responses import Responses
from ._solution import Part

_MOST_COLUMNS = 4


def plot(fit: Responses) -> Any:
    parts = fit._parts()
    columns = min(1 + len(parts) + fit._is_linear, _MOST_COLUMNS)
    rows = 3 + (len(parts) + fit._is_linear) // columns
    figure = new_figure(11, 2.7 * rows)
    grid = figure.add_gridspec(rows, columns)
    response = figure.add_subplot(grid[0, :])
    _over_time(fit, response, figure.add_subplot(grid[1, :], sharex=response))
    _convergence(fit, figure.add_subplot(grid[2, 0]))
    for cell, part in enumerate(parts, start=2 * columns + 1):
        part.block._draw(part.params, _panel(fit, part, figure.add_subplot(grid[cell])))
    if fit._is_linear:
        _step(fit, figure.add_subplot(grid[2 * columns + 1 + len(parts)]))
    return figure


def _step(fit: Responses, axes: Any) -> None:
    dt, longest = fit.dt or 1.0, max(len(y) for _, y in fit._log.recordings)
    with np.errstate(all="ignore"):
        settling = 5 * max(fit.time_constants, default=longest * dt * bool(len(fit.poles))) / dt
        samples = int(min(settling, longest)) + fit._polynomials()[0].shape[1] + 2
        center, lower, upper = (each.reshape(samples, -1) for each in fit.step_response(samples))
    time = np.arange(samples) * dt
    for line, low, high in zip(axes.plot(time, center), lower.T, upper.T, strict=True):
        axes.fill_between(time, low, high, color=line.get_color(), alpha=0.25, lw=0)
    axes.set(title="Step response", xlabel="time" if fit.dt else "sample")


def _over_time(fit: Responses, response: Any, errors: Any) -> None:
    log, regular = fit._log, fit._regular
    measured = log.joined_output()
    time = np.arange(len(measured), dtype=np.float64) * (fit.dt or 1.0)
    with np.errstate(invalid="ignore"):
        simulated = measured - fit._residuals
    # The line passes over outliers and gaps. A NaN parts it: at an early sample, and at a join.
    drawn = regular | fit._early
    joins = np.cumsum([flags.sum() for flags in log.split(drawn)[:-1]], dtype=int)
    line = (np.insert(values[drawn], joins, np.nan) for values in (time, simulated))
    response.plot(*line, color="C0", lw=1.2, label="model")
    draw_samples(response, time, measured, fit._outliers, pull_in=True)
    response.set_title(f"{fit.model!r}: {fit.fit_percent:.1f}% fit", wrap=True)
    response.set_ylabel(as_label(log.labels()[1]))
    response.legend(loc="upper right", ncols=3, fontsize="small")
    draw_residuals(errors, time[regular], fit._residuals[regular])
    errors.set(title="Residuals, without the outliers", xlabel="time" if fit.dt else "sample")
    for piece in log.split(time)[1:]:
        for axes in (response, errors):
            axes.axvline(piece[0], color="0.3", lw=0.8, ls=":")


def _convergence(fit: Responses, axes: Any) -> None:
    axes.plot(fit.history, marker="." if len(fit.history) < 40 else "")
    axes.set(title="Convergence", xlabel="generation", ylabel=f"{fit.cost_name} cost")
    axes.locator_params("x", integer=True)
    if fit.history.min() > 0 and fit.history.max() > 20 * fit.history.min():
        axes.set_yscale("log")


def _panel(fit: Responses, part: Part, axes: Any) -> Panel:
    ranges, log = fit._signal_summary.ranges, fit._log
    return Panel(
        axes,
        inputs=part.inputs,
        output=part.outputs[0],
        input_ranges=[ranges[signal] for signal in part.signals],
        output_range=ranges[part.signals.stop],
        levels=[fit.input_offset[s] if s < log.n_inputs else 0.0 for s in part.signals],
        dt=fit.dt,
        samples=max(len(y) for _, y in log.recordings),
    )
