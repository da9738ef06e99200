"""What a lab expects of fit_curve: names, bands, derived values, and x and y as they come."""

import datetime
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from problems import decay, dose, sine, step
from scipy.interpolate import interp1d
from scipy.optimize import curve_fit
from scipy.stats import t as student
from test_curve import TRUTH, X, Y

import steadfit as sf

pytestmark = pytest.mark.filterwarnings("error::steadfit.FitWarning")


def line(x, slope, level):
    return slope * x + level


def test_parameters_by_name():
    curve = sf.fit_curve(decay, X, Y, {"k": 1}, {"c": (0.5, 0.5), "a": (0, None)}, rng=0)
    assert curve.named_params == pytest.approx({"a": 3, "k": 0.8, "c": 0.5}, rel=0.03)
    assert curve.stderr[2] == 0
    assert_allclose(sf.fit_curve(decay, X, Y, curve.named_params, rng=0).params, TRUTH, rtol=0.03)
    for message, settings in {
        "a name in p0 must be one of 'a', 'k', 'c'": {"p0": {"rate": 1}},
        r"bounds\['k'\] must be a": {"bounds": {"k": 1}},
        "k = 9.0, outside": {"p0": {"k": 9}, "bounds": {"k": (0, 1)}},
        "one of the two": {"noise": "relative", "sigma": 1},
        "'auto', 'constant'": {"noise": "gaussian"},
    }.items():
        with pytest.raises(ValueError, match=message):
            sf.fit_curve(decay, X, Y, **settings)


def test_bounds_that_read_both_ways_are_refused_and_others_are_not():
    y = line(X, 4, 25) + Y - decay(X, *TRUTH)
    with pytest.raises(ValueError, match=r"\(8.0, 60.0\)\], or as .*\(2.0, 60.0\)\]"):
        sf.fit_curve(line, X, y, bounds=((0, 2), (8, 60)))
    for bounds, p0 in (
        ([(0, 8), (2, 60)], None),
        (((0, 9), (0, 60)), None),
        (((0, 8), (2, 60)), [4, 9]),
    ):
        assert_allclose(sf.fit_curve(line, X, y, p0, bounds, rng=0).params, [4, 25], rtol=0.01)


@pytest.mark.parametrize("bounds", [{"a": (0, 2.5)}, {"k": (0.9, 5)}])
def test_a_parameter_on_its_bound_warns_once_and_f_stays_within(bounds):
    ((name, (low, high)),) = bounds.items()

    def f(x, a, k, c):
        assert low <= {"a": a, "k": k}[name] <= high
        return decay(x, a, k, c)

    with pytest.warns(sf.FitWarning, match=f"{name} rests on its") as caught:
        curve = sf.fit_curve(f, X, Y, bounds=bounds, rng=0)
    assert len(caught) == 1 and caught[0].filename == __file__
    assert str(caught[0].message) in curve.summary()
    assert curve.derive(lambda *p: p["akc".index(name)]).stderr == pytest.approx(
        curve.stderr["akc".index(name)]
    )
    assert (curve.band(X).upper > curve.predict(X)).all()


@pytest.mark.parametrize("origin", [0, 1.75e9])
def test_the_bands_of_a_line_are_the_textbook_ones(origin):
    curve, at = sf.fit_curve(line, X + origin, Y, cost="squared", rng=0), np.array([-5, 4.0, 30])
    scale = np.sqrt(np.polyfit(X, Y, 1, full=True)[1][0] / 148)
    leverage = 1 / 150 + (at - X.mean()) ** 2 / (150 * X.var())
    for prediction in False, True:
        center, lower, upper = band = curve.band(at + origin, 0.9, prediction)
        assert isinstance(band, sf.Band)
        assert_allclose(center, np.polyval(np.polyfit(X, Y, 1), at), atol=1e-5)
        reach = student.ppf(0.95, 148) * scale * np.sqrt(leverage + prediction)
        assert_allclose([upper - center, center - lower], [reach, reach], rtol=1e-3)


@pytest.mark.parametrize("stated", [False, True])
def test_bands_and_derived_values_cover_under_relative_noise(stated):
    true, hits = decay(X, *TRUTH), []
    for seed in range(150):
        y, new = true * np.random.default_rng(seed).normal(1, 0.08, (2, len(X)))
        curve = sf.fit_curve(
            decay, X, y, TRUTH, rng=0, sigma=1 + 6 * np.exp(-0.8 * X) if stated else None
        )
        inner, outer = curve.band(X), curve.band(X, prediction=True)
        value, error = curve.derive(lambda k, a: a / k)
        inside = (outer.lower < new) & (new < outer.upper)
        holds = np.mean((inner.lower < true) & (true < inner.upper))
        hits.append([holds, inside[:20].mean(), inside[-50:].mean(), abs(value - 3.75) < 2 * error])
    assert_allclose(np.mean(hits, axis=0), 0.95, atol=0.04)


