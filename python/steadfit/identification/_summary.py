"""A fit in words: its equation, its parameters and tests of its residuals."""

import numpy as np

from .._labels import unused
from .._report import summary_of, table
from ._diagnostics import residual_tests
from ._equations import shifted
from ._responses import Responses

_RANKS_SHOWN = 10


def summary(fit: Responses) -> str:
    return summary_of(
        _plant(fit),
        _facts(fit),
        _equations(fit),
        fit._estimates_table(),
        table(residual_tests(fit)),
        _ranking(fit),
        fit._notes,
    )


def _plant(fit: Responses) -> list[str]:
    if not fit._is_linear:
        return []
    with np.errstate(all="ignore"):
        gains = np.column_stack([*map(np.atleast_1d, fit.gain_interval())])
        facts = {
            "Gain": [
                f"{gain:.4g}" + f" (95%: {low:.4g} to {high:.4g})" * bool(np.isfinite(low))
                for gain, low, high in gains
            ],
            "Time constants": [f"{time:.4g}" for time in fit.time_constants],
            "Dead time": [f"{time:.4g}" for time in np.atleast_1d(fit.dead_time)],
        }
    return table([(name, ", ".join(values)) for name, values in facts.items() if values])


def _facts(fit: Responses) -> list[str]:
    present = ~np.isnan(fit._log.joined_output())
    measured, missing = int(present.sum()), int((~present).sum())
    early, outliers = int(fit._early.sum()), int(fit._outliers.sum())
    facts = {
        "Model": repr(fit.model),
        "Samples": f"{measured} in {len(fit._log.recordings)} recording(s), and {missing} missing",
        "Left out": f"{early} at the start, which depend on earlier inputs" if early else "",
        "Faults": ", ".join(f"{count} samples {kind}" for kind, count in fit._log.faults.items()),
        "Start": "steady" if fit.is_steady else "",
        "Disturbance": str(fit.noise or ""),
        "Sample time": "not given" if fit.dt is None else f"{fit.dt:g}",
        "Outliers": f"{outliers} ({outliers / max(measured, 1):.1%})",
        "Fit": f"{fit.fit_percent:.2f}% (free run, without the outliers)",
        "Cost": f"{fit.cost:.6g} ({fit.cost_name})",
    }
    return table([(name, fact) for name, fact in facts.items() if fact])


def _equations(fit: Responses) -> list[str]:
    inputs, output = fit._log.labels()
    lines, signals = [], []
    for name, level in zip(inputs, fit.input_offset, strict=True):
        signals.append(unused(f"d_{name}", [*inputs, output]) if level else name)
        if level:
            lines.append(f"{signals[-1]}[k] = {shifted(f'{name}[k]', -level)}")
    for part in fit._parts():
        sides = part.block._equations(part.params, signals, part.outputs[0])
        signals = part.outputs
        lines += [f"{name}[k] = {side}" for name, side in zip(signals, sides, strict=True)]
    return [*lines, f"{output}[k] = {shifted(f'{signals[0]}[k]', fit.offset)}"]


def _ranking(fit: Responses) -> list[str]:
    if not fit.ranking:
        return []
    title = f"Ranking of {len(fit.ranking)} models (by error, allowing for size)"
    ranks = [(repr(model), f"{score:.4g}") for model, score in fit.ranking[:_RANKS_SHOWN]]
    return table([(title, "Held-out RMS error"), *ranks])
