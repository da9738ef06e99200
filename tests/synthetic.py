"""Made-up plants and logs for the identification tests."""

import numpy as np
from scipy.signal import lfilter

B, F = [0.0, 1.0, 0.5], [1.0, -1.5, 0.7]
PARAMS = B[1:] + F[1:]


def linear(u):
    return lfilter(B, F, u)


def spoil(y, rng, share=0.3, noise=0.02, one_sided=False):
    """`y` with noise and with outliers of 2 to 10 deviations, and where those are."""
    hit = rng.random(len(y)) < share
    signs = 1 if one_sided else rng.choice([-1, 1], len(y))
    errors = noise * rng.normal(size=len(y)) + hit * signs * rng.uniform(2, 10, len(y))
    return y + y.std() * errors, hit


def log(seed=0, length=600, plant=linear, **dirt):
    """An input, the spoilt output and the true outliers."""
    rng = np.random.default_rng(seed)
    u = rng.normal(size=length)
    return u, *spoil(plant(u), rng, **dirt)
