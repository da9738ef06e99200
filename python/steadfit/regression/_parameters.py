"""The names, guess and bounds of a formula's parameters."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._arrays import Floats, as_floats, as_vector, require_finite
from .._settings import as_bounds, one_of, real_number
from ._formula import Function


def read_parameters(
    f: Function, p0: Any, bounds: Any
) -> tuple[tuple[str, ...], list[float] | None, Floats]:
    """The names, the guess and the bounds, with one entry a parameter. NaN is no guess."""
    guess = pairs = count = None
    if not (p0 is None or isinstance(p0, Mapping)):
        guess = require_finite(as_vector(np.atleast_1d(as_floats(p0, "p0")), "p0"), "p0")
        count = len(guess)
    if not (bounds is None or isinstance(bounds, Mapping)):
        is_object = hasattr(bounds, "lb")
        pairs = as_bounds(bounds, finite=False) if is_object else as_floats(bounds, "bounds")
        if not is_object:
            _require_pairs(bounds, pairs, guess)
        if count is None and pairs.ndim == 2 and len(pairs) > 1:
            count = len(pairs)
    names = _names(f, count)
    if isinstance(p0, Mapping):
        guess = np.full(len(names), np.nan)
        for name, value in p0.items():
            guess[_place(name, names, "p0")] = real_number(value, f"p0[{name!r}]")
    if pairs is None:
        pairs = np.tile([-np.inf, np.inf], (len(names), 1))
        for name, pair in (bounds or {}).items():
            if np.shape(pair) != (2,):
                raise ValueError(f"bounds[{name!r}] must be a (low, high) pair; got {pair!r}")
            limits = pairs[_place(name, names, "bounds")]
            limits[:] = [old if new is None else new for old, new in zip(limits, pair, strict=True)]
    limits = as_bounds(pairs, len(names), finite=False)
    for j, (name, (low, high)) in enumerate(zip(names, limits.tolist(), strict=True)):
        if low == np.inf or high == -np.inf:
            raise ValueError(f"the bounds of {name}, ({low}, {high}), hold no finite number")
        if guess is not None and (guess[j] < low or guess[j] > high):
            raise ValueError(f"p0 has {name} = {guess[j]}, outside its bounds ({low}, {high})")
    return names, None if guess is None else guess.tolist(), limits


def _place(name: Any, names: tuple[str, ...], argument: str) -> int:
    return names.index(one_of(name, f"a name in {argument}", names))


def _names(f: Function, count: int | None) -> tuple[str, ...]:
    """The names of the parameters after x. Without a `count`, the signature must give it."""
    try:
        listed = list(inspect.signature(f).parameters.values())
    except (TypeError, ValueError):
        listed = []
    names = [p.name for p in listed if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)][1:]
    open_ended = not listed or any(p.kind is p.VAR_POSITIONAL for p in listed)
    if count is None:
        if open_ended or not names:
            raise ValueError(
                "the signature of f does not show its parameters: write it as f(x, a, b, ...), "
                "or give p0, or one pair of bounds for each"
            )
        return tuple(names)
    needed = sum(p.name in names and p.default is p.empty for p in listed)
    if count < needed or (count > len(names) and not open_ended):
        raise ValueError(f"f takes the parameters {names}, but p0 or bounds has {count} entries")
    return tuple(names[:count]) + tuple(f"p{j}" for j in range(len(names), count))


def _require_pairs(bounds: Any, pairs: Floats, guess: Floats | None) -> None:
    """Refuses `curve_fit`'s `(lows, highs)`. For two parameters, only their form can tell."""
    if pairs.ndim != 2 or len(pairs) != 2:
        return
    if pairs.shape[1] != 2 or (pairs[:, 0] > pairs[:, 1]).any():
        if pairs.shape[1] != 2 or (pairs[0] < pairs[1]).all():
            raise ValueError(
                "bounds must be one (low, high) pair a parameter, not (lows, highs) as in "
                "curve_fit: pass a list of pairs, such as list(zip(lows, highs))"
            )
        return

    def holds_guess(pairs: Floats) -> bool:
        return guess is None or len(guess) != 2 or (guess.clip(*pairs.T) == guess).all()

    is_in_its_form = isinstance(bounds, tuple) or (pairs[:, 0] == pairs[:, 1]).all()
    if is_in_its_form and (pairs[0] < pairs[1]).all() and holds_guess(pairs.T):
        ours, theirs = ([tuple(pair) for pair in each.tolist()] for each in (pairs, pairs.T))
        raise ValueError(
            f"bounds can be read in two ways: as one pair a parameter, {ours}, or as (lows, highs) "
            f"as in curve_fit, {theirs}. Pass the list that you mean, or a dict by name"
        )
