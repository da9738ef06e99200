"""The `identify` call: checks its arguments and hands them to the core."""

import warnings
from typing import Any, Literal

import numpy as np

from .._core import identify as core
from .._display import progress_bar
from .._settings import COSTS, Seed, as_bounds, one_of, real_number, seed_from, thread_count
from ..optimize import DE, GA
from ._fit import Fit
from ._models import Model, from_dicts, wired
from ._signals import read_log
from ._times import sample_time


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
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fits a dynamic model to a plant's input and output, through outliers in the output.

    The error is that of the free-run simulation. The default searches by evolution, flags the
    outliers, refits without them, and estimates the offset and each recording's initial state.

    Args:
        u: The input, `(K,)` or `(K, inputs)`, or a list of such arrays for several recordings.
        y: The output, `(K,)`, or a list of such arrays. NaN marks a missing sample.
        model: A block or a chain. By default the structure, orders and delays are chosen.
        cost: "wilcoxon", "squared" or "absolute".
        search: A `DE` or `GA` to run over the model's own parameters. When refining, its
            result competes with that of the default search.
        bounds: `(low, high)` for each parameter, or one pair for all. None are needed when
            refining; a search alone takes (-2, 2), and any stable poles.
        refine: False gives the search alone, from rest: no rescaling, flagging, polish, offset
            or initial state.
        reject_outliers: Whether to flag outliers and refit without them. "auto" does when
            refining, except with the squared cost.
        dt: The sample time, for plots and export. By default that of a pandas time index.
        rng: A seed or a NumPy generator. A seed gives the same fit on any number of threads.
        threads: The most threads to use. By default, all that the process may use.
        progress: Whether to show a bar. By default a long run does, in a terminal or notebook.

    Returns:
        The `Fit`.

    Raises:
        ValueError, TypeError: if the data or a setting cannot be used. The message names it.

    Warns:
        UserWarning: if the input does not vary enough to identify the model.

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
    if dt is not None and real_number(dt, "dt") <= 0:
        raise ValueError(f"dt must be positive; got {dt}")

    log = read_log(u, y)
    step = None if type(y) is np.ndarray else sample_time(y)
    native = None if model is None else wired(model, log.n_inputs)
    limits = (
        None
        if native is None or bounds is None
        else as_bounds(bounds, native.n_params, finite=not refine or search is not None)
    )
    settings = (cost, search, limits, reject, seed_from(rng))
    ranking = []
    with progress_bar("identify", progress) as report:
        if native is None:
            found, tried = core.choose(
                log.recordings, log.n_inputs, settings, thread_count(threads), report
            )
            ranking = [(from_dicts(blocks), score) for blocks, score in tried]
        else:
            found = native.identify(log.recordings, settings, refine, thread_count(threads), report)
    chosen = model or ranking[0][0]
    if not found.pop("is_excited"):
        warnings.warn(
            f"the input cannot identify {chosen!r}: it is constant, holds too few frequencies, or "
            "repeats another input, so other parameters fit equally well",
            stacklevel=2,
        )
    return Fit(chosen, log, cost, step if dt is None else float(dt), ranking, **found)
