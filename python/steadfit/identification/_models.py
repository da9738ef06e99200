"""Immutable descriptions of models. `>>` feeds one block into the next."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import MAX_VALUES, Floats, as_floats, require_finite
from .._core import identify as core
from .._settings import one_of, thread_count, whole_number
from ._signals import as_inputs, numbered

#: One whole number for all inputs, or one for each.
PerInput: TypeAlias = int | Sequence[int]
#: A block as the core takes it: each input's `(count, delay)`, the feedback order, the function.
Spec: TypeAlias = tuple[Sequence[tuple[int, int]], int, tuple[str, int, str, str] | None]

_MAX_TAPS, _MAX_DELAY, _MAX_ORDER, _MAX_BLOCKS = 4096, 10_000, 64, 16
_ACTIVATIONS = ("linear", "sigmoid", "tanh")


class Model:
    """What every block and chain can do."""

    @property
    def blocks(self) -> tuple["Block", ...]:
        """The blocks, from the input to the output."""
        raise NotImplementedError

    @cached_property
    def _for_one_input(self) -> core.Model:
        return wired(self, 1)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_for_one_input"}

    def __rshift__(self, other: "Model") -> "Chain":
        if not isinstance(other, Model):
            return NotImplemented
        return Chain(self, other)

    def param_names(self, n_inputs: int | None = None) -> list[str]:
        """The names of the parameters, in their order.

        Args:
            n_inputs: The number of inputs. By default, as many as the model has orders for.

        >>> (OE(nb=2, nf=1, delay=1) >> Polynomial(2)).param_names()
        ['b1', 'b2', 'f1', '1', 'x', 'x^2']
        """
        if n_inputs is None:
            n_inputs = max(1, *(len(block._spec()[0]) for block in self.blocks))
        sources = wired(self, whole_number(n_inputs, "n_inputs", 1, 2**31)).sources
        groups = [
            block._names(numbered("u" if index == 0 else "x", count))
            for index, (block, (_, count)) in enumerate(zip(self.blocks, sources, strict=True))
        ]
        names = [name for group in groups for name in group]
        if len(set(names)) == len(names):
            return names
        return [f"{index}.{name}" for index, group in enumerate(groups) for name in group]

    def evaluate(self, params: ArrayLike, u: ArrayLike, *, threads: int | None = None) -> Floats:
        """Simulates the model from rest.

        Args:
            params: One candidate, `(P,)`, or a batch, `(candidates, P)`.
            u: The input, `(K,)` or `(K, inputs)`.
            threads: The most threads to use. By default, all that the process may use.

        Returns:
            The output, `(K,)` or `(candidates, K)`. An unstable candidate's may overflow.

        >>> FIR(2).evaluate([1.0, 0.5], [1, 0, 2]).tolist()
        [1.0, 0.5, 2.0]
        """
        if type(u) is np.ndarray and u.ndim == 1:
            # Checking a short input in Python would take longer than simulating it.
            cores = None if threads is None else thread_count(threads)
            quick = self._for_one_input.evaluate_if_clean(params, u, MAX_VALUES, cores)
            if quick is not None:
                return quick
        inputs = as_inputs(u)
        native = wired(self, len(inputs))
        rows = as_floats(params, "params") if native.n_params else np.zeros(np.shape(params))
        if rows.ndim not in (1, 2) or rows.shape[-1] != native.n_params:
            raise ValueError(
                f"params must have shape ({native.n_params},) or (candidates, {native.n_params}) "
                f"for {self!r} with {len(inputs)} input(s); got {rows.shape}"
            )
        batch = np.atleast_2d(require_finite(rows, "params"))
        if len(batch) * inputs.shape[1] > MAX_VALUES:
            raise ValueError(f"the output would pass the limit of {MAX_VALUES:,} values")
        outputs = np.empty((len(batch), inputs.shape[1]))
        native.evaluate(batch, inputs, outputs, thread_count(threads))
        return outputs if rows.ndim == 2 else outputs[0]


@lru_cache(maxsize=64)
def wired(model: Model, n_inputs: int) -> core.Model:
    """The core's form of a model."""
    return core.Model([block._spec() for block in model.blocks], n_inputs)


