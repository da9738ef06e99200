"""IntervalRegressor against bands that are known exactly."""

import numpy as np
import pytest

import steadfit as sf

NOISES = {
    "uniform": lambda rng, n: rng.uniform(-1, 1, n),
    "normal": lambda rng, n: rng.normal(0, 0.55, n),
    "exponential": lambda rng, n: rng.exponential(0.6, n),
    "lognormal": lambda rng, n: 0.4 * rng.lognormal(0, 1, n),
    "student": lambda rng, n: 0.4 * rng.standard_t(2.5, n),
}
#: Each gives the shifts of the rows, in band widths, from their first feature.
OUTLIERS = {
    "none": lambda rng, x: 0 * x,
    "20%": lambda rng, x: (rng.random(len(x)) < 0.2) * rng.uniform(3, 10, len(x)),
    "40%": lambda rng, x: (rng.random(len(x)) < 0.4) * rng.uniform(3, 10, len(x)),
    "near": lambda rng, x: (rng.random(len(x)) < 0.2) * rng.uniform(1, 2, len(x)),
    "both sides": lambda rng, x: (
        rng.choice([-1, 0, 0, 0, 0, 1], len(x)) * rng.uniform(3, 9, len(x))
    ),
    "wild": lambda rng, x: (rng.random(len(x)) < 0.1) * 10 ** rng.uniform(1, 30, len(x)),
    "cluster": lambda rng, x: (
        (abs(x - 0.5) < 0.1) * (rng.random(len(x)) < 0.6) * rng.uniform(3, 10, len(x))
    ),
}


def wave(X):
    return 0.2 * np.sin(2 * np.pi * X[:, 0]) + 0.2 * X[:, 0] ** 2 + 0.3


def widening(X):
    return 0.1 * X[:, 0] ** 2 + 0.05


def winkler(y, bounds, coverage=0.9):
    lower, upper = bounds.T
    misses = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return np.mean(upper - lower + 2 / (1 - coverage) * misses)


def covered(y, bounds):
    return np.mean((bounds[:, 0] <= y) & (y <= bounds[:, 1]))


def trial(rows, noise="uniform", outliers="none", *, features=1, draws=6, level=0.9, **shape):
    """The mean coverage, Winkler score over that of the true band, and share misflagged."""
    centre, spread = shape.get("centre", wave), shape.get("spread", widening)
    results = []
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        X, new = rng.random((rows, features)), rng.random((4000, features))
        shifts = OUTLIERS[outliers](rng, X[:, 0])
        y = centre(X) + spread(X) * (NOISES[noise](rng, rows) + 2 * shifts)
        errors = NOISES[noise](rng, len(new))
        truth = centre(new) + spread(new) * errors
        limits = np.quantile(errors, [(1 - level) / 2, (1 + level) / 2])
        best = centre(new)[:, None] + np.outer(spread(new), limits)
        band = sf.IntervalRegressor(level, random_state=seed).fit(X, y)
        bounds = band.predict_interval(new)
        ratio = winkler(truth, bounds, level) / winkler(truth, best, level)
        results.append((covered(truth, bounds), ratio, np.mean(band.outliers_ != (shifts != 0))))
    return np.mean(results, axis=0)


@pytest.mark.parametrize("outliers", OUTLIERS)
def test_outliers_leave_the_band_near_the_true_one(outliers):
    coverage, ratio, misflagged = trial(500, outliers=outliers)
    assert coverage == pytest.approx(0.9, abs=0.025)
    assert ratio < 1.08
    assert misflagged < 0.015


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("rows", "level"), [(500, 0.9), (3000, 0.99), (500, 0.5)])
def test_a_tail_is_not_a_set_of_outliers(noise, rows, level):
    coverage, ratio, misflagged = trial(rows, noise, level=level)
    assert coverage == pytest.approx(level, abs=0.006 if level > 0.95 else 0.03)
    assert ratio < 1.1
    assert misflagged < 0.01


@pytest.mark.parametrize(("outliers", "most"), [("none", 1.42), ("20%", 1.55)])
def test_few_rows(outliers, most):
    coverage, ratio, _ = trial(51, outliers=outliers, draws=40)
    assert coverage == pytest.approx(0.9, abs=0.03)
    assert ratio < most


