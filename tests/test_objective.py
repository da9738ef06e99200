"""Every layout of the unrefined search and of `evaluate`, against NumPy and SciPy."""

import _thread
import threading

import numpy as np
import pytest
from scipy.signal import lfilter

import steadfit as sf
from steadfit.identification._models import wired

COSTS = {
    "wilcoxon": lambda e: np.sort(e) @ (np.arange(1, len(e) + 1) / (len(e) + 1) - 0.5) * 12**0.5,
    "squared": lambda e: e @ e,
    "absolute": lambda e: np.abs(e).sum(),
}
#: Each model with its reference.
MODELS = {
    "few taps": (sf.FIR(3, delay=2), lambda p, u: lfilter([0, 0, *p], [1], u)),
    "many taps": (sf.FIR(17), lambda p, u: lfilter(p, [1], u)),
    "chain": (sf.FIR(2) >> sf.Tanh(), lambda p, u: np.tanh(lfilter(p, [1], u))),
    "recursive": (sf.OE(2, 1), lambda p, u: lfilter(p[:2], [1, p[2]], u)),
}


def record(samples):
    rng = np.random.default_rng(samples)
    u = rng.uniform(-1, 1, samples)
    return u, lfilter([0.3, 0.5, 0.2], [1], u) + 0.05 * rng.standard_cauchy(samples)


def search(u, y, model, **settings):
    method = sf.DE("rand1bin", population=21, generations=25)
    return sf.identify(
        u, y, model, search=method, bounds=(-0.9, 0.9), refine=False, rng=0, **settings
    )


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("samples", [61, 300, 5003])
@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize("name", MODELS)
def test_the_cost_found_is_the_cost_of_the_parameters(name, cost, samples, missing):
    (model, reference), (u, y) = MODELS[name], record(samples)
    if missing:
        y[3::7] = np.nan
    fit = search(u, y, model, cost=cost, threads=1)
    errors = y - reference(fit.params, u)
    assert fit.history[-1] == pytest.approx(COSTS[cost](errors[~np.isnan(y)]), rel=1e-11)
    np.testing.assert_array_equal(search(u, y, model, cost=cost, threads=3).history, fit.history)


@pytest.mark.parametrize("samples", [100, 400, 3000])
@pytest.mark.parametrize("name", ["few taps", "many taps"])
def test_the_fir_short_cuts_leave_the_search_as_it_was(name, samples):
    """A missing sample at the end changes no error, but sends the search through the simulator."""
    model, (u, y) = MODELS[name][0], record(samples)
    simulated = search(np.r_[u, 0], np.r_[y, np.nan], model)
    np.testing.assert_array_equal(search(u, y, model).history, simulated.history)


@pytest.mark.parametrize("samples", [1, 10, 257, 5000])
@pytest.mark.parametrize("name", MODELS)
def test_a_batch_is_its_candidates(name, samples):
    (model, reference), (u, _) = MODELS[name], record(samples)
    batch = np.random.default_rng(0).uniform(-0.9, 0.9, (19, len(model.param_names())))
    outputs = model.evaluate(batch, u)
    np.testing.assert_allclose(outputs, [reference(p, u) for p in batch], atol=1e-13)
    np.testing.assert_array_equal(outputs, [model.evaluate(p, u) for p in batch])


def test_the_quick_filter_takes_only_what_needs_no_checking():
    params, u = np.array([1.0, 0.5]), np.arange(5000.0)

    def quick(params, u):
        return wired(sf.FIR(2, 1), 1).evaluate_if_clean(params, u, 10_000, None)

    np.testing.assert_array_equal(quick(params, u), lfilter([0, 1, 0.5], [1], u))
    assert quick(np.array([params, params]), u).shape == (2, 5000)
    doubtful = [u.tolist(), u[::2], u[:0], u[:, None], u.astype(">f8"), u.astype(int)]
    doubtful.append(np.frombuffer(bytes(41), float, offset=1))
    for other in [*doubtful, np.ma.masked_less(u, 2), np.r_[u, np.nan]]:
        assert quick(params, other) is None
    for other in [np.ones(3), np.ones((3, 2)), np.ones((0, 2)), np.ones((2, 2)).T, params * np.inf]:
        assert quick(other, u) is None


@pytest.mark.parametrize("name", MODELS)
def test_ctrl_c_stops_a_long_search(name):
    model, (u, y) = MODELS[name][0], record(300_000)
    endless = sf.DE("rand1bin", population=30, generations=10**6)
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        sf.identify(u, y, model, search=endless, refine=False, progress=False)
