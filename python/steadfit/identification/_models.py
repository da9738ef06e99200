"""Immutable descriptions of models. `>>` feeds one block into the next."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import MAX_VALUES, Floats, as_floats, require_finite
from .._core import identify as core
from .._labels import numbered
from .._settings import one_of, thread_count, whole_number
from ._panel import Panel
from ._signals import as_inputs

#: One whole number for all inputs, or one for each.
PerInput: TypeAlias = int | Sequence[int]

MAX_TAPS, MAX_DELAY, MAX_ORDER, _MAX_BLOCKS = 4096, 10_000, 64, 16
#: Each of our blocks, by the name that files and the core know it by.
BLOCKS: dict[str, type["Block"]] = {}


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

        >>> import steadfit as sf
        >>> (sf.OE(nb=2, nf=1, delay=1) >> sf.Polynomial(2)).param_names()
        ['b1', 'b2', 'f1', '1', 'x', 'x^2']
        """
        if n_inputs is None:
            n_inputs = max(block._n_inputs() for block in self.blocks)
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

        >>> import steadfit as sf
        >>> sf.FIR(2).evaluate([1.0, 0.5], [1, 0, 2]).tolist()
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
    return core.Model(to_dicts(model), n_inputs)


@dataclass(frozen=True)
class Block(Model):
    """One link of a chain. Its class holds all that Python knows of it.

    A base that several blocks share is declared with `family=True`, and is no block itself.
    """

    #: The name in `BLOCKS`. A user's subclass keeps that of its parent.
    _KIND: ClassVar[str]
    #: The range of each whole-number setting, and whether it may be given per input.
    _LIMITS: ClassVar[dict[str, tuple[int, int, bool]]] = {}
    #: Whether it acts on each input alone, and so has as many outputs. Otherwise it has one.
    _IS_ELEMENTWISE: ClassVar[bool] = False
    #: Whether it has `_polynomials`.
    _IS_LINEAR: ClassVar[bool] = False
    #: Whether it is a whole model, which the core fits apart from chains.
    _STANDS_ALONE: ClassVar[bool] = False

    def __init_subclass__(cls, family: bool = False, **more: Any) -> None:
        super().__init_subclass__(**more)
        if not family and cls.__module__.startswith(f"{__package__}."):
            cls._KIND = cls.__name__
            BLOCKS[cls._KIND] = cls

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

    def _n_inputs(self) -> int:
        """The number of inputs that the settings are for."""
        return max((int(np.size(getattr(self, name))) for name in self._LIMITS), default=1)

    def _names(self, variables: list[str]) -> list[str]:
        """The names of the parameters, given those of the inputs."""
        raise NotImplementedError

    def _equations(self, params: Floats, inputs: list[str], output: str) -> list[str]:
        """What each output equals at sample k."""
        raise NotImplementedError

    def _draw(self, params: Floats, panel: Panel) -> None:
        """Draws the block in the picture of a fit."""
        raise NotImplementedError

    def _polynomials(self, params: Floats, n_inputs: int) -> tuple[list[Floats], Floats]:
        """Each input's numerator, delay included, and the denominator, in powers of 1/z."""
        raise NotImplementedError


def lag_spans(counts: PerInput, delays: PerInput, n_inputs: int) -> list[range]:
    """The lags at which each input is read."""
    pairs = zip(np.broadcast_to(counts, n_inputs), np.broadcast_to(delays, n_inputs), strict=True)
    return [range(delay, delay + count) for count, delay in pairs]


@dataclass(frozen=True, init=False, repr=False)
class Chain(Model):
    """Blocks that each feed the next. `a >> b` is `Chain(a, b)`."""

    _blocks: tuple[Block, ...]

    def __init__(self, *models: Model) -> None:
        if not models or not all(isinstance(model, Model) for model in models):
            raise TypeError(f"a Chain takes one or more models; got {models!r}")
        blocks = tuple(block for model in models for block in model.blocks)
        if alone := [block for block in blocks if block._STANDS_ALONE]:
            raise TypeError(f"{alone[0]!r} joins no chain: use an OE there")
        if len(blocks) > _MAX_BLOCKS:
            raise ValueError(f"a chain has at most {_MAX_BLOCKS} blocks; got {len(blocks)}")
        object.__setattr__(self, "_blocks", blocks)

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self._blocks

    def __repr__(self) -> str:
        return " >> ".join(map(repr, self._blocks))


def to_dicts(model: Model) -> list[dict[str, Any]]:
    """The model as plain data: each block's kind and settings."""

    def plain(value: Any) -> Any:
        if not isinstance(value, Block):
            return list(value) if isinstance(value, tuple) else value
        names = (field.name for field in fields(BLOCKS[value._KIND]))
        return {"block": value._KIND} | {name: plain(getattr(value, name)) for name in names}

    return [plain(block) for block in model.blocks]


def from_dicts(blocks: Sequence[dict[str, Any]]) -> Model:
    """The model that `to_dicts` described."""

    def build(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        kind = BLOCKS[one_of(value["block"], "block", BLOCKS)]
        return kind(**{field.name: build(value[field.name]) for field in fields(kind)})

    links: list[Model] = [build(block) for block in blocks]
    return links[0] if len(links) == 1 else Chain(*links)
