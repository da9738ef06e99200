"""EnvelopeRegressor on a test function whose envelope is known."""

import numpy as np
import pytest

import steadfit as sf


def contaminated(rows, seed):
    rng = np.random.default_rng(seed)
    x = np.linspace(0, 1, rows)
    half = 0.1 * x**2 + 0.05
    y = 0.2 * np.sin(2 * np.pi * x) + 0.2 * x**2 + 0.3 + half * rng.uniform(-1, 1, rows)
    bad = rng.permutation(rows) < rows // 10
    y += bad * rng.choice([-2, 2], rows) * half * rng.uniform(3, 10, rows)
    return x[:, None], y, bad, 2 * half.mean()


@pytest.mark.parametrize(("rows", "draws"), [(51, 8), (400, 3)])
def test_it_holds_the_regular_rows_and_no_others(rows, draws):
    results = []
    for seed in range(draws):
        X, y, bad, width = contaminated(rows, seed)
        band = sf.EnvelopeRegressor(random_state=seed).fit(X, y)
        lower, upper = band.predict_interval(X).T
        inside = (lower <= y) & (y <= upper)
        np.testing.assert_array_equal(band.outliers_, ~inside)
        np.testing.assert_allclose(band.predict(X), (lower + upper) / 2)
        results.append((inside[~bad].mean(), inside[bad].mean(), np.mean(upper - lower) / width))
    regular_inside, outliers_inside, relative_width = np.mean(results, axis=0)
    assert regular_inside >= 0.97
    assert outliers_inside <= 0.05
    assert relative_width <= 1.25


def test_the_weighting_of_ishibuchi_and_tanaka_reaches_for_outliers():
    X, y, _, width = contaminated(51, 0)
    band = sf.EnvelopeRegressor(epsilon=1, random_state=0).fit(X, y)
    assert np.diff(band.predict_interval(X)).mean() > 2 * width


def test_wild_values_do_not_blunt_the_band():
    X, y, bad, width = contaminated(51, 0)
    band = sf.EnvelopeRegressor(random_state=0).fit(X, np.where(bad, 1e200 * (y - 0.4), y))
    assert np.mean(band.outliers_ != bad) <= 0.03
    assert np.diff(band.predict_interval(X)).mean() < 1.25 * width


CHANGES = [{"hidden": 3}, {"omega": 0.1}, {"epsilon": 0.1}, {"cost_weight": 50}, {"restarts": 0}]
CHANGES += [{"reward_weight": 0.1}]
CHANGES += [
    {"search": sf.GA(**{"generations": 400, name: value})}
    for name, value in [("population", 21), ("generations", 50), ("crossover", 0.3), ("elites", 5)]
]


@pytest.mark.parametrize("change", CHANGES, ids=str)
def test_every_setting_takes_effect(change):
    X, y, *_ = contaminated(51, 0)
    band = sf.EnvelopeRegressor(search=sf.GA(generations=400), random_state=0)
    before = band.fit(X, y).predict_interval(X)
    assert not np.array_equal(band.set_params(**change).fit(X, y).predict_interval(X), before)


@pytest.mark.parametrize(
    "setting",
    [
        {"hidden": 0},
        {"hidden": 2.5},
        {"hidden": 1000},
        {"omega": -1},
        {"epsilon": 2},
        {"cost_weight": 0},
        {"reward_weight": float("nan")},
        {"restarts": -1},
        {"search": sf.DE()},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        sf.EnvelopeRegressor(**setting).fit(np.eye(30), np.arange(30))


@pytest.mark.parametrize("slope", [100, -1e6])
def test_outliers_about_a_steep_line_are_flagged(slope, tmp_path):
    rng = np.random.default_rng(0)
    X, bad = rng.random((500, 1)), np.arange(500) % 10 == 0
    y = slope * X[:, 0] + rng.normal(0, 0.1, 500) + 3 * bad
    sf.EnvelopeRegressor(random_state=0).fit(X, y).save(tmp_path / "band.json")
    band = sf.load(tmp_path / "band.json")
    assert band.is_outlier(X, y)[bad].all() and band.outliers_[~bad].mean() < 0.02
    assert np.diff(band.predict_interval(X)).mean() < 0.8
