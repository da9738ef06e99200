"""Plants as they run: bump tests, drift, loops, process models, and fits at work."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plants import disturbed
from scipy import optimize, signal, stats
from scipy.signal import lfilter

import steadfit as sf

pytestmark = pytest.mark.filterwarnings("error::steadfit.FitWarning")

POLE = np.exp(-1 / 20)
B, A, LAG = [0] * 5 + [2 * (1 - POLE)], [1, -POLE], sf.OE(1, 1, 5)


def spiked(rng, y, share=0.1, size=20):
    return y + (rng.random(len(y)) < share) * rng.uniform(-size, size, len(y))


def wandering(seed, samples=2000):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-3, 3, samples // 25), 25)
    y = lfilter(B, A, u) + rng.normal(0, 0.1, samples).cumsum() + rng.normal(0, 0.1, samples)
    return 50 + u, 120 + y, spiked(rng, 120 + y)


def looped(seed):
    rng, controller = np.random.default_rng(seed), [1.05, -1]
    loop = np.polynomial.polynomial.polyadd(np.convolve(A, [1, -1]), np.convolve(B, controller))
    noise = lfilter([1], [1, -0.98], rng.normal(0, 0.1, 3000)) + rng.normal(0, 0.02, 3000)
    u = lfilter(np.convolve(controller, A), loop, np.repeat([0, 3, 0, -3] * 6, 125) - noise)
    return 50 + u, spiked(rng, 120 + lfilter(B, A, u) + noise)


def bump(seed, baseline, dead_time=17.4, drift=0.0):
    t, rng = np.arange(600), np.random.default_rng(seed)
    rise = 10 * (1 - np.exp(-np.maximum(t - baseline - dead_time, 0) / 60))
    return 40 + 5.0 * (t >= baseline), spiked(rng, 70 + rise + drift * t + rng.normal(0, 0.15, 600))


def test_a_wandering_disturbance_gives_the_likeliest_plant():
    u, y, _ = wandering(0)
    fit = sf.identify(u, y, LAG, noise=sf.ARMA(0, 1, True), cost="squared", rng=0)

    def innovations(p):
        errors = np.diff(y - lfilter([0] * 5 + [p[0]], [1, p[1]], u - u[0]))
        return lfilter([1], [1, p[2]], errors)[200:]

    likeliest = optimize.least_squares(innovations, [B[-1], A[1], -0.4]).x
    assert (abs(fit.params - likeliest[:2]) < fit.stderr).all()
    assert fit.noise.ma[0] == pytest.approx(likeliest[2], abs=0.03)


def test_intervals_of_the_gain_cover_under_drift_and_spikes():
    fits = [sf.identify(u, y, LAG, rng=0) for u, _, y in map(wandering, range(30))]
    gains, lower, upper = np.transpose([fit.gain_interval() for fit in fits])
    assert np.mean((lower < 2) & (upper > 2)) >= 0.85 and np.median(abs(gains - 2)) < 0.08
    assert all(fit.noise.is_used and not fit.noise.feedback for fit in fits)
    assert "wanders" in fits[0].summary() or "memory" in fits[0].summary()


@pytest.mark.parametrize("model", [LAG, None, sf.Process()], ids=repr)
def test_a_closed_loop_gives_the_plant(model):
    fit = sf.identify(*looped(0), model, rng=0)
    true = lfilter(B, A, np.ones(100))
    assert np.sqrt(np.mean((fit.step_response(100).center - true) ** 2)) < 0.2
    assert fit.noise.feedback and "closed loop" in fit.summary()


def test_a_noisy_loop_is_not_fitted_by_the_inverse_of_its_controller():
    for seed in 1, 3:
        u, y, _, _ = disturbed(np.random.default_rng(seed), "loop")
        with warnings.catch_warnings(action="ignore", category=sf.FitWarning):
            fit = sf.identify(u, y, linear=True, rng=0)
        assert fit.step_response(1).center[0] == 0


def test_a_step_of_the_disturbance_is_one_event():
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-3, 3, 60), 25)
    y = lfilter(B, A, u) + rng.normal(0, 0.03, 1500).cumsum() + 9 * (np.arange(1500) >= 700)
    fit = sf.identify(u, y, LAG, rng=0)
    assert fit.noise.steps == (700,) and fit.outliers.sum() < 10
    assert fit.gain == pytest.approx(2, rel=0.04)


def test_white_noise_needs_no_model_and_a_given_one_is_kept():
    rng = np.random.default_rng(0)
    u = rng.normal(size=1000)
    y = lfilter(B, A, u) + rng.normal(0, 0.1, 1000)
    fit = sf.identify(u, y, LAG, rng=0)
    assert fit.noise.model == sf.ARMA(0, 0) and fit.noise.scale == pytest.approx(0.1, rel=0.1)
    assert sf.identify(u, y, LAG, noise=sf.ARMA(2, 1), rng=0).noise.model == sf.ARMA(2, 1)
    assert not sf.identify(*wandering(0)[:2], LAG, noise="white", rng=0).noise.is_used


@pytest.mark.parametrize("baseline", [3, 10, 100])
def test_a_bump_test_gives_a_process(baseline):
    u, y = bump(baseline, baseline)
    fit = sf.identify(u, y, dt=2, rng=0)
    assert fit.model == sf.Process() and fit.is_steady
    assert_allclose([fit.gain, fit.time_constants[0]], [2, 120], rtol=0.04)
    assert fit.dead_time == pytest.approx(34.8, abs=4)
    assert_allclose(fit.simulate(u), y - fit.residuals, atol=1e-6)
    assert fit.summary().startswith("Gain")


def test_a_bump_on_a_ramp_keeps_its_gain():
    fit = sf.identify(*bump(0, 150, drift=0.003), rng=0)
    assert fit.gain == pytest.approx(2, rel=0.06) and fit.noise.ramp


def test_a_start_that_was_not_steady_is_found_out():
    u, y = bump(0, 100)
    fit = sf.identify(u, y + 6 * np.exp(-np.arange(600) / 60), sf.OE(1, 1, 18), rng=0)
    assert not fit.is_steady and fit.gain == pytest.approx(2, rel=0.05)
    assert not sf.identify(u, y, sf.OE(1, 1, 18), initial="free", rng=0).is_steady


def test_a_coarse_sensor_has_no_outliers():
    u = 1.0 * (np.arange(600) >= 100)
    y = np.round(20 + lfilter([0, 0, 0, 0.25], [1, -0.95], u) + np.sin(u.cumsum() ** 2) / 20)
    fit = sf.identify(u, y, rng=0)
    assert not fit.outliers.any() and fit.gain == pytest.approx(5, rel=0.05)


PROCESSES = {
    sf.Process(): ([2, 7, 3.4], [2], [7, 1]),
    sf.Process(2, zero=True): ([-1, 12, 3, -4, 2.6], [4, -1], [36, 15, 1]),
    sf.Process(underdamped=True): ([3, 5, 0.3, 0.8], [3], [25, 3, 1]),
    sf.Process(1, integrator=True): ([0.05, 4, 5.2], [0.05], [4, 1, 0]),
    sf.Process(3, dead_time=False): ([1.5, 20, 8, 2], [1.5], [320, 216, 30, 1]),
}


def sampled(model, u):
    """By SciPy's simulation of the continuous plant, at five steps a sample."""
    params, numerator, denominator = PROCESSES[model]
    late = round(5 * params[-1]) if model.dead_time else 0
    held = np.append(np.zeros(late), np.repeat(u, 5))[: 5 * len(u)]
    return signal.lsim((numerator, denominator), held, np.arange(len(held)) / 5, interp=False)[1][
        ::5
    ]


