"""The picture of a fit."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Floats
from .._display import as_label, pyplot
from ._models import NARX, Block, Filter, PiecewiseLinear, Tanh

if TYPE_CHECKING:
    from ._fit import Fit

#: Longer records are drawn as pixels, to keep vector files small.
_MANY = 5000


def plot(fit: "Fit") -> Any:
    panels: list[Callable[[Any], None]] = [partial(_convergence, fit)]
    for place, (block, params, signals) in enumerate(fit._parts()):
        if isinstance(block, Filter):
            panels.append(partial(_frequency_response, fit, block, params, signals))
        elif isinstance(block, NARX):
            panels.append(partial(_narx_slices, fit, place))
        else:
            panels.append(partial(_nonlinearity, fit, block, params, signals))
    columns = min(len(panels), 4)
    rows = 2 + -(-len(panels) // columns)
    figure = pyplot().figure(figsize=(11, 2.7 * rows), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    response = figure.add_subplot(grid[0, :])
    _over_time(fit, response, figure.add_subplot(grid[1, :], sharex=response))
    for index, draw in enumerate(panels):
        draw(figure.add_subplot(grid[2 + index // columns, index % columns]))
    return figure


def _over_time(fit: "Fit", response: Any, errors: Any) -> None:
    measured = np.concatenate([y for _, y in fit._log.recordings])
    time = np.arange(len(measured)) * (fit.dt or 1.0)
    regular, outliers = fit._regular, fit._outliers
    with np.errstate(invalid="ignore"):
        simulated = measured - fit._residuals
    style = {"rasterized": len(measured) > _MANY, "ls": "", "ms": 3}
    response.plot(
        time[regular], measured[regular], marker=".", color="0.55", label="measured", **style
    )
    response.plot(time[regular], simulated[regular], color="C0", lw=1.2, label="model")
    # Far outliers would flatten the response, so they are drawn at the edge.
    low, high = response.get_ylim()
    low, high = low - 0.3 * (high - low), high + 0.3 * (high - low)
    if outliers.any():
        label = "outlier (far ones at the edge)"
        shown = np.clip(measured[outliers], low, high)
        response.plot(time[outliers], shown, marker="x", color="C3", mew=0.7, label=label, **style)
    response.set(
        title=f"{fit.model!r}: {fit.fit_percent:.1f}% fit", ylabel=as_label(fit._log.labels()[1])
    )
    response.legend(loc="upper right", ncols=3, fontsize="small")
    errors.plot(time[regular], fit._residuals[regular], marker=".", color="C0", **style)
    errors.axhline(0, color="0.3", lw=0.8)
    errors.set(title="Residuals, without the outliers", xlabel="time" if fit.dt else "sample")
    for piece in fit._log.split(time)[1:]:
        for axes in (response, errors):
            axes.axvline(piece[0], color="0.3", lw=0.8, ls=":")


def _convergence(fit: "Fit", axes: Any) -> None:
    axes.plot(fit.history, marker="." if len(fit.history) < 40 else "")
    axes.set(title="Convergence", xlabel="generation", ylabel=f"{fit.cost_name} cost")
    axes.locator_params("x", integer=True)
    if fit.history.min() > 0 and fit.history.max() > 20 * fit.history.min():
        axes.set_yscale("log")


def _names(fit: "Fit", signals: range) -> list[str]:
    inputs = fit._log.labels()[0]
    return [as_label(inputs[s]) if s < len(inputs) else "input of the block" for s in signals]


def _legend(axes: Any, labels: list[str]) -> None:
    # Given outright, since matplotlib hides a line's label if it starts with an underscore.
    if len(labels) > 1:
        axes.legend(axes.lines, [f" {label}" for label in labels], fontsize="small")


def _frequency_response(
    fit: "Fit", block: Filter, params: Floats, signals: range, axes: Any
) -> None:
    numerators, denominator = block._polynomials(params, len(signals))
    lowest = min(0.01, 1 / max(len(y) for _, y in fit._log.recordings))
    frequencies = np.geomspace(lowest, 0.5, 400)
    shift = np.exp(-2j * np.pi * frequencies)
    for numerator in numerators:
        gain = np.abs(np.polyval(numerator[::-1], shift) / np.polyval(denominator[::-1], shift))
        axes.semilogx(frequencies / (fit.dt or 1.0), 20 * np.log10(np.maximum(gain, 1e-300)))
    unit = "cycles per unit of time" if fit.dt else "cycles per sample"
    axes.set(title=f"Frequency response of {type(block).__name__}", xlabel=unit, ylabel="gain (dB)")
    _legend(axes, _names(fit, signals))


def _slices(
    block: Block, params: Floats, ranges: list[tuple[float, float]]
) -> list[tuple[Floats, Floats]]:
    """A static block's output along each variable, with the others at the middle of their range."""
    curves = []
    for index, (low, high) in enumerate(ranges):
        points = np.tile(np.mean(ranges, axis=1), (200, 1))
        points[:, index] = np.linspace(low, high, len(points))
        curves.append((points[:, index], block.evaluate(params, points)))
    return curves


def _nonlinearity(fit: "Fit", block: Block, params: Floats, signals: range, axes: Any) -> None:
    ranges = [fit._experience[1][signal] for signal in signals]
    if isinstance(block, Tanh | PiecewiseLinear):
        pieces = zip(np.split(params, len(signals)), ranges, strict=True)
        curves = [_slices(block, own, [span])[0] for own, span in pieces]
    else:
        curves = _slices(block, params, ranges)
    for signal, (x, y) in zip(signals, curves, strict=True):
        axes.plot(x + (fit.input_offset[signal] if signal < fit._log.n_inputs else 0), y)
    names = _names(fit, signals)
    axes.set(
        title=repr(block),
        xlabel=names[0] if len(names) == 1 else "input",
        ylabel="output of the block",
    )
    _legend(axes, names)


def _narx_slices(fit: "Fit", place: int, axes: Any) -> None:
    block, params, signals = fit._parts()[place]
    assert isinstance(block, NARX)
    known = fit._experience[1]
    ranges = [known[signals.stop]] * block.na
    ranges += [
        known[s] for s, lags in zip(signals, block._lags(len(signals)), strict=True) for _ in lags
    ]
    for x, y in _slices(block.f, params, ranges):
        axes.plot(np.linspace(0, 1, len(x)), y)
    axes.set(
        title="f along each variable",
        xlabel="share of the variable's range",
        ylabel="output of the block",
    )
    names = _names(fit, signals) if place == 0 else ["x"]
    _legend(axes, block._regressors(names))
