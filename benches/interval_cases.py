"""Training sets with outliers, each with clean rows to test on."""

import numpy as np

NOISES = {
    "uniform": lambda rng, n: rng.uniform(-1, 1, n),
    "lognormal": lambda rng, n: 0.4 * rng.lognormal(0, 1, n),
    "student": lambda rng, n: 0.4 * rng.standard_t(3, n),
}
#: The 5% to 95% range of the clean cross-validated residuals of each measured set.
WIDTHS = {"mcycle": 83, "concrete": 15}


def half_width(x):
    return 0.1 * x**2 + 0.05


def wave(rng, x, noise="uniform"):
    errors = half_width(x) * NOISES[noise](rng, len(x))
    return 0.2 * np.sin(2 * np.pi * x) + 0.2 * x**2 + 0.3 + errors


def shifts(rng, rows, share, reach=(3, 10)):
    """How many band widths each row is moved up: none, but for `share` of them."""
    return (rng.permutation(rows) < round(share * rows)) * rng.uniform(*reach, rows)


def synthetic(rng, rows, share=0.0, *, reach=(3, 10), span=0.5, noise="uniform", features=1):
    """Only the first feature matters, and outliers lie within `span` of its middle."""
    X, new = rng.random((rows, features)), rng.random((4000, features))
    x = X[:, 0]
    moved = shifts(rng, rows, share, reach) * (abs(x - 0.5) <= span)
    return X, wave(rng, x, noise) + 2 * half_width(x) * moved, new, wave(rng, new[:, 0], noise)


def measured(rng, folder, name, share=0.0):
    table = np.loadtxt(folder / "regression" / f"{name}.csv", delimiter=",", skiprows=1)
    train, test = np.split(rng.permutation(table), [int(0.7 * len(table))])
    y = train[:, -1] + WIDTHS[name] * shifts(rng, len(train), share)
    return train[:, :-1], y, test[:, :-1], test[:, -1]


def evenly_spaced(rng, rows):
    """The paper's kind of data, with a tenth of the rows moved up or down, and which they are."""
    x = np.linspace(0, 1, rows)
    moved = shifts(rng, rows, 0.1) * rng.choice([-1, 1], rows)
    return x[:, None], wave(rng, x) + 2 * half_width(x) * moved, moved != 0
