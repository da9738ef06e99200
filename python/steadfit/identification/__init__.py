"""System identification: models, the `identify` call and its result."""

from ._fit import Fit
from ._identify import identify
from ._models import FIR, MLP, NARX, OE, Chain, Model, PiecewiseLinear, Polynomial, Tanh

__all__ = [
    "FIR",
    "MLP",
    "NARX",
    "OE",
    "Chain",
    "Fit",
    "Model",
    "PiecewiseLinear",
    "Polynomial",
    "Tanh",
    "identify",
]
