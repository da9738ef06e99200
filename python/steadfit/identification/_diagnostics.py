"""Tests of a fit's residuals: for memory, and for a trace of the inputs."""

import numpy as np

from .._arrays import Floats
from .._core import identify as core
from ._disturbance import ARMA
from ._solution import Solution

_LAGS = 20
_LEVEL = 0.01


def _correlation(left: list[Floats], right: list[Floats], lags: int) -> Floats:
    """Of `left[k]` with `right[k - lag]`, for lags from 0, within each recording."""
    pairs = list(zip(left, right, strict=True))
    sums = [sum(a[lag:] @ b[: max(len(b) - lag, 0)] for a, b in pairs) for lag in range(lags + 1)]
    return np.array(sums) / np.sqrt(sum(a @ a for a in left) * sum(b @ b for b in right))  # type: ignore[no-any-return]


def _standard(values: Floats, used: Floats) -> Floats:
    """Centred and of size 1, with zeros in the gaps so that time is not shifted."""
    kept = np.where(used, values, 0.0)
    kept /= np.abs(kept).max() or 1.0
    centred: Floats = (kept - kept.sum() / max(used.sum(), 1)) * used
    return centred / (np.abs(centred).max() or 1.0)


def residual_tests(fit: Solution) -> list[tuple[str, ...]]:
    """The rows of a table, with its heading."""
    from scipy import stats

    used = fit._regular.astype(float)
    count, lags = used.sum(), min(_LAGS, int(used.sum()) // 5)
    residuals = fit._residuals
    if fit.noise and fit.noise.is_used and (fit.noise.ramp or fit.noise.model != ARMA(0, 0)):
        # Under a model of the disturbance, it is the innovations that should be white.
        pieces = [np.ascontiguousarray(piece) for piece in fit._log.split(residuals)]
        told = [core.foretell(vars(fit.noise), fit.noise.scale, piece, 1) for piece in pieces]
        residuals = np.concatenate(
            [
                (piece - mean) / np.sqrt(variance)
                for piece, (mean, variance) in zip(pieces, told, strict=True)
            ]
        )
    residuals = _standard(residuals, used)
    if lags < 1 or not residuals.any():
        return [("Residual tests", "none: the residuals are too few, or all equal")]
    errors, present = fit._log.split(residuals), fit._log.split(used)
    # Gaps thin out the pairs at each lag. With none, a share is Ljung and Box's (n - lag) / n.
    shares = np.maximum(_correlation(present, present, lags), 1 / count)
    own = _correlation(errors, errors, lags)
    p_value = stats.chi2.sf((count + 2) * np.sum(own[1:] ** 2 / shares[1:]), lags)
    verdict = (
        "white" if p_value >= _LEVEL else "not white: noise or unmodelled dynamics have memory"
    )
    rows: list[tuple[str, ...]] = [(f"Residual tests, {lags} lags", "p-value", "Verdict at 1%")]
    rows.append(("Whiteness (Ljung-Box)", f"{p_value:.2g}", verdict))
    for index, name in enumerate(fit._log.labels()[0]):
        whole = np.concatenate([u[index] for u, _ in fit._log.recordings])
        signal = fit._log.split(_standard(whole, np.ones_like(whole)))
        if whole.min() == whole.max():
            continue
        # Bartlett's variance, since both signals may be coloured; the largest lag is tested.
        variance = max(2 * float(own @ _correlation(signal, signal, lags)) - 1, 1.0) / len(whole)
        # A controller answers the error of the same sample.
        first = int(bool(fit.noise and fit.noise.feedback))
        largest = np.abs(_correlation(errors, signal, lags)[first:]).max()
        p_value = min(1.0, 2 * (lags + 1) * stats.norm.sf(largest / np.sqrt(variance)))
        verdict = (
            "independent"
            if p_value >= _LEVEL
            else "correlated: the model misses some of its effect"
        )
        rows.append((f"Cross-correlation with {name}", f"{p_value:.2g}", verdict))
    return rows
