"""The blocks with no memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import ClassVar

import numpy as np

from .._arrays import Floats
from .._report import as_label
from .._settings import one_of
from ._equations import lagged, suffixes, weighted_sum
from ._models import Block
from ._panel import Panel

_ACTIVATIONS = ("linear", "sigmoid", "tanh")


class Static(Block, family=True):
    """A function of the present inputs alone."""

    def _formulas(self, params: Floats, variables: list[str]) -> list[str]:
        """What each output equals, in terms of `variables`."""
        raise NotImplementedError

    def _equations(self, params: Floats, inputs: list[str], output: str) -> list[str]:
        return self._formulas(params, [lagged(name, 0) for name in inputs])

    def _slices(
        self, params: Floats, ranges: Sequence[tuple[float, float]]
    ) -> list[tuple[Floats, Floats]]:
        """The output along each variable, with the others at the middle of their range."""
        if self._IS_ELEMENTWISE and len(ranges) > 1:
            pieces = zip(np.split(params, len(ranges)), ranges, strict=True)
            return [self._slices(own, [span])[0] for own, span in pieces]
        curves = []
        for index, (low, high) in enumerate(ranges):
            points = np.tile(np.mean(ranges, axis=1), (200, 1))
            points[:, index] = np.linspace(low, high, len(points))
            curves.append((points[:, index], self.evaluate(params, points)))
        return curves

    def _draw(self, params: Floats, panel: Panel) -> None:
        curves = self._slices(params, panel.input_ranges)
        for (x, y), level in zip(curves, panel.levels, strict=True):
            panel.axes.plot(x + level, y)
        across = as_label(panel.inputs[0]) if len(curves) == 1 else "input"
        panel.axes.set_title(repr(self), wrap=True)
        panel.axes.set(xlabel=across, ylabel="output of the block")
        panel.name_lines(panel.inputs)


@dataclass(frozen=True)
class Tanh(Static):
    """The hyperbolic tangent of each input. It has no parameters."""

    _IS_ELEMENTWISE = True

    def _names(self, variables: list[str]) -> list[str]:
        return []

    def _formulas(self, params: Floats, variables: list[str]) -> list[str]:
        return [f"tanh({name})" for name in variables]


@dataclass(frozen=True)
class Polynomial(Static):
    """A polynomial in its inputs, with a constant and all cross terms.

    The parameters go by degree and then by variable: `1, a, b, a^2, a*b, b^2, ...`

    Args:
        degree: The highest degree of a term.
    """

    degree: int = 3
    _LIMITS: ClassVar = {"degree": (1, 16, False)}

    def _names(self, variables: list[str]) -> list[str]:
        return [
            "*".join(name if n == 1 else f"{name}^{n}" for name, n in Counter(term).items()) or "1"
            for degree in range(self.degree + 1)
            for term in combinations_with_replacement(variables, degree)
        ]

    def _formulas(self, params: Floats, variables: list[str]) -> list[str]:
        return [weighted_sum(params, self._names(variables))]


@dataclass(frozen=True)
class PiecewiseLinear(Static):
    """Straight lines between knots, for each input. The outer lines go on beyond the end knots.

    The parameters are the knots' increasing positions, and then the values there. A fit moves
    the inner knots, and puts the outer two at the ends of the data.

    Args:
        knots: The number of knots, the two ends included.
    """

    knots: int = 5
    _LIMITS: ClassVar = {"knots": (2, 256, False)}
    _IS_ELEMENTWISE = True

    def _names(self, variables: list[str]) -> list[str]:
        return [
            f"{part}{j + 1}{suffix}"
            for suffix in suffixes(variables)
            for part in ("knot", "value")
            for j in range(self.knots)
        ]

    def _formulas(self, params: Floats, variables: list[str]) -> list[str]:
        knots = params.reshape(len(variables), 2, -1)
        points = [", ".join(f"({x:.6g}, {y:.6g})" for x, y in each.T) for each in knots]
        return [
            f"lines through {each}, at {name}" for each, name in zip(points, variables, strict=True)
        ]


@dataclass(frozen=True)
class MLP(Static):
    """A network with one hidden layer.

    The parameters are each hidden node's weights and then its bias; then the output weights;
    then the output bias.

    Args:
        hidden: The number of hidden nodes.
        activation: That of the hidden nodes: "tanh", "sigmoid" or "linear".
        output: That of the output node, from the same three.
    """

    hidden: int = 5
    activation: str = "tanh"
    output: str = "linear"
    _LIMITS: ClassVar = {"hidden": (1, 1024, False)}

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self.activation, "activation", _ACTIVATIONS)
        one_of(self.output, "output", _ACTIVATIONS)

    def _names(self, variables: list[str]) -> list[str]:
        nodes = range(1, self.hidden + 1)
        hidden = [name for h in nodes for name in (*(f"w{h}_{v}" for v in variables), f"bias{h}")]
        return [*hidden, *(f"v{h}" for h in nodes), "bias"]

    def _formulas(self, params: Floats, variables: list[str]) -> list[str]:
        def node(activation: str, weights: Floats, terms: list[str]) -> str:
            total = weighted_sum(weights, [*terms, "1"])
            return f"({total})" if activation == "linear" else f"{activation}({total})"

        hidden, outputs = np.split(params, [-self.hidden - 1])
        nodes = [node(self.activation, row, variables) for row in hidden.reshape(self.hidden, -1)]
        return [node(self.output, outputs, nodes)]
