"""fit_curve against SciPy, NIST's certified values, and data with known outliers."""

import json
import math
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, curve_fit

import steadfit as sf

pytestmark = pytest.mark.filterwarnings("ignore::steadfit.FitWarning")


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def peak(x, a, center, width, c):
    return a * np.exp(-0.5 * ((x - center) / width) ** 2) + c


X = np.linspace(0, 10, 150)
TRUTH = [3, 0.8, 0.5]
Y = decay(X, *TRUTH) + 0.05 * np.random.default_rng(0).normal(size=len(X))
GRID = np.random.default_rng(0).uniform(1, 9, (2, 150))

#: The function, x, the true parameters, the noise, and loose bounds.
MODELS = {
    "units": (decay, X * 1e6, [3e-9, 8e-7, 5e-10], 5e-11, (0, 1)),
    "offset": (decay, X, [3, 0.8, 1e9], 0.05, [(0, 99), (0, 50), (0, np.inf)]),
    "epoch": (
        peak,
        X + 2e9,
        [5, 2e9 + 6, 0.5, 1],
        0.1,
        [(0, 50), (2e9, 2e9 + 10), (0.1, 9), (-9, 9)],
    ),
    "sine": (lambda x, a, w, phase: a * np.sin(w * x + phase), X, [2, 9, 1], 0.1, (0, 30)),
    "undefined": (lambda x, a, b: a * np.log(x - b), X + 5, [2, 4.2], 0.05, (-20, 20)),
    "hinge": (lambda x, a, t, c: c + a * np.maximum(x - t, 0), X, [3, 6.3, 1], 0.1, (-10, 10)),
    "powers": (lambda x, a, b, c: a * x[0] ** b * x[1] ** c, GRID, [2, 0.7, -0.4], 0.05, (-9, 9)),
    "magnitude": (lambda x, a, k: np.abs(a) * np.exp(-k * x) - 1, X, [3, 0.8], 0.05, (-9, 9)),
}


@pytest.mark.parametrize("given", ["bounds", "p0", "neither"])
@pytest.mark.parametrize("name", MODELS)
def test_finds_the_curve_under_outliers_on_one_side(name, given):
    f, x, truth, noise, bounds = MODELS[name]
    rng, clean = np.random.default_rng(1), f(x, *truth)
    bad = rng.random(len(clean)) < 0.25
    y = (
        clean
        + noise * rng.normal(size=len(bad))
        + bad * np.ptp(clean) * rng.uniform(0.5, 3, len(bad))
    )
    start = {"bounds": {"bounds": bounds}, "p0": {"p0": np.multiply(truth, 1.4)}, "neither": {}}
    curve = sf.fit_curve(f, x, y, rng=0, **start[given])
    assert np.sqrt(np.mean((curve.predict(x) - clean) ** 2)) < 0.5 * noise
    assert_array_equal(curve.outliers, bad)


@pytest.fixture(scope="module")
def nist(data_dir):
    problems = []
    for record in json.loads((data_dir / "nist_strd.json").read_text()):
        text = record["numpy_expr"].replace("x1", "x.T[0]").replace("x2", "x.T[1]")
        for j in range(9):
            text = text.replace(f"b{j + 1}", f"b[{j}]")
        low, high = np.sort([record["start1"], record["start2"], record["certified"]], 0)[[0, 2]]
        response = np.log if record["response"] == "log(y)" else np.array
        box = np.c_[1.5 * low - high / 2, 1.5 * high - low / 2]
        f = eval(f"lambda x, *b: {text}", vars(np).copy())
        problems.append((f, np.array(record["x"]), response(record["y"]), box, record))
    return problems


def test_reaches_every_certified_sum_of_squares_from_bounds(nist):
    for f, x, y, box, record in nist:
        curve = sf.fit_curve(f, x, y, bounds=box, cost="squared", rng=0)
        assert curve.cost == pytest.approx(record["rss"], rel=1e-8, abs=1e-25), record["name"]
        if not record["name"].startswith("Lanczos"):
            # Sorted, since a model's like terms may change places.
            assert_allclose(np.sort(curve.stderr), np.sort(record["certified_sd"]), rtol=1e-2)


def test_stays_on_the_certified_curves_under_outliers(nist):
    rng, close = np.random.default_rng(0), 0
    for f, x, y, box, record in nist:
        dirty, hit = y.copy(), rng.permutation(len(y))[: round(len(y) / 5)]
        dirty[hit] += y.std() * rng.uniform(-10, 10, len(hit))
        gap = sf.fit_curve(f, x, dirty, bounds=box, rng=0).predict(x) - f(x, *record["certified"])
        close += np.sqrt(np.mean(gap**2)) < 2 * record["residual_sd"]
    assert close >= 24


