"""The `identify` call: checks its arguments and hands them to the core."""

import dataclasses
from typing import Any, Literal

import numpy as np

from .._core import identify as core
from .._display import progress_bar
from .._report import warn
from .._settings import COSTS, Seed, as_bounds, one_of, real_number, seed_from, thread_count
from ..optimize import DE, GA
from ._disturbance import ARMA
from ._fit import Fit
from ._models import Model, from_dicts, to_dicts, wired
from ._process import Process
from ._signals import read_log

#: A gain is open if its standard error is this share of it, and a lag this share of the log.
_UNCERTAIN, _SLOW = 0.25, 0.05


def identify(
    u: Any,
    y: Any,
    model: Model | None = None,
    cost: str = "wilcoxon",
    search: DE | GA | None = None,
    bounds: Any = None,
    refine: bool = True,
    reject_outliers: bool | Literal["auto"] = "auto",
    dt: float | None = None,
    rng: Seed = None,
    *,
    noise: ARMA | Literal["auto", "white"] = "auto",
    initial: Literal["auto", "steady", "free"] = "auto",
    linear: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fits a dynamic model to a plant's input and output, through outliers in the output.

    The error is that of the free-run simulation. The default searches by evolution, flags the
    outliers, refits without them, and estimates the offset and each recording's initial state.

    Args:
        u: The input, `(K,)` or `(K, inputs)`, or a list of such arrays for several recordings.
            Series with time indexes are aligned by time, and NaN marks a gap.
        y: The output, `(K,)`, or a list of such arrays. NaN marks a missing sample.
        model: A block, a chain or a `Process`. By default one is chosen.
        cost: "wilcoxon", "squared" or "absolute".
        search: A `DE` or `GA` to run over the model's own parameters. When refining, its
            result competes with that of the default search.
        bounds: `(low, high)` for each parameter, or one pair for all. None are needed when
            refining; a search alone takes (-2, 2), and any stable poles.
        refine: False gives the search alone, from rest: no rescaling, flagging, polish, offset
            or initial state.
        reject_outliers: Whether to flag outliers and refit without them. "auto" does when
            refining, except with the squared cost.
        dt: The sample time, the unit of all times. By default that of a pandas time index.
        rng: A seed or a NumPy generator. A seed gives the same fit on any number of threads.
        noise: The disturbance of the output. "auto" models it where the errors have a memory,
            as under drift or in a closed loop, unless that would spoil the slow response.
        initial: "steady" if the plant had settled at its first input, or "free" to fit its state.
            "auto" takes a linear plant as steady if its input begins with a baseline, unless the
            data rejects that.
        linear: Whether a model that is chosen has to be linear.
        threads: The most threads to use. By default, all that the process may use.
        progress: Whether to show a bar. By default a long run does, in a terminal or notebook.

    Returns:
        The `Fit`.

    Raises:
        ValueError, TypeError: if the data or a setting cannot be used. The message names it.

    Warns:
        FitWarning: if the input cannot identify the model, or the gain is not determined.

    >>> import numpy as np, steadfit as sf
    >>> u = np.random.default_rng(0).uniform(-1, 1, 100)
    >>> y = np.convolve(u, [0.5, 0.25])[:100]
    >>> y[::5] += 20
    >>> fit = sf.identify(u, y, sf.FIR(2), rng=0)
    >>> fit.params.round(6).tolist(), int(fit.outliers.sum())
    ([0.5, 0.25], 20)
    """
    cost = one_of(cost, "cost", COSTS)
    refine = one_of(refine, "refine", (True, False))
    reject = one_of(reject_outliers, "reject_outliers", ("auto", True, False))
    if reject is True and not refine:
        raise ValueError("reject_outliers=True needs refine=True: a search alone flags nothing")
    reject = bool(refine and COSTS[cost] if reject == "auto" else reject)
    if model is None and (search is not None or bounds is not None or not refine):
        raise ValueError("search, bounds and refine=False each need a model")
    if model is not None and not isinstance(model, Model):
        raise TypeError(f"model must be a block or a chain, such as FIR(3); got {model!r}")
    if not isinstance(noise, ARMA) and (
        not isinstance(noise, str) or noise not in ("auto", "white")
    ):
        raise ValueError(f"noise must be 'auto', 'white' or a steadfit.ARMA(...); got {noise!r}")
    initial = one_of(initial, "initial", ("auto", "steady", "free"))
    linear = one_of(linear, "linear", (True, False))
    if not refine and (isinstance(noise, ARMA) or initial != "auto"):
        raise ValueError("noise and initial need refine=True: a search alone runs from rest")
    if dt is not None and real_number(dt, "dt") <= 0:
        raise ValueError(f"dt must be positive; got {dt}")

    if isinstance(model, Process) and (search is not None or bounds is not None or not refine):
        raise ValueError("a Process takes no search, bounds or refine=False: use an OE")

    log = read_log(u, y, mend=refine)
    step = log.step if dt is None else float(dt)
    native = None if model is None or isinstance(model, Process) else wired(model, log.n_inputs)
    limits = (
        None
        if native is None or bounds is None
        else as_bounds(bounds, native.n_params, finite=not refine or search is not None)
    )
    orders = (*dataclasses.astuple(noise), False) if isinstance(noise, ARMA) else None
    is_white = orders == (0, 0, False, False) or noise == "white"
    assumed = (None if is_white else orders, is_white, initial, linear)
    settings = (cost, search, limits, reject, seed_from(rng), assumed)
    ranking = []
    with progress_bar("identify", progress) as report:
        data = log.recordings, log.n_inputs, settings, thread_count(threads), report
        if native is not None:
            found = native.identify(log.recordings, settings, refine, thread_count(threads), report)
        elif model is not None:
            found = core.identify_process(to_dicts(model)[0], *data)
        else:
            found, process, tried = core.choose(*data)
            ranking = [(from_dicts(blocks), score) for blocks, score in tried]
            model = process and from_dicts([process])
    chosen, is_excited = model or ranking[0][0], found.pop("is_excited")
    if isinstance(chosen, Process):
        units = np.append(chosen._units(log.n_inputs, step), 1)
        found["params"] *= units[:-1]
        found["stderr"] *= units
        found["covariance"] *= np.outer(units, units)
    fit = Fit(chosen, log, cost, step, ranking, **found)
    if not is_excited:
        fit._notes.append(
            f"the input cannot identify {chosen!r}: it is constant, holds too few frequencies, or "
            "repeats another input, so other parameters fit equally well"
        )
    elif refine:
        fit._notes += _doubts(fit)
    warn(fit._notes)
    return fit


def _doubts(fit: Fit) -> list[str]:
    """What a linear fit with a slow or uncertain response leaves open."""
    if not fit._is_linear or not fit.noise:
        return []
    gains = fit._gains(fit.params)
    with np.errstate(all="ignore"):
        is_open = ~(fit._deviations(fit._gains) < _UNCERTAIN * np.abs(gains))
    longest = max(len(y) for _, y in fit._log.recordings) * (fit.dt or 1.0)
    # A gain that is merely near zero is known well enough.
    is_slow = max(fit.time_constants, default=0) > _SLOW * longest
    is_drifting = fit.noise.is_used and (fit.noise.integrated or bool(fit.noise.ar))
    if (is_open.any() and is_slow) or (is_open.all() and is_drifting):
        return [
            "The gain is not determined: the response is slow beside the log, or lost in drift. "
            "Log for longer after a larger step, or fit Process(integrator=True) to a level."
        ]
    return []