def test_a_derived_value_follows_the_covariance():
    curve = sf.fit_curve(decay, X, Y, rng=0)
    a, k, _ = curve.params
    gradient = np.array([1 / k, -a / k**2, 0])
    expected = a / k, np.sqrt(gradient @ curve.covariance @ gradient)
    assert curve.derive(lambda a, k, c: a / k) == pytest.approx(expected, rel=1e-5)
    assert_allclose(curve.derive(lambda *params: np.array(params)).stderr, curve.stderr)
    with pytest.raises(ValueError, match="'a', 'k', 'c'"):
        curve.derive(lambda rate: rate)
    with pytest.warns(sf.FitWarning, match="does not determine a, b"):
        curve = sf.fit_curve(lambda x, a, b, k, c: decay(x, a * b, k, c), X, Y, [1, 1, 1, 0], rng=0)
    assert curve.derive(lambda a: a).stderr == np.inf > curve.derive(lambda k: 1 / k).stderr


def impedance(hz, series, parallel, tau):
    return series + parallel / (1 + 2j * np.pi * hz * tau)


def test_complex_values():
    rng, hz, truth = np.random.default_rng(0), np.geomspace(0.1, 1e4, 80), [10, 200, 3e-3]
    z = impedance(hz, *truth) * (1 + rng.normal(0, 0.01, (80, 2)) @ [1, 1j])
    z[[5, 40, 60]] += [90, 70j, np.nan]
    curve = pickle.loads(pickle.dumps(sf.fit_curve(impedance, hz, z, rng=0)))
    assert (abs(curve.params - truth) < 3 * curve.stderr).all() and curve.noise.kind == "relative"
    assert np.flatnonzero(curve.outliers).tolist() == [5, 40]
    assert_allclose(curve.residuals, z - curve.predict(hz))
    _, lower, upper = curve.band(hz, prediction=True)
    assert np.mean((lower.imag < z.imag) & (z.imag < upper.imag)) > 0.85
    assert curve.plot().axes[0].get_xscale() == "log"
    laplace = sf.fit_curve(lambda s, r, p, tau: r + p / (1 + s * tau), 2j * np.pi * hz, z, rng=0)
    assert_allclose(laplace.params, curve.params, rtol=0.01)
    with pytest.raises(TypeError, match="complex"):
        sf.fit_curve(impedance, hz, z.real)


@pytest.mark.parametrize(
    ("x", "scale"),
    [
        (X + 0.01, "linear"),
        (np.geomspace(1e-3, 10, 150), "log"),
        (np.r_[0, np.geomspace(1e-3, 10, 149)], "symlog"),
    ],
)
def test_the_plot_has_bands_and_the_right_axis(x, scale):
    curve = sf.fit_curve(decay, x, decay(x, *TRUTH) + Y - decay(X, *TRUTH), TRUTH, rng=0)
    figure = curve.plot()
    figure.canvas.draw()
    assert figure.axes[0].get_xscale() == scale
    outer, inner = (each.get_paths()[0].vertices[:, 1].max() for each in figure.axes[0].collections)
    assert (outer, inner) == pytest.approx(
        [curve.band(x, 0.95, p).upper.max() for p in (True, False)]
    )


DAYS = pd.date_range("2025-03-01", periods=40)
DATES = {
    "numpy": DAYS.values,
    "zoned": DAYS.tz_localize("UTC"),
    "series": DAYS.to_series().reset_index(drop=True),
    "list": [datetime.date(2025, 3, 1) + datetime.timedelta(day) for day in range(40)],
    "durations": (DAYS - DAYS[0]).values,
}


@pytest.mark.parametrize("days", DATES.values(), ids=DATES)
def test_dates_reach_f_as_they_are(days):
    y = 7 * np.exp(0.05 * np.arange(40))
    y[9] = 0
    curve = sf.fit_curve(
        lambda d, a, k: a * np.exp(k * ((d - d[0]) / np.timedelta64(1, "D"))), days, y, rng=0
    )
    assert_allclose(curve.params, [7, 0.05])
    assert_allclose(curve.predict(days)[10:], y[10:])
    curve.plot().canvas.draw()


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_frames_integers_do_not_overflow_and_may_still_index(kind):
    rpm, cell = np.arange(500, 6000, 100, dtype=np.int32), np.arange(55, dtype=np.int8) % 2
    frame, y = kind({"rpm": rpm, "cell": cell}), 4e-9 * rpm.astype(float) ** 3
    cubic = sf.fit_curve(lambda x, a, b: float(a) * x["rpm"] ** 3 + float(b), frame, y + 10, rng=0)
    assert_allclose(cubic.params, [4e-9, 10])
    indexed = sf.fit_curve(
        lambda x, a, b: np.array([a, b])[x["cell"].to_numpy()], frame, 1.5 + cell, rng=0
    )
    assert_allclose(indexed.predict(frame), 1.5 + cell)


