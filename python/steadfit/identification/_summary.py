"""A fit in words: its equation, its parameters and tests of its residuals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._arrays import Floats
from .._display import Summary
from ._models import MLP, NARX, Block, Filter, PiecewiseLinear, Polynomial, lagged
from ._signals import numbered

if TYPE_CHECKING:
    from ._fit import Fit

_LAGS = 20
_LEVEL = 0.01
_RANKS_SHOWN = 10


def summary(fit: "Fit") -> str:
    measured = int((~np.isnan(fit._residuals)).sum())
    missing = len(fit._residuals) - measured
    outliers = int(fit._outliers.sum())
    facts = {
        "Model": repr(fit.model),
        "Samples": f"{measured} in {len(fit._log.recordings)} recording(s), and {missing} missing",
        "Sample time": "not given" if fit.dt is None else f"{fit.dt:g}",
        "Outliers": f"{outliers} ({outliers / max(measured, 1):.1%})",
        "Fit": f"{fit.fit_percent:.2f}% (free run, without the outliers)",
        "Cost": f"{fit.cost:.6g} ({fit.cost_name})",
    }
    rows = zip(
        [*fit.param_names, "offset"],
        [*fit.params, fit.offset],
        [*fit.stderr, fit.offset_stderr],
        strict=True,
    )
    parameters = [("Parameter", "Estimate", "Std. error")]
    parameters += [(name, f"{value:.6g}", _error(error)) for name, value, error in rows]
    sections = [
        _table(list(facts.items())),
        _equations(fit),
        _table(parameters),
        _table(_residual_tests(fit)),
    ]
    if fit.ranking:
        ranks = [(repr(model), f"{score:.4g}") for model, score in fit.ranking[:_RANKS_SHOWN]]
        title = f"Ranking of {len(fit.ranking)} models (by error, allowing for size)"
        sections.append(_table([(title, "Held-out RMS error"), *ranks]))
    return Summary("\n\n".join("\n".join(lines) for lines in sections))


def _error(error: float) -> str:
    if np.isnan(error):
        return "not estimated"
    return {0.0: "fixed", np.inf: "undetermined"}.get(error, f"{error:.2g}")


def _table(rows: Sequence[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _sum(coefficients: Floats | list[float], terms: list[str]) -> str:
    pairs = [
        (c, "" if term == "1" else f" {term}")
        for c, term in zip(coefficients, terms, strict=True)
        if c
    ]
    text = " ".join(f"{'-' if c < 0 else '+'} {abs(c):.6g}{term}" for c, term in pairs)
    return (text[2:] if text.startswith("+") else "-" + text[2:]) if text else "0"


def _equations(fit: "Fit") -> list[str]:
    inputs, output = fit._log.labels()
    lines, signals = [], []
    for name, level in zip(inputs, fit.input_offset, strict=True):
        signals.append(f"Δ{name}" if level else name)
        if level:
            lines.append(f"Δ{name}[k] = {name}[k] {'-' if level > 0 else '+'} {abs(level):.9g}")
    parts = fit._parts()
    for place, (block, params, _) in enumerate(parts):
        stem = "x" if len(parts) == 1 else f"x{place + 1}"
        while stem in (*inputs, output):
            stem += "'"
        sides = _right_sides(block, params, signals, stem)
        signals = [stem] if len(sides) == 1 else numbered(f"{stem}_", len(sides))
        lines += [f"{name}[k] = {side}" for name, side in zip(signals, sides, strict=True)]
    lines.append(
        f"{output}[k] = {signals[0]}[k] {'-' if fit.offset < 0 else '+'} {abs(fit.offset):.9g}"
    )
    return lines


def _right_sides(block: Block, params: Floats, signals: list[str], own: str) -> list[str]:
    """What each of a block's outputs equals."""
    variables = [lagged(name, 0) for name in signals]
    if isinstance(block, Filter):
        numerators, denominator = block._polynomials(params, len(signals))
        weights = zip([*signals, own], [*numerators, np.append(0, -denominator[1:])], strict=True)
        terms = [(c, lagged(name, lag)) for name, row in weights for lag, c in enumerate(row)]
        return [_sum([c for c, _ in terms], [term for _, term in terms])]
    if isinstance(block, NARX):
        variables = block._regressors(signals, own)
        block = block.f
    if isinstance(block, Polynomial):
        return [_sum(params, block._names(variables))]
    if isinstance(block, MLP):
        hidden, outputs = np.split(params, [-block.hidden - 1])
        nodes = [
            _applied(block.activation, _sum(row, [*variables, "1"]))
            for row in hidden.reshape(block.hidden, -1)
        ]
        return [_applied(block.output, _sum(outputs, [*nodes, "1"]))]
    if isinstance(block, PiecewiseLinear):
        knots = params.reshape(len(variables), 2, -1)
        points = [", ".join(f"({x:.6g}, {y:.6g})" for x, y in each.T) for each in knots]
        return [
            f"lines through {each}, at {name}" for each, name in zip(points, variables, strict=True)
        ]
    return [_applied("tanh", name) for name in variables]


def _applied(activation: str, argument: str) -> str:
    return f"({argument})" if activation == "linear" else f"{activation}({argument})"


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


def _residual_tests(fit: "Fit") -> list[tuple[str, ...]]:
    from scipy import stats

    used = fit._regular.astype(float)
    count, lags = used.sum(), min(_LAGS, int(used.sum()) // 5)
    residuals = _standard(fit._residuals, used)
    if lags < 1 or not residuals.any():
        return [("Residual tests", "none: the residuals are too few, or all equal")]
    errors, present = fit._log.split(residuals), fit._log.split(used)
    # Gaps thin out the pairs at each lag, and so shrink the correlations.
    shares = np.maximum(_correlation(present, present, lags), 1 / count)
    own = _correlation(errors, errors, lags)
    p_value = stats.chi2.sf(count * np.sum(own[1:] ** 2 / shares[1:]), lags)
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
        largest = np.abs(_correlation(errors, signal, lags)).max()
        p_value = min(1.0, 2 * (lags + 1) * stats.norm.sf(largest / np.sqrt(variance)))
        verdict = (
            "independent"
            if p_value >= _LEVEL
            else "correlated: the model misses some of its effect"
        )
        rows.append((f"Cross-correlation with {name}", f"{p_value:.2g}", verdict))
    return rows
