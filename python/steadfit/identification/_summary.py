"""A fit in words: its equation, its parameters and tests of its residuals."""

import numpy as np

from .._labels import unused
from .._report import summary_of, table
from ._diagnostics import residual_tests
from ._equations import shifted
from ._solution import Solution

_RANKS_SHOWN = 10


def summary(fit: Solution) -> str:
    return summary_of(
        _facts(fit),
        _equations(fit),
        fit._estimates_table(),
        table(residual_tests(fit)),
        _ranking(fit),
    )


def _facts(fit: Solution) -> list[str]:
    present = ~np.isnan(fit._log.joined_output())
    measured, missing = int(present.sum()), int((~present).sum())
    early, outliers = int(fit._early.sum()), int(fit._outliers.sum())
    facts = {
        "Model": repr(fit.model),
        "Samples": f"{measured} in {len(fit._log.recordings)} recording(s), and {missing} missing",
        "Left out": f"{early} at the start, which depend on earlier inputs" if early else "",
        "Sample time": "not given" if fit.dt is None else f"{fit.dt:g}",
        "Outliers": f"{outliers} ({outliers / max(measured, 1):.1%})",
        "Fit": f"{fit.fit_percent:.2f}% (free run, without the outliers)",
        "Cost": f"{fit.cost:.6g} ({fit.cost_name})",
    }
    return table([(name, fact) for name, fact in facts.items() if fact])


def _equations(fit: Solution) -> list[str]:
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


def _ranking(fit: Solution) -> list[str]:
    if not fit.ranking:
        return []
    title = f"Ranking of {len(fit.ranking)} models (by error, allowing for size)"
    ranks = [(repr(model), f"{score:.4g}") for model, score in fit.ranking[:_RANKS_SHOWN]]
    return table([(title, "Held-out RMS error"), *ranks])