@pytest.mark.parametrize("model", PROCESSES, ids=repr)
def test_a_process_is_its_continuous_plant_and_is_recovered(model, tmp_path):
    rng, (params, _, denominator) = np.random.default_rng(0), PROCESSES[model]
    u = np.repeat(np.append(0, rng.uniform(-1, 1, 39)), 25)
    assert_allclose(model.evaluate(params, u), sampled(model, u), atol=1e-8)
    y = spiked(rng, 30 + sampled(model, u) + rng.normal(0, 0.01, 1000))
    sf.identify(u + 7, y, model, rng=0).save(tmp_path / "fit.json")
    fit = sf.load(tmp_path / "fit.json")
    assert (abs(fit.params - params) < 4 * fit.stderr).all() and (fit.stderr < 0.3).all()
    times = np.arange(100.0)
    exported = signal.step(fit.to_scipy(continuous=True), T=times)[1]
    assert_allclose(exported, sampled(model, np.ones(100)), atol=0.08)
    assert_allclose(np.sort_complex(fit.poles), np.sort_complex(np.roots(denominator)), atol=0.05)
    assert fit.plot().axes[-1].get_title() == "Step response"


def test_each_input_of_a_process_has_its_gain_and_dead_time():
    rng, model = np.random.default_rng(0), sf.Process()
    u = np.repeat(rng.uniform(-1, 1, (60, 2)), 20, axis=0)
    y = model.evaluate([2, -1, 9, 2.5, 14.2], u) + rng.normal(0, 0.02, 1200)
    fit = sf.identify(u, y, model, dt=10, rng=0)
    assert_allclose([*fit.gain, *fit.dead_time], [2, -1, 25, 142], rtol=0.05)
    assert fit.step_response(7).upper.shape == fit.frequency_response([0.001] * 7).center.shape


def test_responses_are_scipys_and_their_bands_cover():
    frequencies, inside = np.array([0.002, 0.02, 0.1]), []
    true = signal.freqz(B, A, frequencies, fs=1)[1]
    for seed in range(40):
        rng = np.random.default_rng(seed)
        u = rng.normal(size=600)
        fit = sf.identify(u, lfilter(B, A, u) + rng.normal(0, 0.1, 600), LAG, rng=0)
        (_, low, high), step = fit.frequency_response(frequencies, 0.9), fit.step_response(30, 0.9)
        inside += [*((abs(low) < abs(true)) & (abs(true) < abs(high)))]
        inside += [*((np.angle(low / true) < 0) & (np.angle(high / true) > 0))]
        inside += [step.lower[-1] < lfilter(B, A, np.ones(30))[-1] < step.upper[-1]]
    assert np.mean(inside) == pytest.approx(0.9, abs=0.06)
    system = fit.to_scipy()
    assert_allclose(step.center, signal.dstep(system, n=30)[1][0][:, 0], atol=1e-12)
    assert fit.dead_time == 4 and fit.to_control(continuous=True).dcgain() == pytest.approx(
        fit.gain
    )


