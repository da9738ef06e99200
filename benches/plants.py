"""The four measured plants: their records, their models and how they are scored."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyadd
from scipy.signal import lfilter

import steadfit as sf

MODELS = {
    "silverbox": sf.NARX(na=2, nb=3, f=sf.Polynomial(3)),
    "tanks": sf.OE(nb=2, nf=2, delay=1) >> sf.Polynomial(3),
    "drives": sf.OE(nb=3, nf=3, delay=1) >> sf.PiecewiseLinear(knots=5),
    "dryer": sf.OE(nb=3, nf=2, delay=2),
}
#: The outputs that may set the state, where the test is an experiment of its own.
GIVEN = 50


@dataclass
class Record:
    name: str
    u: np.ndarray
    y: np.ndarray
    test_u: np.ndarray
    test_y: np.ndarray

    @classmethod
    def read(cls, folder, name):
        train, test = (
            np.loadtxt(folder / "plants" / f"{name}_{part}.csv", delimiter=",", skiprows=1)
            for part in ("train", "test")
        )
        return cls(name, *train[:8192].T.copy(), *test.T.copy())

    def spoilt(self, seed, one_sided=False):
        """The training output with 30% of it hit by outliers within ten deviations."""
        rng, y = np.random.default_rng(seed), self.y.copy()
        hit = rng.choice(len(y), int(0.3 * len(y)), replace=False)
        y[hit] += rng.uniform(0 if one_sided else -10, 10, len(hit)) * y.std()
        return y

    def error(self, simulate):
        """The free-run test RMSE of `simulate(u, y0)`: in mV for Silverbox."""
        if self.name in ("silverbox", "tanks"):
            errors = (simulate(self.test_u, self.test_y[:GIVEN]) - self.test_y)[GIVEN:]
        else:
            errors = simulate(np.append(self.u, self.test_u), None)[len(self.u) :] - self.test_y
        return np.sqrt(np.mean(errors**2)) * (1e3 if self.name == "silverbox" else 1)


def lags(gain, slow, fast, delay):
    """Two lags behind a delay, as the numerator and denominator of `OE(1, 2, delay)`."""
    denominator = np.poly(np.exp([-1 / slow, -1 / fast]))
    return np.append(np.zeros(delay), gain * denominator.sum()), denominator


def disturbed(rng, family, samples=2000):
    """A log of a random plant under white noise, under a random walk, or in a loop.

    A tenth of its outputs are spikes. Returns it, with the plant's delay and its step response.
    """
    gain, slow, fast = rng.uniform([0.5, 8, 0.5], [3, 30, 4])
    delay, white = int(rng.integers(1, 9)), rng.normal(size=(2, samples))
    b, a = lags(gain, slow, fast, delay)
    u = np.repeat(rng.uniform(-1, 1, samples // 50), 50)
    noise = gain * (
        0.1 * white[0] if family == "white" else 0.03 * white[0].cumsum() + 0.02 * white[1]
    )
    if family == "loop":
        noise = gain * (lfilter([0.04], [1, -0.99], white[0]) + 0.01 * white[1])
        controller = np.array([1 + 1 / slow, -1]) * slow / (gain * (slow + delay + fast)) / 2
        loop = polyadd(np.convolve(a, [1, -1]), np.convolve(b, controller))
        targets = gain * np.repeat(rng.uniform(-0.5, 0.5, samples // 250), 250)
        u = lfilter(np.convolve(controller, a), loop, targets - noise)
    spikes = (rng.random(samples) < 0.1) * gain * rng.uniform(-5, 5, samples)
    return u, lfilter(b, a, u) + noise + spikes, delay, lfilter(b, a, np.ones(150))
