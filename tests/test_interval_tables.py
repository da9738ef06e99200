"""IntervalRegressor on tables as they come: atoms, groups, frames, weights and limits."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from test_interval_regressor import covered, winkler

import steadfit as sf

pytestmark = pytest.mark.filterwarnings("error::steadfit.FitWarning")


def band_of(X, y, level=0.9, seed=0, fit=None, **settings):
    return sf.IntervalRegressor(level, random_state=seed, **settings).fit(X, y, **fit or {})


def scored(draw, rows=1500, features=3, **settings):
    """A band, with its coverage and its Winkler score over that of the true quantiles."""
    rng = np.random.default_rng(7)
    X, new = rng.random((rows, features)), rng.random((3000, features))
    band, truth = band_of(X, draw(rng, X[:, 0]), **settings), draw(rng, new[:, 0])
    best = np.quantile([draw(rng, new[:, 0]) for _ in range(400)], [0.05, 0.95], axis=0).T
    bounds = band.predict_interval(new)
    return band, covered(truth, bounds), winkler(truth, bounds) / winkler(truth, best)


def sometimes(rng, chance, x):
    return rng.random(len(x)) < chance


CLEAN = {
    "claims": lambda rng, x: sometimes(rng, 0.1 + 0.3 * x, x) * rng.lognormal(x, 0.8),
    "far zeros": lambda rng, x: sometimes(rng, 0.65, x) * rng.normal(100 + 20 * x, 10),
    "a few zeros": lambda rng, x: sometimes(rng, 0.85, x) * rng.gamma(4, 1 + x),
    "floor and ceiling": lambda rng, x: np.clip(rng.normal(2 * x - 0.5, 0.3), 0, 1),
    "inner atom": lambda rng, x: np.where(sometimes(rng, 0.5, x), 5, rng.normal(5 + 2 * x)),
    "counts": lambda rng, x: rng.poisson(np.exp(3 * x - 1)),
    "wide counts": lambda rng, x: rng.negative_binomial(0.7, 1 / (1 + 8 * x)),
    "yes or no": lambda rng, x: 1.0 * sometimes(rng, x**2, x),
    "decades": lambda rng, x: np.exp(rng.normal(12 * x, 0.5)),
    "wide lognormal": lambda rng, x: np.exp(rng.normal(6 * x, 1.5)),
    "skew that flips": lambda rng, x: np.sign(x - 0.5) * rng.exponential(size=len(x)),
    "skew that fades": lambda rng, x: rng.gamma(0.5 + 20 * x**2) / np.sqrt(0.5 + 20 * x**2),
}


@pytest.mark.parametrize("name", CLEAN)
def test_clean_data_keeps_its_rows_and_gets_a_narrow_band(name):
    band, coverage, ratio = scored(CLEAN[name])
    assert coverage > 0.875
    # With two values, the best band jumps, and a smooth chance finds the jump only roughly.
    assert ratio < (1.2 if name == "yes or no" else 1.1)
    assert band.outliers_.mean() < 0.01


def test_each_side_of_a_changing_skew_is_covered():
    rng = np.random.default_rng(0)
    X = rng.random((9000, 1))
    y = CLEAN["skew that flips"](rng, X[:, 0])
    lower, upper = band_of(X[:3000], y[:3000]).predict_interval(X[3000:]).T
    for half in X[3000:, 0] < 0.45, X[3000:, 0] > 0.55:
        misses = [np.mean((y[3000:] < lower)[half]), np.mean((y[3000:] > upper)[half])]
        assert 0.07 < sum(misses) < 0.13 and max(misses) < 0.09


def test_claims_have_a_floor_and_nested_bands():
    rng = np.random.default_rng(0)
    X = rng.random((8000, 2))
    y = CLEAN["claims"](rng, X[:, 0])
    band = band_of(X[:3000], y[:3000])
    levels = [0.3, 0.5, 0.51, 0.8, 0.9, 0.95, 0.99]
    bands = np.array([band.predict_interval(X[3000:], level) for level in levels])
    assert bands.min() == 0 and (np.diff(bands[..., 1], axis=0) >= 0).all()
    for level, bounds in zip(levels[3:], bands[3:], strict=True):
        assert level - 0.01 < covered(y[3000:], bounds) < (1 + level) / 2
    assert "Many rows are exactly 0." in band.summary()


@pytest.mark.parametrize("code", [-9999, 0])
def test_a_code_for_lost_readings_is_dirt(code):
    rng = np.random.default_rng(0)
    X = rng.random((1000, 2))
    lost = rng.random(1000) < 0.12
    y = np.where(lost, code, 50 + 5 * X[:, 0] + rng.normal(size=1000))
    band = band_of(X, y)
    assert np.mean(band.outliers_ != lost) < 0.005
    assert np.diff(band.predict_interval(X)).mean() < 3.7


def readings(rng, units, each, *, jitter=0.05, drift=0.0, features=3):
    X = np.repeat(rng.uniform(0, 6, (units, features)), each, axis=0)
    errors = np.repeat(rng.normal(0, 0.2, units), each) + rng.normal(0, jitter, len(X))
    return X + rng.normal(0, drift, X.shape), np.sin(X[:, 0]) + errors


@pytest.mark.parametrize(
    ("each", "more", "named"),
    [
        (3, {"jitter": 0}, False),
        (5, {}, False),
        (5, {"features": 1}, False),
        (40, {}, False),
        (5, {"drift": 0.003}, False),
        (8, {"drift": 0.1}, True),
    ],
    ids=str,
)
def test_readings_of_one_unit_stay_together(each, more, named):
    shares = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        groups = [f"unit {row // each}" for row in range(100 * each)] if named else None
        band = band_of(*readings(rng, 100, each, **more), fit={"groups": groups})
        new, truth = readings(rng, 3000, 1, **more)
        shares.append(covered(truth, band.predict_interval(new)))
        assert band.outliers_.mean() < 0.05
    assert np.mean(shares) == pytest.approx(0.9, abs=0.035)


def test_the_cells_of_a_design_are_no_units():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 5, (4000, 3))
    y = rng.normal(size=(5, 5))[X[:, 0], X[:, 1]] + rng.normal(0, 0.2, 4000)
    bounds = band_of(X[:2000], y[:2000]).predict_interval(X[2000:])
    assert covered(y[2000:], bounds) > 0.88 and np.diff(bounds).mean() < 0.75


def two_modes(rng, x):
    return rng.normal(0, 0.3, len(x)) + 3 * sometimes(rng, 0.25, x)


def test_a_second_population_is_named_and_can_be_covered(tmp_path):
    with pytest.warns(sf.FitWarning, match="reject_outliers=False") as caught:
        band, coverage, _ = scored(two_modes)
    assert coverage < 0.8 and caught[0].filename == __file__
    band.save(tmp_path / "band.json")
    assert "second population" in sf.load(tmp_path / "band.json").summary()
    band, coverage, ratio = scored(two_modes, reject_outliers=False)
    assert coverage == pytest.approx(0.9, abs=0.025) and ratio < 1.12
    assert not band.outliers_.any() and not band.is_outlier([[0.5] * 3], [1e9])[0]


@pytest.mark.parametrize("seed", range(5))
def test_a_near_regime_in_part_of_the_range_is_covered(seed):
    def regimes(rng, x):
        return rng.normal(0, 0.3, len(x)) + 2 * sometimes(rng, 0.4 * (x > 0.4), x)

    _, coverage, ratio = scored(regimes, rows=600, features=1, seed=seed)
    assert coverage > 0.86 and ratio < 1.2


@pytest.mark.parametrize("size", [1, 3, 30])
@pytest.mark.parametrize("share", [0.04, 0.2])
def test_scattered_spikes_are_no_population_and_no_tail(size, share):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5))
    clean = X.sum(axis=1) + rng.normal(0, 0.05 * np.exp(0.4 * X[:, 0]))
    spikes = sometimes(rng, share, clean) * rng.normal(0, size, 2000)
    band = band_of(X, clean + spikes)
    assert band.outliers_[abs(spikes) > 1].mean() > 0.98
    assert np.diff(band.predict_interval(X)).mean() < 0.23


@pytest.mark.parametrize("seed", range(3))
def test_curtailment_at_set_points_is_left_out(seed):
    rng = np.random.default_rng(100 + seed)
    wind = 7 * rng.weibull(2, 12_000)
    free = np.clip((wind * rng.normal(1, 0.04, len(wind))) ** 3, 0, 1500)
    cap = np.where(sometimes(rng, 0.3, wind), rng.choice([300, 550, 900], len(wind)), np.inf)
    with pytest.warns(sf.FitWarning, match="second population"):
        band = band_of(wind[:, None], np.minimum(free, cap) + rng.normal(0, 5, len(wind)), 0.95)
    assert_allclose(band.predict_interval([[10]])[0], [783, 1254], rtol=0.1)
    assert band.is_outlier([[10], [10], [8.2]], [550, 1000, 550]).tolist() == [True, False, False]


@pytest.mark.filterwarnings("ignore::steadfit.FitWarning")
def test_a_real_turbines_stoppages_are_found_on_any_seed(data_dir):
    path = data_dir / "regression" / "wind_haute_borne.csv"
    wind, power = np.loadtxt(path, delimiter=",", skiprows=1).T
    for seed in range(4):
        outliers = band_of(wind[:, None], power, 0.95, seed).outliers_
        assert outliers[(wind > 6) & (power < 20)].mean() > 0.95 and outliers.mean() < 0.03


def shops(rng, rows, count=30):
    effects = np.random.default_rng(0).normal(size=count)
    shop, size, day = rng.integers(count, size=rows), rng.normal(size=rows), rng.random(rows)
    columns = {
        "shop": [f"№{each}" for each in shop],
        "size": np.where(rng.random(rows) < 0.1, np.nan, size),
        "when": np.datetime64("2020-01-01", "us") + (day * 1e13).astype("m8[us]"),
        "open": rng.random(rows) < 0.5,
        "id": [f"row {each}" for each in rng.integers(10**12, size=rows)],
    }
    return columns, effects[shop] + size + 2 * day + rng.normal(0, 0.2, rows)


def test_frames_of_every_kind_give_one_band(tmp_path):
    rng = np.random.default_rng(1)
    (columns, y), (new, truth) = shops(rng, 1500), shops(rng, 3000)
    band = band_of(pd.DataFrame(columns), y)
    bounds, missing = band.predict_interval(pd.DataFrame(new)), np.isnan(new["size"])
    assert covered(truth[~missing], bounds[~missing]) == pytest.approx(0.9, abs=0.03)
    assert covered(truth[missing], bounds[missing]) == pytest.approx(0.9, abs=0.06)
    assert np.diff(bounds[~missing]).mean() < 0.75
    typed = {"shop": "category", "size": "Float64", "id": "string", "open": "boolean"}
    for convert in (
        lambda table: pl.DataFrame(table, nan_to_null=True),
        lambda table: pl.DataFrame(table).cast({"shop": pl.Categorical}),
        lambda table: pd.DataFrame(table).astype(typed),
        lambda table: pd.DataFrame(table).assign(when=lambda f: f.when.dt.tz_localize("UTC")),
    ):
        assert_array_equal(band_of(convert(columns), y).predict_interval(convert(new)), bounds)
    band.save(tmp_path / "band.json")
    for copy in sf.load(tmp_path / "band.json"), pickle.loads(pickle.dumps(band)):
        assert_array_equal(copy.predict_interval(pl.DataFrame(new)), bounds)
        assert_array_equal(copy.is_outlier(pd.DataFrame(columns), y), band.outliers_)
        assert copy.summary() == band.summary()
    axes = band.plot(pd.DataFrame(columns), y, feature="shop")
    assert axes.get_xlabel() == "shop"


def test_a_level_or_a_gap_that_was_never_seen_gets_a_wider_band():
    rng = np.random.default_rng(0)
    effects = rng.normal(size=2060)

    def draw(shop):
        size = rng.normal(size=len(shop))
        frame = pd.DataFrame({"shop": shop.astype(str), "size": size})
        return frame, effects[shop] + size + rng.normal(0, 0.2, len(shop))

    band = band_of(*draw(rng.integers(60, size=2000)))
    strangers, their_y = draw(np.arange(60, 2060))
    known, y = draw(rng.integers(60, size=2000))
    for frame, truth in (strangers, their_y), (known.assign(size=np.nan), y):
        bounds = band.predict_interval(frame)
        assert covered(truth, bounds) == pytest.approx(0.9, abs=0.06)
        assert band.is_outlier(frame, truth).mean() < 0.03
        assert band.is_outlier(frame, truth + 30).all()
    assert band.is_extrapolated(strangers).all() and band.is_extrapolated(known).mean() < 0.01


def test_thousands_of_levels():
    rng = np.random.default_rng(0)
    shop = rng.integers(1000, size=16_000)
    frame = pd.DataFrame({"shop": pd.Categorical(shop)})
    y = rng.normal(size=1000)[shop] + rng.normal(0, 0.3, len(shop))
    bounds = band_of(frame[:12_000], y[:12_000]).predict_interval(frame[12_000:])
    assert covered(y[12_000:], bounds) > 0.88 and np.diff(bounds).mean() < 1.25


def test_trees_learn_what_a_network_cannot():
    rng = np.random.default_rng(0)
    X = rng.random((12_000, 12))
    y = np.sign(np.sin(9 * X[:, :6])).sum(axis=1) + rng.normal(0, 0.3, len(X))
    y[:1600] += rng.uniform(15, 40, 1600)
    band = band_of(X[:8000], y[:8000])
    assert winkler(y[8000:], band.predict_interval(X[8000:])) < 2.3
    assert np.mean(band.outliers_ != (np.arange(8000) < 1600)) < 0.02


@pytest.mark.parametrize("name", ["continuous", "counts", "claims"])
def test_a_weight_of_two_is_a_repeated_row(name):
    rng = np.random.default_rng(0)
    X, copies = rng.random((300, 2)), rng.integers(0, 4, 300)
    y = CLEAN.get(name, lambda rng, x: rng.normal(x))(rng, X[:, 0])
    order = rng.permutation(copies.sum())
    repeated = band_of(X.repeat(copies, axis=0)[order], y.repeat(copies)[order])
    weighted = band_of(X, y, fit={"sample_weight": copies})
    assert_array_equal(weighted.predict_interval(X), repeated.predict_interval(X))


def test_the_coverage_is_weighted():
    rng = np.random.default_rng(0)
    X, is_noisy = rng.random((4000, 1)), rng.random(4000) < 0.5
    y = rng.normal(0, np.where(is_noisy, 2, 1))
    for weights, deviation in (np.where(is_noisy, 1e-3, 0.7), 1), (np.where(is_noisy, 9e5, 1), 2):
        bounds = band_of(X, y, fit={"sample_weight": weights}).predict_interval(X)
        assert np.diff(bounds).mean() == pytest.approx(3.29 * deviation, rel=0.06)


def test_a_wide_sparse_matrix_is_its_dense_self():
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 400), density=0.02, rng=rng, format="coo")
    y = 3 * X.tocsr()[:, :40].sum(axis=1) + rng.normal(0, 0.1, 3000)
    band, dense = band_of(X, y), X.toarray()
    assert_array_equal(band.predict_interval(X), band_of(dense, y).predict_interval(dense))
    assert np.diff(band.predict_interval(X)).mean() < 0.5
    assert_array_equal(band.is_extrapolated(1.02 * X), band.is_extrapolated(1.02 * dense))


MEMORY = """
import resource, numpy as np, scipy.sparse as sparse, steadfit as sf
rng = np.random.default_rng(0)
sf.IntervalRegressor().fit(rng.random((50, 2)), rng.random(50))
{make}
y = X @ (np.arange(X.shape[1]) < 5) + rng.normal(size=X.shape[0])
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
before = peak()
sf.IntervalRegressor(random_state=0).fit(X, y).predict_interval(X)
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the unit of the peak is Linux's")
@pytest.mark.parametrize(
    ("make", "most"),
    [
        ("X = rng.lognormal(size=(60_000, 150))", 3 * 72e6),
        ("X = sparse.random_array((50_000, 20_000), density=5e-4, rng=rng).tocsr()", 150e6),
    ],
    ids=["dense", "sparse"],
)
def test_memory_stays_near_the_size_of_x(make, most):
    run = subprocess.run([sys.executable, "-c", MEMORY.format(make=make)], capture_output=True)
    assert int(run.stdout) < most