@pytest.mark.parametrize(
    "f", [lambda x, a, k: a * math.exp(-k * x), lambda x, a, k: a * x if x < k else a * k]
)
def test_a_function_of_one_number(f):
    y = [f(x, 2, 3) for x in X[:60]]
    curve = sf.fit_curve(f, X[:60], y, rng=0)
    assert_allclose(curve.params, [2, 3])
    assert_allclose(curve.predict(X[:60]), y, atol=1e-9)


def test_an_error_far_away_rules_a_point_out_and_one_beside_the_fit_warns():
    template = interp1d(np.linspace(-3, 13, 999), np.exp(-((np.linspace(-3, 13, 999) - 5) ** 2)))
    y = 3 * np.exp(-(((X - 5.8) / 1.2) ** 2)) + Y - decay(X, *TRUTH)
    curve = sf.fit_curve(lambda x, gain, shift: gain * template(x - shift), X, y, [3, 0.7], rng=0)
    assert curve.params[1] == pytest.approx(0.8, abs=0.05)

    def faulty(x, a, k, c):
        if k > 0.6:
            raise ValueError("too fast")
        return decay(x, a, k, c)

    with pytest.warns(sf.FitWarning, match="too fast"):
        sf.fit_curve(faulty, X, Y, [3, 0.5, 0], rng=0)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_a_polynomial_in_years_is_polyfits(degree):
    year = 2001.0 + np.arange(24)
    y = 300 + 150 * ((year - 2012) / 12) ** degree + np.random.default_rng(1).normal(0, 2, 24)
    curve = sf.fit_curve(
        lambda x, *p: np.polyval(p, x), year, y, np.ones(degree + 1), cost="squared", rng=0
    )
    expected, covariance = np.polyfit(year - 2012, y, degree, cov=True)
    assert_allclose(curve.predict(year), np.polyval(expected, year - 2012), atol=1e-3)
    assert curve.stderr[0] == pytest.approx(np.sqrt(covariance[0, 0]), rel=1e-3)


FREQUENCIES = {
    "hertz": (sine, lambda p: p[1]),
    "radians": (
        lambda x, a, w, p, c: sine(x, a, w / (2 * np.pi), p, c),
        lambda p: p[1] / (2 * np.pi),
    ),
    "period": (lambda x, a, t, p, c: sine(x, a, 1 / t, p, c), lambda p: 1 / p[1]),
}


@pytest.mark.parametrize("first", [0, 0.037])
@pytest.mark.parametrize(("f", "hertz"), FREQUENCIES.values(), ids=FREQUENCIES)
def test_never_an_alias(f, hertz, first):
    t = first + np.arange(60) / 2
    y = sine(t, 2, 0.31, 0.7, 0) + np.random.default_rng(0).normal(0, 0.1, 60)
    found = [abs(hertz(sf.fit_curve(f, t, y, rng=seed).params)) for seed in range(25)]
    assert_allclose(found, 0.31, atol=0.005)
    assert sf.fit_curve(sine, t, y, [2, 2.31, 0.7, 0], rng=0).params[1] == pytest.approx(
        2.31, abs=0.005
    )


def test_a_step_has_the_interval_of_its_gap():
    x = np.arange(100.0)
    y = step(x, 2, 62.3, 1) + np.random.default_rng(0).normal(0, 0.05, 100)
    for seed in range(10):
        curve = sf.fit_curve(step, x, y, rng=seed)
        assert_allclose(curve.conf_int()[1], [62, 63], atol=0.02)
        assert not curve.outliers.any()


def test_a_guess_is_never_worse_than_for_scipy():
    x = np.repeat(np.linspace(0, 10, 8), 3)
    for seed in range(100):
        rng = np.random.default_rng(seed)
        truth = rng.uniform([0, 50, 3, 0.8], [9, 99, 7, 2])
        y, p0 = dose(x, *truth) + rng.normal(0, 2, 24), truth * rng.uniform(0.7, 1.3, 4)
        ours, theirs = sf.fit_curve(dose, x, y, p0, rng=0), curve_fit(dose, x, y, p0)[0]
        assert np.sqrt(np.mean((ours.predict(x) - dose(x, *theirs)) ** 2)) < 2
        assert ours.outliers.sum() <= 2


def test_of_mirror_images_it_is_the_one_by_the_guess():
    t = np.linspace(0, 10, 500)
    y = sine(t, 2, 7.3, 1.2, 0) + np.random.default_rng(0).normal(0, 0.1, 500)
    for seed in range(10):
        curve = sf.fit_curve(sine, t, y, [1.5, 6.6 + seed / 8, 1, 0], rng=seed)
        assert_allclose(curve.params, [2, 7.3, 1.2, 0], atol=0.05)
