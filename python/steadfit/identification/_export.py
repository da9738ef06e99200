"""A fit's linear blocks as SciPy and python-control systems."""

from typing import Any

import numpy as np

from .._arrays import Floats
from .._labels import unused
from .._settings import whole_number
from ._process import Process
from ._solution import Part, Solution

#: The order of the approximation to a dead time.
_PADE = 4


def _linear_run(fit: Solution, block: int | None, params: Floats | None = None) -> list[Part]:
    """The blocks to export, each of which feeds the next."""
    parts = fit._parts(params)
    places = [place for place, part in enumerate(parts) if part.block._IS_LINEAR]
    if not places:
        raise ValueError(f"{fit.model!r} has no linear block to export: use simulate")
    if block is not None:
        if whole_number(block, "block", 0, len(parts) - 1) not in places:
            raise ValueError(f"block must be one of the linear blocks {places}; got {block}")
        places = [block]
    if places[-1] - places[0] >= len(places):
        raise ValueError(f"a nonlinearity parts the linear blocks {places}: choose one with block=")
    parts[-1] = parts[-1]._replace(outputs=[fit._log.labels()[1]])
    return [parts[place] for place in places]


def _transfer(run: list[Part]) -> tuple[Floats, Floats]:
    """The numerators, one a row, and the denominator, at one length so that z and 1/z agree."""
    (numerators, denominator), *others = (
        part.block._polynomials(part.params, len(part.inputs)) for part in run
    )
    for (b,), f in others:
        numerators = [np.convolve(each, b).astype(float) for each in numerators]
        denominator = np.convolve(denominator, f).astype(float)
    length = max(map(len, [*numerators, denominator]))
    padded = np.array(
        [np.pad(each, (0, length - len(each))) for each in [*numerators, denominator]]
    )
    return padded[:-1], padded[-1]


def transfer_of(fit: Solution, params: Floats) -> tuple[Floats, Floats]:
    """That of a linear fit's whole model, at these `params`."""
    return _transfer(_linear_run(fit, None, params))


def _continuous(fit: Solution, block: int | None) -> tuple[Floats, Floats]:
    """The numerators and the denominator in falling powers of s, with Pade's dead times."""
    from scipy import linalg, signal
    from scipy.interpolate import pade
    from scipy.special import factorial

    if isinstance(fit.model, Process):
        numerators, denominator, dead_times = fit.model._continuous(fit.params, fit._log.n_inputs)
    else:
        taps, poles = _transfer(_linear_run(fit, block))
        delays, poles = np.maximum((taps != 0).argmax(axis=1) - 1, 0), np.trim_zeros(poles, "b")
        rows = [np.trim_zeros(row[delay:], "b") for row, delay in zip(taps, delays, strict=True)]
        roots, order = np.roots(poles), len(poles) - 1
        if (
            not order
            or max(map(len, rows)) > len(poles)
            or (np.isreal(roots) & (roots.real < 0)).any()
        ):
            raise ValueError(f"{fit.model!r} is no sampled continuous plant: export it as discrete")
        a, b, c, d = _state_space(
            np.array([np.pad(row, (0, len(poles) - len(row))) for row in rows]), poles
        )
        whole = np.block([[a, b], [np.zeros((len(rows), order)), np.eye(len(rows))]])
        rates = linalg.logm(whole).real[:order] / (fit.dt or 1.0)
        parts = [
            signal.ss2tf(rates[:, :order], rates[:, order:], c, d, j) for j in range(len(rows))
        ]
        numerators, denominator = [part[0][0] for part in parts], parts[0][1]
        dead_times = delays * (fit.dt or 1.0)
    powers = np.arange(2 * _PADE + 1)
    above, below = (each.coeffs for each in pade((-1.0) ** powers / factorial(powers), _PADE))
    for j, dead_time in enumerate(dead_times):
        if dead_time > 0:
            own, others = (each * dead_time ** powers[_PADE::-1] for each in (above, below))
            numerators = [
                np.polymul(each, own if k == j else others) for k, each in enumerate(numerators)
            ]
            denominator = np.polymul(denominator, others)
    padded = np.array([np.pad(each, (len(denominator) - len(each), 0)) for each in numerators])
    return padded / denominator[0], denominator / denominator[0]


def _state_space(numerators: Floats, denominator: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """A, B, C and D of the observer form, in which the inputs share one set of states."""
    order = len(denominator) - 1
    dynamics = np.eye(order, k=1)
    dynamics[:, :1] -= denominator[1:, None]
    gains = numerators[:, 1:].T - np.outer(denominator[1:], numerators[:, 0])
    return dynamics, gains, np.eye(1, order), numerators[:, :1].T


def to_scipy(fit: Solution, block: int | None, continuous: bool) -> Any:
    from scipy import signal

    numerators, denominator = (
        _continuous(fit, block) if continuous else _transfer(_linear_run(fit, block))
    )
    timing = {} if continuous else {"dt": fit.dt or True}
    if len(numerators) > 1:
        return signal.StateSpace(*_state_space(numerators, denominator), **timing)
    system = signal.TransferFunction([1.0], denominator, **timing)
    # Set afterwards, since the constructor drops coefficients that are small in these units.
    system.num = np.trim_zeros(numerators[0], "f") if numerators.any() else [0.0]
    return system


def _control_names(names: list[str]) -> list[str]:
    """python-control refuses dots, and merges signals of one name. Names that suit it are kept."""
    given: list[str] = []
    for name in names:
        suits = "." not in name and name not in given
        given.append(name if suits else unused(name.replace(".", "_"), [*names, *given]))
    return given


def to_control(fit: Solution, block: int | None, continuous: bool) -> Any:
    try:
        import control
    except ImportError as error:
        raise ImportError("to_control needs python-control: pip install control") from error

    run = _linear_run(fit, block)
    numerators, denominator = _continuous(fit, block) if continuous else _transfer(run)
    *inputs, output = _control_names([*run[0].inputs, *run[-1].outputs])
    settings = {"dt": 0 if continuous else fit.dt or True, "inputs": inputs, "outputs": [output]}
    # Without Slycot, python-control cannot simulate a transfer function of several inputs.
    if len(numerators) > 1:
        return control.ss(*_state_space(numerators, denominator), **settings)
    return control.tf(numerators[0], denominator, **settings)