@pytest.mark.parametrize("sigma", [None, 1 + X])
def test_least_squares_agrees_with_scipy(sigma):
    params, covariance = curve_fit(decay, X, Y, TRUTH, sigma=sigma)
    curve = sf.fit_curve(decay, X, Y, cost="squared", sigma=sigma, rng=0)
    assert_allclose(curve.params, params, rtol=1e-5)
    assert_allclose(curve.covariance, covariance, rtol=1e-3)
    assert_allclose(curve.residuals, Y - curve.predict(X), atol=1e-12)


@pytest.mark.parametrize("cost", ["wilcoxon", "absolute"])
def test_intervals_cover(cost):
    covered = []
    for seed in range(200):
        y = decay(X, *TRUTH) + 0.05 * np.random.default_rng(seed).normal(size=len(X))
        y[seed % 10 :: 10] += 2
        low, high = sf.fit_curve(decay, X, y, TRUTH, cost=cost, rng=0).conf_int().T
        covered.append((low < TRUTH) & (high > TRUTH))
    assert 0.9 < np.mean(covered) < 0.98


def test_a_model_without_a_constant_does_not_drift():
    # On this stretch, a change of a and k together is nearly a shift.
    x = np.linspace(0, 0.1, 60)
    y = 3 * np.exp(-x) + 0.02 * np.random.default_rng(0).normal(size=60)
    curve = sf.fit_curve(lambda x, a, k: a * np.exp(-k * x), x, y, rng=0)
    assert abs(curve.residuals.mean()) < 0.003


@pytest.mark.parametrize("cost", ["wilcoxon", "absolute"])
def test_exact_data_with_gaps_and_codes(cost):
    y = peak(X, 200, 4, 0.3, 0)
    y[[3, 70]], y[[9, 58, 120]] = np.nan, [1e300, -9999, 1e-3]
    curve = sf.fit_curve(
        lambda x, a, m, s: peak(x, a, m, s, 0), X, y, [100, 4.2, 1], cost=cost, rng=0
    )
    assert_allclose(curve.params, [200, 4, 0.3], rtol=1e-9)
    assert np.flatnonzero(curve.outliers).tolist() == [9, 58, 120]
    assert_array_equal(np.isnan(curve.residuals), np.isnan(y))


def test_counts_that_are_mostly_zero_keep_their_peak():
    y = np.random.default_rng(0).poisson(peak(X, 200, 4, 0.4, 0))
    curve = sf.fit_curve(lambda x, a, m, s: peak(x, a, m, s, 0), X, y, bounds=(0, 999), rng=0)
    assert_allclose(curve.params, [200, 4, 0.4], rtol=0.06)


def test_calls_stay_few_and_within_the_bounds():
    bounds, calls = np.array([(0, 2.5), (0.7, np.inf), (0.5, 0.5)]), []
    curve = sf.fit_curve(lambda x, *p: calls.append(p) or decay(x, *p), X, Y, bounds=bounds, rng=0)
    assert (bounds[:, 0] <= calls).all() and (bounds[:, 1] >= calls).all()
    assert (curve.params[0], curve.stderr[2], curve.nfev) == (2.5, 0, len(calls))
    assert sf.fit_curve(decay, X, Y, [1, 1, 0], rng=0).nfev < 80


def test_a_redundant_parameter_has_an_infinite_error():
    curve = sf.fit_curve(lambda x, a, b, k, c: decay(x, a * b, k, c), X, Y, [1, 1, 1, 0], rng=0)
    assert np.isinf(curve.stderr).tolist() == [True, True, False, False]
    assert curve.params[0] * curve.params[1] == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("kind", ["pointwise", "with memory", "closed over x"])
def test_long_records(kind):
    x = np.linspace(0, 10, 9000)
    f = {
        "pointwise": decay,
        "with memory": lambda x, a, k, c: a * np.cumprod(np.full(len(x), 1 - k / 900)) + c,
        "closed over x": lambda _, a, k, c: decay(x, a, k, c),
    }[kind]
    y = f(x, *TRUTH) + 0.05 * np.random.default_rng(0).normal(size=len(x))
    y[::7] += 1
    assert_allclose(sf.fit_curve(f, x, y, bounds=(0, 9), rng=0).params, TRUTH, rtol=0.01)


