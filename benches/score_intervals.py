"""The accuracy tables of the two bands, as in docs/intervals.md.

python benches/score_intervals.py [peers]

With `peers`, the other libraries are scored too, which takes several minutes.
"""

import sys
import warnings
from functools import partial

import numpy as np
from interval_cases import WIDTHS, evenly_spaced, half_width, measured, synthetic
from racing import data_dir, header, row

import steadfit as sf

COVERAGE = 0.9


def ours(X, y, coverage):
    return sf.IntervalRegressor(coverage, random_state=0, n_jobs=1).fit(X, y).predict_interval


def winkler_and_coverage(fit, draw, seed):
    X, y, new, truth = draw(np.random.default_rng(seed))
    return winkler_and_coverage_of(fit(X, y, COVERAGE)(new), truth)


def winkler_and_coverage_of(bounds, truth):
    lower, upper = bounds.T
    misses = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    return np.mean(upper - lower + 2 / (1 - COVERAGE) * misses), np.mean(misses == 0)


def coverage_table(contenders):
    def case(draws, rows, share=0.0, **more):
        return draws, partial(synthetic, rows=rows, share=share, **more)

    cases = {
        "500 rows, clean": case(40, 500),
        "500 rows, 20%": case(40, 500, 0.2),
        "500 rows, 40%": case(40, 500, 0.4),
        "500 rows, 20% at 1 to 2 widths": case(40, 500, 0.2, reach=(1, 2)),
        "500 rows, 60% of those in (0.4, 0.6)": case(40, 500, 0.6, span=0.1),
        "500 rows, clean, lognormal noise": case(40, 500, noise="lognormal"),
        "500 rows, clean, Student's t(3) noise": case(40, 500, noise="student"),
        "500 rows, 20%, 9 idle features": case(10, 500, 0.2, features=10),
        "51 rows, clean": case(100, 51),
        "51 rows, 20%": case(100, 51, 0.2),
    }
    if folder := data_dir():
        for name, draws in zip(WIDTHS, (60, 12), strict=True):
            for label, share in ("clean", 0), ("20%", 0.2):
                draw = partial(measured, folder=folder, name=name, share=share)
                cases[f"{name}, {label}"] = draws, draw
    header("Training data", "Draws", *contenders)
    for title, (draws, draw) in cases.items():
        means = (
            np.mean([winkler_and_coverage(fit, draw, seed) for seed in range(draws)], axis=0)
            for fit in contenders.values()
        )
        row(title, draws, *(f"{score:.3g} ({share:.1%})" for score, share in means))


def envelope_table():
    titles = "Regular rows inside", "Outliers inside", "Misflagged", "Width over true", "Widest"
    header("Rows", "Draws", *titles)
    for rows, draws in (51, 30), (400, 15):
        results = []
        for seed in range(draws):
            X, y, bad = evenly_spaced(np.random.default_rng(seed), rows)
            band = sf.EnvelopeRegressor(random_state=seed, n_jobs=1).fit(X, y)
            width = np.diff(band.predict_interval(X)).mean() / (2 * half_width(X).mean())
            inside = ~band.outliers_
            results.append((inside[~bad].mean(), inside[bad].mean(), np.mean(inside == bad), width))
        *shares, widths = np.transpose(results)
        cells = (f"{share.mean():.1%}" for share in shares)
        row(rows, draws, *cells, f"{widths.mean():.2f}", f"{widths.max():.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.FitWarning)
    contenders = {"Winkler score (coverage)": ours}
    if "peers" in sys.argv:
        from interval_peers import PEERS

        contenders |= PEERS
    coverage_table(contenders)
    envelope_table()
