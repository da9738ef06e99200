"""A fit's linear blocks as SciPy and python-control systems."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._arrays import Floats
from .._settings import whole_number
from ._models import Filter

if TYPE_CHECKING:
    from ._fit import Fit


def _transfer(fit: "Fit", block: int | None) -> tuple[Floats, Floats]:
    """The numerators, one a row, and the denominator, at one length so that z and 1/z agree."""
    parts = fit._parts()
    places = [place for place, part in enumerate(parts) if isinstance(part[0], Filter)]
    if not places:
        raise ValueError(f"{fit.model!r} has no linear block to export: use simulate")
    if block is not None:
        if whole_number(block, "block", 0, len(parts) - 1) not in places:
            raise ValueError(f"block must be one of the linear blocks {places}; got {block}")
        places = [block]
    if places[-1] - places[0] >= len(places):
        raise ValueError(f"a nonlinearity parts the linear blocks {places}: choose one with block=")
    (numerators, denominator), *others = (
        link._polynomials(params, len(signals))
        for link, params, signals in parts[places[0] : places[-1] + 1]
        if isinstance(link, Filter)
    )
    for (b,), f in others:
        numerators = [np.convolve(each, b).astype(float) for each in numerators]
        denominator = np.convolve(denominator, f).astype(float)
    length = max(map(len, [*numerators, denominator]))
    padded = np.array(
        [np.pad(each, (0, length - len(each))) for each in [*numerators, denominator]]
    )
    return padded[:-1], padded[-1]


def to_scipy(fit: "Fit", block: int | None) -> Any:
    from scipy import signal

    numerators, denominator = _transfer(fit, block)
    dt = fit.dt or True
    if len(numerators) == 1:
        system = signal.TransferFunction([1.0], denominator, dt=dt)
        # Set afterwards, since the constructor drops coefficients that are small in these units.
        system.num = np.trim_zeros(numerators[0], "f") if numerators.any() else [0.0]
        return system
    # The observer form, in which the inputs share one set of states.
    order = len(denominator) - 1
    dynamics = np.eye(order, k=1)
    dynamics[:, :1] -= denominator[1:, None]
    gains = numerators[:, 1:].T - np.outer(denominator[1:], numerators[:, 0])
    return signal.StateSpace(dynamics, gains, np.eye(1, order), numerators[:, :1].T, dt=dt)


def to_control(fit: "Fit", block: int | None) -> Any:
    try:
        import control
    except ImportError as error:
        raise ImportError("to_control needs python-control: pip install control") from error

    numerators, denominator = _transfer(fit, block)
    return control.tf([list(numerators)], [[denominator] * len(numerators)], fit.dt or True)
