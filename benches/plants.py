"""The four measured plants: their records, their models and how they are scored."""

from dataclasses import dataclass

import numpy as np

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