def test_forecasts_cover_and_predictions_pass_over_spikes():
    u, y, dirty = wandering(1, 12_000)
    fit = sf.identify(u[:2000], dirty[:2000], LAG, rng=0)
    inside = []
    for now in range(2400, 11_900, 50):
        band = fit.forecast(u[now - 400 : now + 50], dirty[now - 400 : now], 0.9)
        inside.append((band.lower < y[now : now + 50]) & (y[now : now + 50] < band.upper))
    assert np.mean(inside) == pytest.approx(0.9, abs=0.045)
    errors = [np.std((fit.predict(u, dirty, steps) - y)[200:]) for steps in (1, 25)]
    assert_allclose(errors, [0.168, 0.52], rtol=0.12)


def test_a_monitor_follows_a_stream_and_pickles():
    rng = np.random.default_rng(0)
    u = np.repeat(np.append(0, rng.uniform(-3, 3, 119)), 25)
    y = 120 + lfilter(B, A, u) + rng.normal(0, 0.1, 3000)
    monitor = sf.identify(u + 50, y, LAG, rng=0).monitor()
    live = y + 0.3 * (np.arange(3000) >= 2500) + 9 * (np.arange(3000) % 100 == 7)
    live[50] = np.nan
    readings = [monitor.update(*pair) for pair in zip(u[:1000] + 50, live, strict=False)]
    monitor = pickle.loads(pickle.dumps(monitor))
    readings += [monitor.update([a], b) for a, b in zip(u[1000:] + 50, live[1000:], strict=True)]
    expected, outliers, alarms = np.transpose([(r.expected, r.outlier, r.alarm) for r in readings])
    assert np.std(expected - y) == pytest.approx(0.1, rel=0.05)
    assert outliers[7::100].all() and outliers[:2500].sum() < 28
    assert not alarms[:2500].any() and alarms[2520:].all()


def test_compare_ranks_fits_on_a_dirty_test():
    u, _, y = wandering(2)
    fits = [sf.identify(u, y, model, rng=0) for model in (sf.FIR(2), LAG)]
    u, _, y = wandering(3)
    compared = sf.compare(fits, u, y, horizon=1)
    # The noise alone gives 0.168, and small spikes that the worse fit hides are kept for both.
    assert compared.best is fits[1] and 0.16 < compared.rmse[1] < 0.21
    assert "OE(nb=1" in repr(compared) and sf.compare(fits, [u], [y]).rmse.min() > 0.5


def test_a_fit_claims_only_what_was_tested():
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, 600)
    y = np.tanh(lfilter([0, 1], [1, -0.6], u)) + rng.normal(0, 0.02, 600)
    fit = sf.identify(u, y, sf.OE(1, 1, 1) >> sf.Polynomial(3), rng=0)
    with pytest.warns(sf.FitWarning, match="leaves the range"):
        fit.simulate(np.full(50, 3.0))
    with pytest.raises(ValueError, match="not linear"):
        fit.step_response()
    assert np.isfinite(sf.identify(u, y, linear=True, rng=0).gain)
    u, y = bump(0, 100)
    with pytest.warns(sf.FitWarning, match="gain is not determined"):
        sf.identify(u[:128], y[:128], sf.OE(1, 1, 18), rng=0)


def test_a_disturbed_fit_saves_whole(tmp_path):
    u, _, y = wandering(0)
    fit = sf.identify(u, y, LAG, rng=0)
    fit.save(tmp_path / "fit.json")
    same = sf.load(tmp_path / "fit.json")
    assert same.noise == fit.noise and same.summary() == fit.summary()
    assert_array_equal(same.forecast(u, y[:1900]), fit.forecast(u, y[:1900]))
    assert stats.kurtosis((y - fit.predict(u, y))[100:][~fit.outliers[100:]]) < 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda u: sf.identify(u, u, noise="pink"), "noise must be"),
        (lambda u: sf.identify(u, u, initial="rest"), "initial must be"),
        (lambda u: sf.identify([u, u + 1], [u, u], LAG, initial="steady"), "same input"),
        (lambda u: sf.identify(u, u, sf.Process(), bounds=(0, 1)), "no search, bounds"),
        (lambda u: sf.Process() >> sf.Tanh(), "joins no chain"),
        (lambda u: sf.Process(0), "integrator"),
        (lambda u: sf.Process().evaluate([1, -1, 0], u), "positive"),
        (lambda u: sf.ARMA(5), "ar must be"),
    ],
)
def test_a_bad_argument_is_named(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call(np.sin(np.arange(100.0) ** 2))
