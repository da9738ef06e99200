"""IntervalRegressor beside conformalised quantile LightGBM, on real tables.

python benches/score_tables.py [seed]

Each table is split 70 to 30, more often if it is small. Scores and times are over the peer's,
and the score with outliers is over our own without. docs/intervals.md has the results.
"""

import sys
import time
import warnings

import numpy as np
from interval_cases import shifts
from interval_peers import quantile_boosting
from racing import header, row
from real_tables import TABLES, load
from score_intervals import COVERAGE, ours, winkler_and_coverage_of

import steadfit as sf

MAX_TEST_ROWS = 20_000


def timed(fit, X, y):
    start = time.perf_counter()
    return fit(X, y, COVERAGE), time.perf_counter() - start


def one_split(X, y, rng):
    """Winkler scores (ours, the peer's, ours with outliers), our coverage, warnings, and times."""
    train, test = np.split(rng.permutation(len(y)), [int(0.7 * len(y))])
    X, new, y, truth = (
        X.iloc[train],
        X.iloc[test[:MAX_TEST_ROWS]],
        y[train],
        y[test[:MAX_TEST_ROWS]],
    )
    peer, peer_time = timed(quantile_boosting, X, y)
    with warnings.catch_warnings(record=True, action="always", category=sf.FitWarning) as caught:
        band, our_time = timed(ours, X, y)
        warned = len(caught)
        dirty = ours(X, y + np.diff(peer(new)).mean() * shifts(rng, len(y), 0.2), COVERAGE)
    (score, covered), (peers, _), (spoilt, _) = (
        winkler_and_coverage_of(each(new), truth) for each in (band, peer, dirty)
    )
    return score, peers, spoilt, covered, warned, our_time, peer_time


if __name__ == "__main__":
    rng = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    ours(np.arange(30.0)[:, None], np.arange(30.0), 0.5)
    header("Table", "Rows", "Columns", "Coverage", "Winkler", "With outliers", "Time", "Warned")
    results = []
    for name, X, y in map(load, TABLES):
        splits = int(np.clip(6000 // len(y), 1, 10))
        means = np.mean([one_split(X, y, rng) for _ in range(splits)], axis=0)
        score, peers, spoilt, covered, warned, our_time, peer_time = means
        results.append((covered, score / peers, spoilt / score, our_time / peer_time))
        ratios = (f"{ratio:.2f}" for ratio in results[-1][1:])
        row(name, f"{len(y):,}", X.shape[1], f"{covered:.1%}", *ratios, f"{warned:.0%}")
    for title, (covered, *ratios) in {
        "median": np.median(results, axis=0),
        "worst": (np.min(results, axis=0)[0], *np.max(results, axis=0)[1:]),
    }.items():
        row(title, "", "", f"{covered:.1%}", *(f"{ratio:.2f}" for ratio in ratios), "")
