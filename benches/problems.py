"""Generated problems with known answers: shapes, crossed with sizes, noises and kinds of dirt."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter


@dataclass
class Signal:
    """A model at its true parameters. Its values are positive, so that they can be counts."""

    f: Callable
    x: np.ndarray
    truth: np.ndarray
    #: The rows that are noisier, if the noise goes by group.
    group: np.ndarray
    #: A guess as by eye, for a curve.
    guess: np.ndarray | None = None
    #: The deviation of constant noise.
    size: float = 2.0

    @property
    def values(self):
        return self.f(self.x, *self.truth)


@dataclass
class Problem:
    signal: Signal
    #: As recorded.
    x: np.ndarray
    y: np.ndarray
    is_dirt: np.ndarray


def plane(X, intercept, *slopes):
    return intercept + X @ slopes


def _table(rng, X, group):
    slopes = rng.uniform(1, 6, X.shape[1]) * np.where(np.arange(X.shape[1]) % 3 == 2, -1, 1)
    return Signal(plane, X, np.append(rng.uniform(2, 8) - (X @ slopes).min(), slopes), group)


def _with_group(rng, X):
    group = rng.permutation(len(X)) < rng.uniform(0.2, 0.5) * len(X)
    return _table(rng, np.column_stack([X, group]), group)


def _line(rng, n):
    x = rng.uniform(0, 10, n)
    return _table(rng, x[:, None], x > rng.uniform(5, 8))


TABLES = {
    "line": _line,
    "normal": lambda rng, n: _with_group(rng, rng.normal(size=(n, 4))),
    "designed": lambda rng, n: _with_group(rng, rng.integers(0, 4, (n, 2))),
    "leverage": lambda rng, n: _with_group(rng, rng.lognormal(0, 1, (n, 1))),
}


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def peak(x, a, center, width, c):
    return a * np.exp(-0.5 * ((x - center) / width) ** 2) + c


def dose(x, bottom, top, middle, hill):
    return bottom + (top - bottom) / (1 + np.exp((middle - x) * hill))


def saturation(x, top, half):
    return top * x / (half + x)


def sine(x, a, hz, phase, c):
    return a * np.sin(2 * np.pi * hz * x + phase) + c


def step(x, a, at, c):
    return a * (x > at) + c


def peaks(x, a, m, s, b, n, w, c):
    return peak(x, a, m, s, c) + peak(x, b, n, w, 0)


def ringing(x, a, k, w, phase, c):
    return a * np.exp(-k * x) * np.cos(w * x + phase) + c


def spot(xy, a, x0, y0, width, c):
    return a * np.exp(-0.5 * ((xy[0] - x0) ** 2 + (xy[1] - y0) ** 2) / width**2) + c


def trend(x, slope, level):
    return slope * x + level


def _curve(f, ranges, by_eye=(), x_of=lambda rng, n: np.linspace(0.1, 10, n)):
    """`ranges(n)` holds the true values. A guess is off by up to a third, or by `by_eye`."""

    def make(rng, n):
        x, truth = x_of(rng, n), rng.uniform(*np.transpose(ranges(n)))
        errors = np.abs(truth) / 3
        for j, error in dict(by_eye).items():
            errors[j] = error(truth)
        first = np.atleast_2d(x)[0]
        group = first > np.quantile(first, rng.uniform(0.5, 0.8))
        return Signal(f, x, truth, group, truth + errors * rng.uniform(-1, 1, len(truth)))

    return make


def _on_unix_time(rng, n):
    x, slope = 1.75e9 + np.arange(n), rng.uniform(30, 90) / n
    truth = np.array([slope, 5 - slope * x[0]])
    return Signal(trend, x, truth, x > x[0] + 0.7 * n, np.array([slope, 0]))


_TOP, _BASE = (60, 200), (3, 10)

#: Their errors are near enough to linear for intervals to cover.
CURVES = {
    "decay": _curve(decay, lambda n: [_TOP, (0.3, 1), _BASE]),
    "peak": _curve(peak, lambda n: [_TOP, (3, 7), (0.6, 1.2), _BASE], {1: lambda p: p[2]}),
    "dose": _curve(
        dose,
        lambda n: [_BASE, _TOP, (4, 6), (1, 2)],
        x_of=lambda rng, n: np.linspace(0, 10, 12)[np.arange(n) * 12 // n],
    ),
    "saturation": _curve(saturation, lambda n: [_TOP, (1, 3)]),
    "sine": _curve(
        sine, lambda n: [(20, 30), (0.2, 0.6), (0.5, 2.5), (35, 50)], {1: lambda p: 0.02}
    ),
}
#: These are hard to find.
HIDDEN = {
    "narrow line": _curve(
        peak, lambda n: [_TOP, (2, 8), (15 / n, 30 / n), _BASE], {1: lambda p: 4 * p[2]}
    ),
    "many cycles": _curve(
        sine, lambda n: [(20, 30), (n / 300, n / 30), (0.5, 2.5), (35, 50)], {1: lambda p: p[1] / 9}
    ),
    "step": _curve(step, lambda n: [(30, 60), (2, 8), _BASE], {1: lambda p: 1}),
    "two peaks": _curve(
        peaks,
        lambda n: [_TOP, (2, 4), (0.4, 0.8), (40, 90), (6, 8), (0.3, 0.5), _BASE],
        {1: lambda p: p[2], 4: lambda p: p[5]},
    ),
    "ringing": _curve(ringing, lambda n: [(50, 60), (0.1, 0.4), (2, 8), (0, 3), (65, 80)]),
    "spot": _curve(
        spot,
        lambda n: [_TOP, (2, 8), (2, 8), (9 / n**0.5, 12 / n**0.5), _BASE],
        {1: lambda p: p[3], 2: lambda p: p[3]},
        lambda rng, n: rng.uniform(0, 10, (2, n)),
    ),
    "unix time": _on_unix_time,
}


def _normal(scale_of):
    def make(rng, signal):
        scale = scale_of(rng, signal) * np.ones(len(signal.group))
        return signal.values + scale * rng.normal(size=len(scale)), scale

    return make


def _rounded(rng, signal):
    unit = signal.size * rng.uniform(0.8, 2)
    y, scale = NOISES["constant"](rng, signal)
    return unit * np.round(y / unit), np.hypot(scale, unit / 12**0.5)


def _correlated(rng, signal):
    n = len(signal.group)
    pole = rng.uniform(0.4, 0.6 if n < 200 else 0.9)
    noise = lfilter([(1 - pole**2) ** 0.5], [1, -pole], rng.normal(size=n + 100))[100:]
    return signal.values + signal.size * noise, np.full(n, signal.size)


def _student(rng, signal):
    n = len(signal.group)
    return signal.values + signal.size * rng.standard_t(3, n), np.full(n, signal.size * 3**0.5)


#: Each gives the clean response, and the deviation of its noise at each row.
NOISES = {
    "constant": _normal(lambda rng, signal: signal.size),
    "proportional": _normal(lambda rng, signal: rng.uniform(0.03, 0.12) * signal.values),
    "by group": _normal(lambda rng, s: s.size / 2 * np.where(s.group, rng.uniform(3, 10), 1)),
    "Poisson": lambda rng, signal: (1.0 * rng.poisson(signal.values), signal.values**0.5),
    "rounded": _rounded,
    "Student": _student,
    "correlated": _correlated,
}

#: Each gives what a hit would add to each row.
DIRT = {
    "spikes": lambda rng, y, s: s * rng.choice([-1, 1], len(y)) * rng.uniform(6, 30, len(y)),
    "one side": lambda rng, y, s: s.max() * rng.uniform(8, 30, len(y)),
    "scatter": lambda rng, y, s: np.maximum(20 * s, np.ptp(y)) * rng.uniform(-1, 1, len(y)),
    "codes": lambda rng, y, s: -9999 - y,
}
#: For tables. Each gives the errors of the first predictor, in units of its range.
BAD_PREDICTORS = {
    "far cluster": lambda rng, count: rng.normal(10, 0.1, count),
    "far scatter": lambda rng, count: rng.choice([-1, 1], count) * rng.uniform(4, 20, count),
}


def draw(rng, shape, rows, noise, dirt=None, share=0.1):
    signal = (TABLES | CURVES | HIDDEN)[shape](rng, rows)
    y, scale = NOISES[noise](rng, signal)
    is_dirt = rng.permutation(rows) < (share * rows if dirt else 0)
    x = signal.x
    if dirt in BAD_PREDICTORS:
        x = x.astype(float)
        x[is_dirt, 0] += np.ptp(x[:, 0]) * BAD_PREDICTORS[dirt](rng, is_dirt.sum())
    elif dirt:
        y = y + is_dirt * DIRT[dirt](rng, y, scale)
    return Problem(signal, x, y, is_dirt)