@dataclass(frozen=True)
class Block(Model):
    """One link of a chain."""

    #: The range of each whole-number setting, and whether it may be given per input.
    _LIMITS: ClassVar[dict[str, tuple[int, int, bool]]] = {}

    def __post_init__(self) -> None:
        lengths = set()
        for name, (low, high, per_input) in self._LIMITS.items():
            value: Any = getattr(self, name)
            if per_input and type(value) is not int and np.ndim(value) == 1 and len(value) > 0:
                value = tuple(whole_number(each, name, low, high) for each in value)
                lengths.add(len(value))
            else:
                value = whole_number(value, name, low, high)
            object.__setattr__(self, name, value)
        if len(lengths) > 1:
            raise ValueError(f"{self!r} has settings for different numbers of inputs")

    @property
    def blocks(self) -> tuple["Block", ...]:
        return (self,)

    def _spec(self) -> Spec:
        raise NotImplementedError

    def _names(self, variables: list[str]) -> list[str]:
        raise NotImplementedError

    def _lags(self, n_inputs: int) -> list[range]:
        """The lags at which each input is read."""
        pairs = list(self._spec()[0])
        return [range(delay, delay + count) for count, delay in pairs * (n_inputs // len(pairs))]


def _pairs(counts: PerInput, delays: PerInput) -> list[tuple[int, int]]:
    return [
        (int(count), int(delay)) for count, delay in np.broadcast(np.atleast_1d(counts), delays)
    ]


class Filter(Block):
    """A linear block."""

    def _names(self, variables: list[str]) -> list[str]:
        suffixes = [f"_{name}" for name in variables] if len(variables) > 1 else [""]
        lags = zip(suffixes, self._lags(len(variables)), strict=True)
        numerator = [f"b{lag}{suffix}" for suffix, span in lags for lag in span]
        return numerator + [f"f{lag + 1}" for lag in range(self._spec()[1])]

    def _polynomials(self, params: Floats, n_inputs: int) -> tuple[list[Floats], Floats]:
        """Each input's numerator, delay included, and the denominator, in powers of 1/z."""
        lags = self._lags(n_inputs)
        *taps, poles = np.split(params, np.cumsum([len(span) for span in lags]))
        numerators = [np.pad(b, (span.start, 0)) for b, span in zip(taps, lags, strict=True)]
        return numerators, np.append(1.0, poles)


@dataclass(frozen=True)
class FIR(Filter):
    """A weighted sum of the last inputs: `y[k] = b0 u[k] + b1 u[k-1] + ...`

    The parameters are the taps, input after input, and are named by their lag.

    Args:
        taps: The number of taps, for all inputs or for each.
        delay: The lag of the first tap, for all inputs or for each.
    """

    taps: PerInput = 3
    delay: PerInput = 0
    _LIMITS: ClassVar = {"taps": (1, _MAX_TAPS, True), "delay": (0, _MAX_DELAY, True)}

    def _spec(self) -> Spec:
        return _pairs(self.taps, self.delay), 0, None


@dataclass(frozen=True)
class OE(Filter):
    """The output-error model `B(q) / F(q)`, with `F(q) = 1 + f1 q^-1 + ...` Fits are stable.

    The parameters are `b`, input after input, and then `f`, which the inputs share.

    Args:
        nb: The number of terms in B, for all inputs or for each.
        nf: The number of poles.
        delay: The lag of B's first term, for all inputs or for each.
    """

    nb: PerInput = 3
    nf: int = 2
    delay: PerInput = 0
    _LIMITS: ClassVar = {
        "nb": (1, _MAX_TAPS, True),
        "nf": (0, _MAX_ORDER, False),
        "delay": (0, _MAX_DELAY, True),
    }

    def _spec(self) -> Spec:
        return _pairs(self.nb, self.delay), self.nf, None


@dataclass(frozen=True)
class Tanh(Block):
    """The hyperbolic tangent of each input. It has no parameters."""

    def _spec(self) -> Spec:
        return [], 0, ("Tanh", 0, "", "")

    def _names(self, variables: list[str]) -> list[str]:
        return []


@dataclass(frozen=True)
class Polynomial(Block):
    """A polynomial in its inputs, with a constant and all cross terms.

    The parameters go by degree and then by variable: `1, a, b, a^2, a*b, b^2, ...`

    Args:
        degree: The highest degree of a term.
    """

    degree: int = 3
    _LIMITS: ClassVar = {"degree": (1, 16, False)}

    def _spec(self) -> Spec:
        return [], 0, ("Polynomial", self.degree, "", "")

    def _names(self, variables: list[str]) -> list[str]:
        return [
            "*".join(name if n == 1 else f"{name}^{n}" for name, n in Counter(term).items()) or "1"
            for degree in range(self.degree + 1)
            for term in combinations_with_replacement(variables, degree)
        ]


@dataclass(frozen=True)
class PiecewiseLinear(Block):
    """Straight lines between knots, for each input. The outer lines go on beyond the end knots.

    The parameters are the knots' increasing positions, and then the values there. A fit moves
    the inner knots, and puts the outer two at the ends of the data.

    Args:
        knots: The number of knots, the two ends included.
    """

    knots: int = 5
    _LIMITS: ClassVar = {"knots": (2, 256, False)}

    def _spec(self) -> Spec:
        return [], 0, ("PiecewiseLinear", self.knots, "", "")

    def _names(self, variables: list[str]) -> list[str]:
        suffixes = [f"_{name}" for name in variables] if len(variables) > 1 else [""]
        knots = range(1, self.knots + 1)
        return [
            f"{part}{j}{suffix}" for suffix in suffixes for part in ("knot", "value") for j in knots
        ]


@dataclass(frozen=True)
class MLP(Block):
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

    def _spec(self) -> Spec:
        return [], 0, ("MLP", self.hidden, self.activation, self.output)

    def _names(self, variables: list[str]) -> list[str]:
        nodes = range(1, self.hidden + 1)
        hidden = [name for h in nodes for name in (*(f"w{h}_{v}" for v in variables), f"bias{h}")]
        return [*hidden, *(f"v{h}" for h in nodes), "bias"]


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
    f: Polynomial | MLP = Polynomial(3)
    _LIMITS: ClassVar = {
        "na": (0, _MAX_ORDER, False),
        "nb": (1, _MAX_TAPS, True),
        "delay": (0, _MAX_DELAY, True),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.f, Polynomial | MLP):
            raise TypeError(f"f must be a Polynomial or an MLP; got {self.f!r}")

    def _spec(self) -> Spec:
        return _pairs(self.nb, self.delay), self.na, self.f._spec()[2]

    def _regressors(self, variables: list[str], output: str = "y") -> list[str]:
        spans = [
            (output, range(1, self.na + 1)),
            *zip(variables, self._lags(len(variables)), strict=True),
        ]
        return [lagged(name, lag) for name, span in spans for lag in span]

    def _names(self, variables: list[str]) -> list[str]:
        return self.f._names(self._regressors(variables))


def lagged(name: str, lag: int) -> str:
    return f"{name}[k-{lag}]" if lag else f"{name}[k]"


@dataclass(frozen=True, init=False, repr=False)
class Chain(Model):
    """Blocks that each feed the next. `a >> b` is `Chain(a, b)`."""

    _blocks: tuple[Block, ...]

    def __init__(self, *models: Model) -> None:
        if not models or not all(isinstance(model, Model) for model in models):
            raise TypeError(f"a Chain takes one or more models; got {models!r}")
        blocks = tuple(block for model in models for block in model.blocks)
        if len(blocks) > _MAX_BLOCKS:
            raise ValueError(f"a chain has at most {_MAX_BLOCKS} blocks; got {len(blocks)}")
        object.__setattr__(self, "_blocks", blocks)

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self._blocks

    def __repr__(self) -> str:
        return " >> ".join(map(repr, self._blocks))
