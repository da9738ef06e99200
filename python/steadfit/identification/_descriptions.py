"""Models to and from plain data: what the core chose, and what a file holds."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from ._models import (
    FIR,
    MLP,
    NARX,
    OE,
    Block,
    Chain,
    Model,
    PiecewiseLinear,
    Polynomial,
    Spec,
    Tanh,
)

_KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (FIR, OE, Tanh, Polynomial, PiecewiseLinear, MLP, NARX)
}


def _joined(blocks: Sequence[Block]) -> Model:
    return blocks[0] if len(blocks) == 1 else Chain(*blocks)


def from_specs(specs: Sequence[Spec]) -> Model:
    """The model that the core chose."""
    blocks = []
    for pairs, feedback, shape in specs:
        counts, delays = (
            [*c] if len(set(c)) > 1 else c[0] for c in zip(*pairs or [(0, 0)], strict=True)
        )
        if shape is None:
            block: Any = OE(counts, feedback, delays) if feedback else FIR(counts, delays)
        else:
            kind = _KINDS[shape[0]]
            block = kind(*shape[1 : 1 + len(fields(kind))])
            block = NARX(feedback, counts, delays, block) if pairs else block
        blocks.append(block)
    return _joined(blocks)


def to_saved(model: Model) -> list[dict[str, Any]]:
    """The model as data for a file: each block's kind and settings."""

    def describe(block: Block) -> dict[str, Any]:
        settings = {field.name: getattr(block, field.name) for field in fields(block)}
        nested = {
            name: describe(value) for name, value in settings.items() if isinstance(value, Block)
        }
        return {"block": type(block).__name__, **settings, **nested}

    return [describe(block) for block in model.blocks]


def from_saved(blocks: list[dict[str, Any]]) -> Model:
    def build(saved: dict[str, Any]) -> Any:
        kind = _KINDS[saved["block"]]
        values = (saved[field.name] for field in fields(kind))
        return kind(*(build(value) if isinstance(value, dict) else value for value in values))

    return _joined([build(block) for block in blocks])
