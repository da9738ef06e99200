"""Scores `identify` on random plants under white noise, under a random walk and in a loop.

python benches/score_disturbed.py [seed]

The error is the median relative RMS error of the step response over 150 samples.
"""

import sys
import time
import warnings

import numpy as np
from plants import disturbed
from racing import duration, header, row

import steadfit as sf

NAMED_DRAWS, CHOSEN_DRAWS = 60, 7


def score(rng, family, is_named):
    """The error of one fit, whether its interval holds the gain, and its time."""
    u, y, delay, step = disturbed(rng, family)
    start = time.perf_counter()
    fit = sf.identify(u, y, sf.OE(1, 2, delay) if is_named else None, rng=0)
    seconds = time.perf_counter() - start
    response = fit.simulate(np.repeat([0, 0.5], [400, len(step)]))
    error = np.linalg.norm(2 * (response[400:] - response[399]) - step) / np.linalg.norm(step)
    if not is_named:
        return error, np.nan, seconds
    # The slowest lag has settled to within 1% by the end of the step response.
    limits = fit.step_response(len(step))
    return error, limits.lower[-1] < step[-1] < limits.upper[-1], seconds


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.FitWarning)
    rng = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    header("Noise", "True structure", "95% intervals cover", "Time", "No model", "Time")
    for family in "white", "walk", "loop":
        named = np.array([score(rng, family, True) for _ in range(NAMED_DRAWS)])
        chosen = np.array([score(rng, family, False) for _ in range(CHOSEN_DRAWS)])
        (error, _, seconds), (free, _, longer) = np.median(named, 0), np.median(chosen, 0)
        cover = f"{named[:, 1].mean():.0%}"
        row(family, f"{error:.3f}", cover, duration(seconds), f"{free:.3f}", duration(longer))