def test_y_range_holds_the_bounds_and_rules_out_rows(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((600, 1))
    y = rng.beta(1 + 8 * X[:, 0], 9 - 8 * X[:, 0])
    y[:5] = -0.001, 1.001, -9999, 2, 50
    band_of(X, y, 0.99, y_range=(0, 1)).save(tmp_path / "band.json")
    band = sf.load(tmp_path / "band.json")
    bounds = band.predict_interval(X)
    assert (bounds.min(), bounds.max(), band.y_range) == (0, 1, (0, 1))
    assert band.outliers_[:5].all() and covered(y[5:], bounds[5:]) > 0.975
    assert band_of(X, y, 0.99, y_range=[None, np.inf]).predict_interval(X).min() < 0


@pytest.mark.parametrize(
    ("draw", "sign"),
    [
        (lambda rng, x: np.minimum(10 * x, 5) + rng.normal(0, 0.8 - 0.7 * x), 1),
        (lambda rng, x: -3 * x + rng.normal(0, 0.1, len(x)), -1),
        (lambda rng, x: sometimes(rng, x, x) * rng.lognormal(x, 0.5), 1),
    ],
    ids=["plateau", "line", "zeros"],
)
def test_a_monotone_band_keeps_its_order_at_little_cost(draw, sign, tmp_path):
    band, coverage, ratio = scored(draw, monotonic_cst=[sign, 0, 0])
    assert coverage > 0.875 and ratio < 1.1
    band.save(tmp_path / "band.json")
    band, rng = sf.load(tmp_path / "band.json"), np.random.default_rng(0)
    for others in [*rng.random((5, 2)), [np.nan, 0.5]]:
        line = np.column_stack([np.linspace(-0.5, 1.5, 400), np.tile(others, (400, 1))])
        curves = [band.predict(line), *band.predict_interval(line).T]
        assert (sign * np.diff([*curves, *band.predict_interval(line, 0.99).T]) >= 0).all()


def test_an_order_that_the_data_breaks_still_covers():
    def falling(rng, x):
        return rng.normal(-x, 0.1)

    _, coverage, _ = scored(falling, monotonic_cst={"x0": 1})
    assert coverage == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    ("settings", "fit", "words"),
    [
        ({"y_range": (1, 0)}, {}, "y_range must rise"),
        ({"y_range": 3}, {}, "y_range must be a pair"),
        ({"y_range": (np.nan, 1)}, {}, "y_range must be a finite"),
        ({"y_range": (1e3, None)}, {}, "within y_range"),
        ({"reject_outliers": "no"}, {}, "reject_outliers"),
        ({"monotonic_cst": [1]}, {}, "each of 2 features"),
        ({"monotonic_cst": [2, 0]}, {}, "-1, 0, 1"),
        ({"monotonic_cst": {"width": 1}}, {}, "does not have"),
        ({"monotonic_cst": {"shop": 1}}, {}, "categories"),
        ({}, {"groups": [1, 2]}, "each of 40 rows"),
        ({}, {"groups": [7] * 40}, "only one unit"),
        ({}, {"sample_weight": [1, 2]}, "2 entries"),
    ],
    ids=str,
)
def test_a_bad_argument_is_named(settings, fit, words):
    frame = pd.DataFrame({"size": np.arange(40.0), "shop": list("ab") * 20})
    with pytest.raises(ValueError, match=words):
        band_of(frame, np.sin(frame["size"]), fit=fit, **settings)


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_awkward_columns_gives_a_band_that_saves(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows, width = int(rng.choice([1, 2, 7, 30, 200])), rng.integers(1, 5)
    odd = [0, 0, 1, 2, np.nan, 1e300, -1e300, 5e-324]
    X = np.where(rng.random((rows, width)) < rng.random(width), rng.choice(odd, (rows, width)), 0)
    X += rng.integers(2, size=width) * rng.normal(size=X.shape)
    y = np.where(
        rng.random(rows) < rng.random(), rng.choice(odd[:4], rows), rng.lognormal(0, 3, rows)
    )
    fit = {"sample_weight": 10.0 ** rng.integers(-9, 9, rows)} if seed % 3 == 0 else {}
    fit |= {"groups": np.arange(rows) % 2} if seed % 4 == 0 and rows > 1 else {}
    signs = rng.integers(-1, 2, width) if seed % 5 < 2 else None
    with warnings.catch_warnings(action="ignore", category=sf.FitWarning):
        band = band_of(X, y, 0.3, fit=fit, monotonic_cst=signs, reject_outliers=seed % 7 > 0)
    band.save(tmp_path / "band.json")
    new = np.vstack([X, -X, X * np.nan])
    centre, bounds = sf.load(tmp_path / "band.json").predict(new, return_interval=True)
    assert np.isfinite(bounds).all() and ((bounds[:, 0] <= centre) & (centre <= bounds[:, 1])).all()
    assert_array_equal(bounds, band.predict_interval(new))