def test_floating_point_trouble_in_f_only_rules_a_point_out():
    def f(x, a, k, c):
        return decay(x, math.sqrt(a), 1 / math.exp(k), c)

    with np.errstate(all="raise"):
        curve = sf.fit_curve(f, X, Y, bounds=(-999, 999), rng=0)
    assert_allclose(curve.params, [9, -math.log(0.8), 0.5], atol=0.2)


def test_data_as_users_hold_it():
    expected = sf.fit_curve(decay, X, Y, bounds=(0, 9), rng=0).params
    for x, y in (X.tolist(), list(Y)), (pd.Series(X), pd.Series(Y)), (X[:, None], Y[:, None]):
        assert_array_equal(sf.fit_curve(decay, x, y, bounds=Bounds(0, 9), rng=0).params, expected)
    frame = pd.DataFrame({"t": X})
    curve = sf.fit_curve(lambda d, a, k, c: decay(d["t"], a, k, c), frame, Y, rng=0)
    assert_allclose(curve.params, expected, rtol=1e-3)
    assert_allclose(curve.predict(frame), decay(X, *curve.params))
    assert sf.fit_curve(lambda x, c: c, X[:3], [1, 1, 1]).predict([5, 6]).tolist() == [1, 1]


def test_summary_plot_and_pickle():
    y = pd.Series(Y, name="$^$").copy()
    y[7], y[8] = 9, np.nan
    curve = pickle.loads(pickle.dumps(sf.fit_curve(decay, X, y, rng=0)))
    assert "149 samples, 1 outliers" in curve.summary() and curve.names == ("a", "k", "c")
    figure = curve.plot()
    figure.canvas.draw()
    _, outliers, line = figure.axes[0].lines
    assert outliers.get_ydata().tolist() == [9]
    assert_allclose(line.get_ydata(), curve.predict(line.get_xdata()))


@pytest.mark.parametrize(
    ("message", "change"),
    [
        ("only 2 values", {"x": X[:2], "y": Y[:2]}),
        ("same length", {"y": Y[1:]}),
        (r"x\[0\] is nan", {"x": np.where(X, X, np.nan)}),
        (r"y\[0\] is inf", {"y": np.where(X, Y, np.inf)}),
        ("too large", {"y": Y * 1e300}),
        ("k = 5.0, outside", {"p0": [1, 5, 1], "bounds": (0, 2)}),
        ("has 2 entries", {"p0": [1, 1]}),
        (r"zip\(lows, highs\)", {"bounds": ([0, 0, 0], [9, 9, 9])}),
        ("as in curve_fit", {"f": lambda x, a, b: a * x + b, "bounds": ([0, 0], [5, 9])}),
        ("low <= high", {"bounds": (1, 0)}),
        ("signature", {"f": lambda x, *p: x}),
        ("NaN or infinity", {"f": lambda x, a: a / x}),
        ("read-only", {"f": lambda x, a: x.__isub__(a)}),
        ("invalid literal", {"f": lambda x, a: int("mine")}),
        ("'wilcoxon', 'squared'", {"cost": "l2"}),
        ("positive", {"sigma": X}),
        ("1 to 200", {"f": lambda x, *p: x, "p0": np.ones(201)}),
    ],
)
def test_errors_name_their_cause(message, change):
    with pytest.raises(ValueError, match=message):
        sf.fit_curve(**{"f": decay, "x": X, "y": Y} | change)


def test_scikit_learn_is_not_imported():
    code = "import sys, steadfit; steadfit.fit_curve; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


FINITE = st.sampled_from([0, 1, 1e300, -1e300, 1e-300]) | st.floats(-9, 9, allow_subnormal=False)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    arrays(float, st.tuples(st.just(2), st.integers(1, 12)), elements=FINITE | st.just(np.nan)),
    st.none() | arrays(float, 3, elements=FINITE),
    st.none() | arrays(float, (3, 2), elements=FINITE | st.sampled_from([-np.inf, np.inf])),
    st.sampled_from(["wilcoxon", "squared", "absolute"]),
)
def test_any_input_gives_a_sound_fit_or_a_clear_error(data, p0, bounds, cost):
    bounds = None if bounds is None else np.sort(bounds)
    try:
        curve = sf.fit_curve(decay, np.nan_to_num(data[0]), data[1], p0, bounds, cost, rng=0)
    except ValueError as error:
        x, y = np.nan_to_num(data[0]), data[1][~np.isnan(data[1])]
        low, high = np.transpose([(-np.inf, np.inf)] * 3 if bounds is None else bounds)
        given = np.concatenate([x, low, high, [] if p0 is None else p0])
        reasons = {
            "values that are not NaN": len(y) < max((low < high).sum(), 1),
            "too large to square": (np.abs(y) >= 1e100).any(),
            "too small to square": ((y != 0) & (np.abs(y) <= 1e-80)).any(),
            "hold no finite number": (low == np.inf).any() or (high == -np.inf).any(),
            "outside its bounds": p0 is not None and ((p0 < low) | (p0 > high)).any(),
            "NaN or infinity": (np.abs(given[np.isfinite(given)]) > 1e100).any(),
        }
        assert any(holds and words in str(error) for words, holds in reasons.items()), error
        return
    assert np.isfinite(curve.params).all() and (curve.stderr >= 0).all() and curve.summary()
    assert bounds is None or (curve.params == curve.params.clip(*bounds.T)).all()


