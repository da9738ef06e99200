"""Blocks as files hold them, to and from the tuples that the core takes."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

#: Each input's `(count, delay)`, the feedback order, and the function.
Spec: TypeAlias = tuple[Sequence[tuple[int, int]], int, tuple[str, int, str, str] | None]


def to_tuple(block: dict[str, Any]) -> Spec:
    if "delay" not in block:
        size = block.get("degree") or block.get("knots") or block.get("hidden", 0)
        return [], 0, (block["block"], size, block.get("activation", ""), block.get("output", ""))
    lags = np.broadcast(np.atleast_1d(block.get("taps") or block["nb"]), block["delay"])
    pairs = [(int(count), int(delay)) for count, delay in lags]
    shape = to_tuple(block["f"])[2] if "f" in block else None
    return pairs, block.get("nf") or block.get("na", 0), shape


def from_tuple(spec: Spec) -> dict[str, Any]:
    pairs, order, shape = spec
    if shape and not pairs:
        keys = {
            "Polynomial": ["degree"],
            "PiecewiseLinear": ["knots"],
            "MLP": ["hidden", "activation", "output"],
        }
        return {"block": shape[0], **dict(zip(keys.get(shape[0], []), shape[1:], strict=False))}
    count, delay = ([*each] if len(set(each)) > 1 else each[0] for each in zip(*pairs, strict=True))
    if shape:
        f = from_tuple(([], 0, shape))
        return {"block": "NARX", "na": order, "nb": count, "delay": delay, "f": f}
    if order:
        return {"block": "OE", "nb": count, "nf": order, "delay": delay}
    return {"block": "FIR", "taps": count, "delay": delay}