SHAPES = {
    "step": ({"centre": lambda X: 1.0 * (X[:, 0] > 0.7)}, 1.3),
    "peak": ({"centre": lambda X: 2 * np.exp(-(((X[:, 0] - 0.3) / 0.03) ** 2))}, 1.15),
    "ripples": ({"centre": lambda X: np.sin(30 * X[:, 0])}, 1.15),
    "faint noise": ({"spread": lambda X: 1e-3 * widening(X)}, 1.3),
    "noisy corner": ({"spread": lambda X: 0.02 + 0.4 * (X[:, 0] > 0.85)}, 1.15),
    "irrelevant features": ({"features": 10}, 1.15),
    "interactions": (
        {"features": 6, "centre": lambda X: np.sin(3 * X[:, 0] * X[:, 1]) + (X[:, 2] - 0.5) ** 2},
        1.2,
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_it_sizes_its_networks_to_the_shape(name):
    shape, most = SHAPES[name]
    coverage, ratio, _ = trial(600, "normal", "20%", draws=3, **shape)
    assert coverage == pytest.approx(0.9, abs=0.035)
    assert ratio < most


def test_a_million_rows():
    coverage, ratio, misflagged = trial(1_000_000, "normal", "20%", draws=1)
    assert coverage == pytest.approx(0.9, abs=0.015)
    assert ratio < 1.01
    assert misflagged < 1e-4


TIED = {
    "counts": lambda rng, x: rng.poisson(0.3 + 5 * x**2),
    "rare counts": lambda rng, x: rng.poisson(0.2, len(x)),
    "rounded": lambda rng, x: np.round(3 * x + rng.normal(0, 0.5, len(x))),
    "clipped": lambda rng, x: np.maximum(np.sin(6 * x) + rng.normal(0, 0.4, len(x)), 0),
    "at rest": lambda rng, x: np.maximum(x - 0.6, 0) * rng.normal(1, 0.05, len(x)),
}


@pytest.mark.parametrize("name", TIED)
def test_tied_responses_keep_their_coverage(name):
    rng = np.random.default_rng(0)
    x = rng.random(6000)
    X, y = np.column_stack([x, np.ones_like(x)]), TIED[name](rng, x)
    band = sf.IntervalRegressor(0.9, random_state=0).fit(X[:1000], y[:1000])
    bounds = band.predict_interval(X[1000:])
    assert covered(y[1000:], bounds) > 0.87
    assert np.diff(bounds).mean() < np.ptp(np.quantile(y, [0.01, 0.99]))
    assert band.outliers_.mean() < 0.02


def test_an_exact_line_with_one_wild_row():
    x = np.arange(1.0, 17.0)
    y = np.append(x[:-1], 1000)
    band = sf.IntervalRegressor(0.8, random_state=0).fit(x[:, None], y)
    assert np.flatnonzero(band.outliers_).tolist() == [15]
    np.testing.assert_allclose(band.predict_interval([[7.5]]), [[7.5, 7.5]], atol=1e-2)


def test_a_constant_response_with_spikes():
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 2)), np.full(200, 98.6)
    y[:30] += rng.uniform(1, 9, 30)
    band = sf.IntervalRegressor(random_state=0).fit(X, y)
    np.testing.assert_array_equal(band.outliers_, y != 98.6)
    np.testing.assert_allclose(band.predict_interval(X), 98.6, atol=1e-3)


def test_too_few_rows_fit_but_give_no_interval():
    X = np.arange(10.0)[:, None]
    band = sf.IntervalRegressor(0.95, random_state=0).fit(X, X[:, 0] + np.sin(5 * X[:, 0]))
    assert np.isfinite(band.predict(X)).all()
    with pytest.raises(ValueError, match="at least 19 regular training rows"):
        band.predict_interval(X)
    with pytest.raises(ValueError, match=r"coverage of 0\.95 needs"):
        band.set_params(coverage=0.5).predict_interval(X)


@pytest.mark.parametrize("coverage", [0, 1, 95, -0.5, float("nan"), "0.9", None, True])
def test_a_coverage_out_of_range_is_refused(coverage):
    with pytest.raises((ValueError, TypeError), match="above 0 and below 1"):
        sf.IntervalRegressor(coverage).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("name", "width", "draws", "most"), [("mcycle", 83, 20, 110), ("concrete", 15, 3, 24.7)]
)
def test_measured_data_with_added_outliers(data_dir, name, width, draws, most):
    table = np.loadtxt(data_dir / "regression" / f"{name}.csv", delimiter=",", skiprows=1)
    results = []
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        train, test = np.split(rng.permutation(table), [int(0.7 * len(table))])
        y = train[:, -1] + width * OUTLIERS["20%"](rng, train[:, 0])
        band = sf.IntervalRegressor(0.9, random_state=seed).fit(train[:, :-1], y)
        bounds = band.predict_interval(test[:, :-1])
        results.append((covered(test[:, -1], bounds), winkler(test[:, -1], bounds)))
    coverage, score = np.mean(results, axis=0)
    assert coverage == pytest.approx(0.9, abs=0.04)
    assert score < most
