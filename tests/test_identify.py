"""The default fit, on plants whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import least_squares
from scipy.signal import lfilter
from synthetic import PARAMS, B, F, linear, log, spoil

import steadfit as sf

OE = sf.OE(nb=2, nf=2, delay=1)


def narx(u):
    y = np.zeros(len(u))
    for k in range(2, len(u)):
        y[k] = 0.6 * y[k - 1] - 0.2 * y[k - 2] + 0.4 * u[k - 1] + 0.1 * y[k - 1] * u[k - 1]
    return y


PLANTS = {
    "linear": (linear, OE),
    "wiener": (lambda u: np.polyval([-0.002, 0.05, 1, 3], linear(u)), OE >> sf.Polynomial(3)),
    "rectified": (lambda u: np.abs(linear(u)), OE >> sf.PiecewiseLinear(3)),
    "tanh": (lambda u: np.tanh(0.2 * linear(u)) + 5, OE >> sf.Tanh()),
    "network": (lambda u: np.tanh(0.3 * linear(u)), OE >> sf.MLP(2)),
    "hammerstein": (lambda u: linear(u + 0.5 * u**2), sf.Polynomial(2) >> OE),
    "dead zone": (lambda u: linear(u - np.clip(u, -0.5, 0.5)), sf.PiecewiseLinear(4) >> OE),
    "sandwich": (
        lambda u: lfilter([1], [1, -0.6], linear(u) ** 2),
        OE >> sf.Polynomial(2) >> sf.OE(1, 1),
    ),
    "narx": (narx, sf.NARX(2, 1, 1, sf.Polynomial(2))),
    "narx network": (narx, sf.NARX(2, 1, 1, sf.MLP(4))),
}


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def error_on_fresh_input(fit, plant):
    u = 0.8 * np.random.default_rng(99).normal(size=500)
    return rms(fit.simulate(u) - plant(u)) / np.std(plant(u))


@pytest.mark.parametrize("one_sided", [False, True])
@pytest.mark.parametrize(("plant", "model"), PLANTS.values(), ids=PLANTS)
def test_each_structure_is_recovered_through_outliers(plant, model, one_sided):
    u, y, hit = log(plant=plant, one_sided=one_sided)
    fit = sf.identify(u, y, model, rng=0)
    assert error_on_fresh_input(fit, plant) < 0.03
    assert (fit.outliers != hit).sum() <= 4
    assert_allclose(fit.simulate(u), fit.offset + model.evaluate(fit.params, u - fit.input_offset))
    assert fit.cost == pytest.approx(sf.wilcoxon_norm(fit.residuals[~fit.outliers]))


@pytest.mark.parametrize("name", ["linear", "rectified", "hammerstein", "narx"])
def test_with_no_model_the_simplest_right_one_is_chosen(name):
    plant, model = PLANTS[name]
    fit = sf.identify(*log(plant=plant, length=400, share=0.2)[:2], rng=0)
    assert error_on_fresh_input(fit, plant) < 0.03
    assert len(fit.params) <= len(model.param_names()) + 1
    assert fit.ranking[0][0] == fit.model and "Ranking" in fit.summary()


SLOW_POLE = pytest.mark.xfail(reason="a slow pole's initial state takes up a wrong offset")


@pytest.mark.parametrize("seed", [0, 1, pytest.param(2, marks=SLOW_POLE)])
def test_one_step_response_is_enough_to_choose_a_model(seed):
    u = np.repeat([0.0, 1.0], [50, 150])
    clean = lfilter([0, 0, 0, 0.1], [1, -0.9], u)
    fit = sf.identify(u, spoil(clean, np.random.default_rng(seed))[0], rng=0)
    assert rms(fit.simulate(u) - clean) < 0.02


@pytest.mark.parametrize("fault", ["one side", "dropouts", "stuck at the start"])
def test_a_fit_does_not_settle_between_the_outliers_and_the_bulk(fault):
    u, y, _ = log(length=1000, share=0)
    rng = np.random.default_rng(1)
    hit = rng.permutation(1000) < 450
    spoilt = {
        "one side": y + hit * rng.uniform(0, 40, 1000),
        "dropouts": y * ~hit,
        "stuck at the start": np.where(np.arange(1000) < 200, 50, y),
    }
    fit = sf.identify(u, spoilt[fault], OE, rng=0)
    assert_allclose([*fit.params, fit.offset], [*PARAMS, 0], atol=0.03)


def test_a_long_delay_is_found():
    u, y, _ = log(plant=lambda u: lfilter([0] * 37 + [1], [1, -0.8], u))
    assert sf.identify(u, y, rng=0).model == sf.OE(1, 1, 37)


@pytest.mark.parametrize(("gain_u", "gain_y"), [(1e-9, 1e9), (1e7, 1e-12), (-3, 1e-100)])
def test_units_do_not_matter(gain_u, gain_y):
    plant, model = PLANTS["wiener"]
    u, y, _ = log(plant=plant)
    base, fit = sf.identify(u, y, model, rng=0), sf.identify(gain_u * u, gain_y * y, model, rng=0)
    assert_array_equal(fit.outliers, base.outliers)
    assert_allclose(fit.simulate(gain_u * u) / gain_y, base.simulate(u), atol=5e-3)
    assert_allclose(fit.stderr[2:4], base.stderr[2:4], rtol=0.05)


def test_a_record_at_an_operating_point_and_away_from_rest():
    rng = np.random.default_rng(0)
    u = rng.normal(size=900)
    clean = 98 + lfilter(B, F, u, zi=[40.0, -20.0])[0]
    fit = sf.identify(50 + u[:400], spoil(clean[:400], rng, share=0, noise=0.002)[0], OE, rng=0)
    assert_allclose(fit.params, PARAMS, atol=2e-3)
    assert fit.input_offset == pytest.approx(50, abs=0.2) and not fit.outliers.any()
    for given in (2, 3, 40):
        assert_allclose(fit.simulate(50 + u[600:], y0=clean[600:][:given]), clean[600:], atol=0.05)
    dirty = clean[600:640].copy()
    dirty[[0, 9, 20]] = 1e3, np.nan, -50
    assert_allclose(fit.simulate(50 + u[600:], y0=dirty), clean[600:], atol=0.1)


def test_rest_is_never_an_extrapolation():
    u = np.random.default_rng(0).uniform(0, 1, 2000)
    y = np.tanh(2 * (lfilter([0.05], [1, -0.95], u) - 0.5))
    fit = sf.identify(u[500:], y[500:], sf.OE(1, 1) >> sf.Polynomial(5), rng=0)
    assert np.abs(fit.simulate(u[500:]) - y[500:]).max() < 0.3


def test_a_level_is_modelled_as_an_integrator():
    rng = np.random.default_rng(1)
    u = np.repeat(rng.normal(size=150), 4)
    fit = sf.identify(u, spoil(np.cumsum(u), rng)[0], sf.OE(1, 1), rng=0)
    assert_allclose(fit.params, [1, -1], atol=5e-3)


def test_no_lag_crosses_a_join_between_recordings():
    rng = np.random.default_rng(0)
    inputs = [rng.normal(size=length) for length in (90, 40, 150, 1)]
    outputs = [lfilter(B, F, u, zi=rng.normal(size=2) * 9)[0] + 7 for u in inputs]
    outputs[2][50] += 30
    fit = sf.identify(inputs, outputs, OE, rng=0)
    assert_allclose([*fit.params, fit.offset], [*PARAMS, 7], atol=1e-8)
    assert [np.flatnonzero(flags).tolist() for flags in fit.outliers] == [[], [], [50], []]
    again = fit.simulate(inputs[:2], y0=[y[:9] for y in outputs[:2]])
    assert_allclose(np.concatenate(again), np.concatenate(outputs[:2]), atol=1e-6)


def test_several_inputs_are_matched_by_name():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"valve": rng.normal(size=500), "heat": 1e4 * rng.normal(size=500)})
    clean = linear(frame.valve) + lfilter([0, 0, 0, 1e-4], F, frame.heat)
    fit = sf.identify(frame, spoil(clean, rng)[0], sf.OE([2, 1], 2, [1, 3]), rng=0)
    assert_allclose(fit.params, [1, 0.5, 1e-4, -1.5, 0.7], rtol=0.02)
    assert_array_equal(fit.simulate(frame[["heat", "valve"]]), fit.simulate(frame))
    with pytest.raises(ValueError, match="must have the columns"):
        fit.simulate(frame.rename(columns={"heat": "cool"}))


def test_gaps_and_sentinels_leave_time_unshifted():
    u, y, _ = log(share=0, noise=0)
    y[100:180], y[::7] = np.nan, np.nan
    y[[300, 302, 304]] = np.inf, 1e300, -9999
    y[400:450] = 500
    before = u.copy(), y.copy()
    fit = sf.identify(u, y, OE, rng=0)
    assert_allclose(fit.params, PARAMS, atol=1e-8)
    assert_array_equal(np.isnan(fit.residuals), np.isnan(y))
    assert_array_equal(fit.outliers, np.abs(y) > 100)
    assert_array_equal((u, y), before)


def test_a_zero_mad_gives_one_outlier():
    x = np.arange(1.0, 17)
    fit = sf.identify(x, np.append(x[:-1], 1000), sf.FIR(1), rng=0)
    assert fit.params == pytest.approx([1]) and np.flatnonzero(fit.outliers).tolist() == [15]


def test_a_plant_that_mostly_rests_is_not_all_outliers():
    u = np.repeat([0.0, 1, 0, -1, 0], [900, 60, 60, 60, 220])
    fit = sf.identify(u, linear(u), sf.OE(1, 1, 1), rng=0)
    assert fit.outliers.mean() < 0.02 and fit.fit_percent > 60


def test_an_oversampled_plant():
    rng = np.random.default_rng(0)
    u, poles = np.repeat(rng.normal(size=40), 500), [0.999, 0.995, 0.99]
    clean = lfilter([0, 5e-8], np.poly(poles), u)
    fit = sf.identify(u, spoil(clean, rng)[0], sf.OE(1, 3, 1), rng=0)
    assert rms(fit.simulate(u) - clean) < 0.003 * clean.std()


def test_the_squared_cost_reaches_the_least_squares_optimum():
    u, y, _ = log(share=0, noise=0.3)
    fit = sf.identify(u, y, OE, cost="squared", rng=0)

    def residuals(p):
        return y - p[4] - lfilter([0, *p[:2]], [1, *p[2:4]], u, zi=p[5:])[0]

    reference = least_squares(residuals, [*PARAMS, 0, 0, 0], xtol=1e-14, ftol=1e-14)
    assert_allclose([*fit.params, fit.offset], reference.x[:5], atol=1e-5)
    covariance = np.linalg.inv(reference.jac.T @ reference.jac) * 2 * reference.cost / (600 - 7)
    assert_allclose(fit.stderr, np.sqrt(np.diag(covariance))[:4], rtol=1e-3)
    assert not fit.outliers.any()


@pytest.mark.parametrize("memory", [0.0, 0.8])
def test_standard_errors_match_the_scatter_of_repeated_fits(memory):
    model, fits = OE >> sf.Polynomial(2), []
    u = np.random.default_rng(0).normal(size=500)
    clean = np.polyval([0.05, 1, 0], linear(u))
    for seed in range(60):
        noise = lfilter([0.2], [1, -memory], np.random.default_rng(seed + 1).normal(size=500))
        fits.append(sf.identify(u, clean + noise, model, rng=seed))
    params, stderr = np.array([f.params for f in fits]), np.mean([f.stderr for f in fits], axis=0)
    assert_allclose(params[:, [0, 4]], np.tile([1, 0], (60, 1)), atol=1e-12)
    assert_allclose(stderr, params.std(axis=0), rtol=0.3, atol=1e-12)


def test_standard_errors_do_not_depend_on_the_operating_point():
    rng = np.random.default_rng(0)
    u = rng.uniform(0, 1, 600)
    y = lfilter([0.05], [1, -0.95], u) + lfilter([0.002], [1, -0.95], rng.normal(size=600))
    near, far = (sf.identify(u + shift, y, sf.OE(1, 1), rng=0) for shift in (0, 50))
    assert near.input_offset == 0 and far.input_offset > 50
    assert_allclose(near.stderr, far.stderr, rtol=0.01)


def test_bounds_hold_when_refining():
    u, y, _ = log()
    fit = sf.identify(u, y, OE, bounds=[(0, 0.9), (0.5, 0.5), (-2, 2), (-np.inf, np.inf)], rng=0)
    assert fit.params[:2].tolist() == [0.9, 0.5] and fit.stderr[1] == 0
    assert_allclose(fit.params[2:], F[1:], atol=0.03)
    assert_allclose(sf.identify(u, y, OE, bounds=(-2, 2), rng=0).params, PARAMS, atol=0.02)


def test_a_fit_of_an_unstable_plant_is_stable():
    u = np.random.default_rng(0).normal(size=200)
    for settings in ({}, {"refine": False}, {"refine": False, "bounds": (-2, 2)}):
        fit = sf.identify(u, lfilter([1], [1, -1.02], u), sf.OE(1, 2), rng=0, **settings)
        assert np.abs(np.roots([1, *fit.params[1:]])).max() < 1


@pytest.mark.parametrize(
    ("u", "model"),
    [
        (np.ones(200), sf.FIR(3)),
        (np.sin(np.arange(200.0)), sf.FIR(10)),
        (np.arange(200) % 7 % 2, sf.Polynomial(3) >> OE),
    ],
)
def test_an_input_that_cannot_identify_the_model(u, model):
    with pytest.warns(UserWarning, match="the input cannot identify"):
        assert np.isfinite(sf.identify(u, linear(u), model, rng=0).params).all()


def test_a_blow_up_names_the_sample():
    fit = sf.identify(*log(plant=narx)[:2], PLANTS["narx"][1], rng=0)
    with pytest.raises(ValueError, match=r"blows up at sample \d+"):
        fit.simulate(np.full(2000, 50.0))


def test_a_time_index_gives_the_sample_time_and_keeps_dropped_rows():
    frame = pd.DataFrame(
        np.transpose(log()[:2]), pd.date_range("2020", periods=600, freq="500ms"), ["u", "y"]
    )
    assert sf.identify(frame.u, frame.y, OE, rng=0).dt == 0.5
    holed = frame.drop(frame.index[100:110])
    assert_allclose(sf.identify(holed.u, holed.y, OE, rng=0).params, PARAMS, atol=0.03)


# The clocks in Berlin go forward within these hours.
HOURS = pd.date_range("2026-03-20", periods=600, freq="h", tz="Europe/Berlin")
UNSTAMPED = np.isin(np.arange(600), [0, 7, 8, 599])


def in_arrow(index, kind):
    pytest.importorskip("pyarrow")
    return index.astype(f"{kind}[pyarrow]")


TIME_INDEXES = {
    "zoned": lambda: HOURS,
    "in seconds": lambda: HOURS.tz_convert(None).as_unit("s"),
    "elapsed": lambda: HOURS - HOURS[0],
    "periods": lambda: pd.period_range("2026", periods=600, freq="h"),
    "with NaT": lambda: HOURS.where(~UNSTAMPED),
    "periods with NaT": lambda: pd.period_range("2026", periods=600, freq="h").where(~UNSTAMPED),
    "every other NaT": lambda: HOURS.where(np.arange(600) % 2 == 0),
    "arrow": lambda: in_arrow(HOURS.tz_convert(None), "timestamp[us]"),
    "arrow, zoned, with nulls": lambda: in_arrow(HOURS.where(~UNSTAMPED), "timestamp[s, tz=UTC]"),
    "arrow, elapsed": lambda: in_arrow(HOURS - HOURS[0], "duration[ms]"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", TIME_INDEXES.values(), ids=TIME_INDEXES)
def test_every_kind_of_time_index(make):
    u, y, _ = log()
    y = pd.Series(y, make())
    assert sf.identify(u, y, OE, rng=0).dt == 3600
    kept = np.r_[:100, 110:600]
    holed = sf.identify(u[kept], y.iloc[kept], OE, rng=0)
    assert holed.dt == 3600 and len(holed.residuals) == len(kept)
    assert_allclose(holed.params, PARAMS, atol=0.03)
    with pytest.raises(ValueError, match="does not increase"):
        sf.identify(u, y[::-1], OE, rng=0)


def test_an_index_with_no_stamps_gives_no_sample_time():
    u, y, _ = log()
    assert sf.identify(u, pd.Series(y, pd.DatetimeIndex([pd.NaT] * 600)), OE, rng=0).dt is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cost": "wilcox"}, "one of 'wilcoxon', 'squared', 'absolute'"),
        ({"reject_outliers": "yes"}, "one of 'auto', True, False"),
        ({"u": np.where(np.arange(600) == 41, np.inf, 1)}, r"u\[41\] is inf"),
        ({"y": np.ones((600, 2))}, "fit each output alone"),
        ({"u": [np.ones(600), np.ones(600)]}, "column_stack"),
        ({"y": np.full(600, np.nan)}, "0 measured samples"),
        ({"y": np.full(600, np.inf), "cost": "squared"}, "infinite"),
        ({"model": "FIR"}, "model must be a block"),
        ({"model": None, "refine": False}, "need a model"),
        ({"model": sf.FIR(2000)}, "limit for refinement"),
        ({"search": "DE"}, "search"),
        ({"bounds": (2, -2)}, r"bounds\[0\]"),
        ({"dt": 0}, "dt must be positive"),
        ({"threads": 0}, "threads must be from 1"),
    ],
)
def test_mistakes_are_named(change, message):
    u, y, _ = log()
    with pytest.raises((ValueError, TypeError), match=message):
        sf.identify(**{"u": u, "y": y, "model": OE, **change})


def test_the_history_is_the_cost_of_the_search_and_then_of_the_fit():
    u, y, _ = log(length=300, share=0)
    fit = sf.identify(u, y + np.random.default_rng(0).normal(size=300), OE, rng=0)
    assert fit.history[-1] == fit.cost and len(set(fit.history)) > 1
    # The search leaves suspects out, so its cost can be below that of the fit to all.
    spiky = y + np.random.default_rng(0).standard_t(2, size=300)
    fit = sf.identify(u, spiky, OE, reject_outliers=False, rng=0)
    assert fit.history[-2] < fit.history[-1] == fit.cost


def test_a_simulation_never_echoes_its_measured_start():
    u, y, _ = log(length=400, share=0)
    fit = sf.identify(u, lfilter([0] * 9 + [1], [1], y), sf.OE(2, 2, 10), rng=0)
    start = fit.simulate(u)[200:230] + np.random.default_rng(0).normal(0, 0.01, 30)
    simulated = fit.simulate(u[200:], y0=start)
    assert not np.isclose(simulated[:30], start, rtol=0, atol=1e-9).any()
    assert_allclose(simulated[12:], fit.simulate(u)[212:], atol=0.03)


def test_a_first_sample_that_the_unknown_past_explains_has_no_residual():
    u = np.random.default_rng(0).normal(size=700)
    y = lfilter([0] * 20 + [1], [1], u) + np.random.default_rng(1).normal(0, 0.01, 700)
    fit = sf.identify(u[100:], y[100:], sf.FIR(1, delay=20), rng=0)
    assert np.isnan(fit.residuals[:20]).sum() >= 18 and np.isfinite(fit.residuals[20:]).all()
    assert not (fit.residuals == 0).any() and not fit.outliers[:20].any()
