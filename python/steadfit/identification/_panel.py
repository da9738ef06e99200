"""What a block is given to draw itself in the picture of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._report import as_label


@dataclass(frozen=True)
class Panel:
    """A block's axes, and what the fit knows of the signals around the block."""

    axes: Any
    #: The name of each signal that the block reads, and of the first that it gives.
    inputs: list[str]
    output: str
    #: The least and greatest value of each, as the block saw them.
    input_ranges: Sequence[tuple[float, float]]
    output_range: tuple[float, float]
    #: What was taken from each input before the block saw it.
    levels: Sequence[float]
    dt: float | None
    #: The length of the longest recording.
    samples: int

    def name_lines(self, names: list[str]) -> None:
        """Gives the lines a legend, if they are several."""
        # Given outright, since matplotlib hides a line's label if it starts with an underscore.
        if len(names) > 1:
            labels = [f" {as_label(name)}" for name in names]
            self.axes.legend(self.axes.lines, labels, fontsize="small")