LEVELS = st.sampled_from([1.0, 1.0, 5e-324, 2.3e-308, 1e-160, 1e-99, 1e-20, 1e99, 1e160, 1.7e308])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(arrays(float, 6, elements=LEVELS), st.sampled_from(["wilcoxon", "squared", "absolute"]))
def test_any_sigma_gives_a_sound_fit_or_is_named(sigma, cost):
    x = np.arange(6.0)

    try:
        curve = sf.fit_curve(lambda x, a, b: a * x + b, x, 2 * x, cost=cost, sigma=sigma, rng=0)
    except ValueError as error:
        large, small = sigma.min() < 1e-100, (sigma > 1e100).sum() >= 3
        assert (large and "sigma too large" in str(error)) or (
            small and "sigma is too small" in str(error)
        )
    else:
        assert sigma.min() > 1e-100 and np.isfinite(curve.params).all()


@pytest.mark.parametrize("factor", [1e-90, 1e90])
def test_sigma_matters_only_up_to_a_factor_and_a_huge_y_is_only_an_outlier(factor):
    y = np.where(np.arange(len(Y)) == 9, 1e200, Y)
    plain, scaled = (sf.fit_curve(decay, X, y, sigma=s, rng=0) for s in (None, factor))
    assert_allclose(scaled.params, plain.params, rtol=1e-3)
    assert scaled.outliers[9]


#: Functions of `math`, each with a parameter inside its domain, and bounds that reach outside.
DOMAINS = {
    "log": (math.log, 2, (-9, 9)),
    "log1p": (math.log1p, 2, (-9, 9)),
    "sqrt": (math.sqrt, 2, (-9, 9)),
    "asin": (math.asin, 0.5, (-9, 9)),
    "acos": (math.acos, 0.5, (-9, 9)),
    "atanh": (math.atanh, 0.5, (-9, 9)),
    "acosh": (math.acosh, 2, (-9, 9)),
    "pow": (lambda a: math.pow(a, 0.3), 2, (-9, 9)),
    "gamma": (lambda a: math.gamma(a if a > 2 else -1.0), 3, (-9, 9)),
    "sin": (lambda a: math.sin(a if a > 0 else math.inf), 0.5, (-9, 1.5)),
    "vectorized": (np.vectorize(math.log), 2, (-9, 9)),
}


@pytest.mark.parametrize(("g", "truth", "bounds"), DOMAINS.values(), ids=DOMAINS)
def test_a_domain_error_only_rules_a_point_out(g, truth, bounds):
    curve = sf.fit_curve(lambda x, a: g(a) * x, X, g(truth) * X, bounds=bounds, rng=0)
    assert curve.params == pytest.approx([truth])


@pytest.mark.parametrize("words", ["expected a positive input, got -1.0", "math domain error"])
def test_a_users_own_error_is_raised_whatever_its_words(words):
    def f(x, a):
        raise ValueError(words)

    with pytest.raises(ValueError, match=words):
        sf.fit_curve(f, X, Y, rng=0)


@pytest.mark.parametrize("column", ["name", "columns", "dtype", "index"])
def test_a_column_may_be_named_like_an_attribute(column):
    frame = pd.DataFrame({column: "sample", "t": X})
    for x in frame, frame.to_records(index=False):
        curve = sf.fit_curve(lambda d, a, k, c: decay(d["t"], a, k, c), x, Y, rng=0)
        assert_allclose(curve.params, TRUTH, rtol=0.05)
    curve = sf.fit_curve(decay, pd.Series(X, [column, *range(149)]), pd.DataFrame({column: Y}))
    assert curve.plot().axes[0].get_ylabel() == column
