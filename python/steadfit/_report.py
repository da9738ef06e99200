"""The parts that every summary and plot is made of. Our own text is ASCII, to suit any pipe."""

import sys
import warnings
from collections.abc import Container, Sequence
from functools import partial
from typing import Any

import numpy as np

from ._arrays import Flags, Floats
from ._display import pyplot

#: With more points than this, they are small and drawn as pixels, to keep files light.
CROWD = 2000


class FitWarning(UserWarning):
    """The data cannot decide something. The message names the cause, and what would settle it."""


def warn(notes: Sequence[str]) -> None:
    """Gives one warning for all `notes`, if there are any, at the user's line."""
    if not notes:
        return
    frame, level = sys._getframe(), 1
    # Code that runs through `exec` may have no module name.
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("steadfit."):
        frame, level = frame.f_back, level + 1
    warnings.warn(" ".join(notes), FitWarning, stacklevel=level)


class Summary(str):
    """Text that shows as itself at a prompt, without quotes and escapes."""

    def __repr__(self) -> str:
        return str(self)


def summary_of(*sections: Sequence[str]) -> Summary:
    """Sections of lines, parted by blank lines. Empty sections are skipped."""
    return Summary("\n\n".join("\n".join(lines) for lines in sections if lines))


def table(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """Lines of aligned cells. `right` holds the columns that are set flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{'>' if j in right else '<'}{w}}}" for j, w in enumerate(widths))
    return [layout.format(*row).rstrip() for row in rows]


def as_label(text: object) -> str:
    """A user's name for something, escaped so that matplotlib does not read it as maths."""
    return str(text).replace("$", r"\$")


def new_figure(width: float, height: float) -> Any:
    """A figure for a call to return. `pyplot.show` shows it, and a notebook shows it once."""
    figure = pyplot().figure(figsize=(width, height), layout="constrained")
    figure._repr_mimebundle_ = partial(_on_display, figure)
    return figure


def _on_display(figure: Any, **_: Any) -> None:
    # A notebook shows a cell's value, and its inline backend then shows every open figure.
    # Closing any other backend's figure would take away the user's window.
    if "inline" in pyplot().get_backend():
        pyplot().close(figure)


def draw_samples(
    axes: Any, across: Floats, up: Floats, outliers: Flags | None = None, *, pull_in: bool = False
) -> None:
    """Draws samples as points, with the outliers marked.

    With `pull_in`, far outliers are drawn at the edge, where they do not flatten the rest.
    """
    if outliers is None:
        outliers = np.zeros(len(up), dtype=bool)
    crowded = len(up) > CROWD
    style = {"ls": "", "markersize": 1.5 if crowded else 4, "rasterized": crowded, "zorder": 1}
    axes.plot(across[~outliers], up[~outliers], marker=".", color="0.45", label="regular", **style)
    if not outliers.any():
        return
    shown, label = up[outliers], "outlier"
    if pull_in:
        low, high = axes.get_ylim()
        shown = np.clip(shown, low - 0.3 * (high - low), high + 0.3 * (high - low))
        label = "outlier (far ones at the edge)"
    axes.plot(across[outliers], shown, marker="x", color="C3", mew=0.8, label=label, **style)


def draw_residuals(
    axes: Any, across: Floats, residuals: Floats, outliers: Flags | None = None
) -> None:
    """`draw_samples`, about a line at zero."""
    draw_samples(axes, across, residuals, outliers)
    axes.axhline(0, color="C0", lw=1)
