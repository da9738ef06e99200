"""Logs as historians export them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_identify_running import LAG, A, B, lfilter

import steadfit as sf

pytestmark = pytest.mark.filterwarnings("error::steadfit.FitWarning")
MINUTES = pd.date_range("2026-05-04", periods=3000, freq="1min")


def log_of(index=MINUTES, seed=0):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-5, 5, 75), 40)
    y = 120 + lfilter(B, A, u) + rng.normal(0, 0.2, 3000)
    return pd.DataFrame({"u": 50 + u, "y": y}, index)


def assert_right(fit, dt=60):
    assert_allclose([fit.gain, fit.time_constants[0]], [2, 20 * dt], rtol=0.03)


JITTER = pd.to_timedelta(np.random.default_rng(1).uniform(-8, 8, 3000), "s")
INDEXES = {
    "times": (MINUTES, 60),
    "jitter": (MINUTES + JITTER, 60),
    "seconds": (np.arange(3000) * 60.0, 60),
    "text": (MINUTES.astype(str), 60),
    "rows": (pd.RangeIndex(3000), 1),
}


@pytest.mark.parametrize("name", INDEXES)
def test_dropped_rows_keep_their_time(name, tmp_path):
    log = log_of(INDEXES[name][0])[np.random.default_rng(2).random(3000) > 0.3]
    log.iloc[500, 1] += 50
    sf.identify(log.u, log.y, LAG, rng=0).save(tmp_path / "fit.json")
    fit = sf.load(tmp_path / "fit.json")
    assert_right(fit, INDEXES[name][1])
    assert len(fit.residuals) == len(log) and fit.outliers[500]
    assert np.median(abs(fit.simulate(log.u, log.y[:60]) - log.y)) < 0.2


def test_tags_are_aligned_by_time():
    log = log_of()
    fit = sf.identify(log.u.iloc[:-10], log.y.iloc[25:], LAG, rng=0)
    assert_right(fit)
    assert len(fit.outliers) == 2975
    rows = log.reset_index()
    with pytest.raises(ValueError, match="indexes of u and y disagree"):
        sf.identify(rows.u[5:], rows.y[:-5], LAG)


def test_another_rate_is_refused():
    fast, slow = log_of(), log_of(pd.date_range("2026", periods=3000, freq="10min"))
    with pytest.raises(ValueError, match="time step of 600"):
        sf.identify([fast.u, slow.u], [fast.y, slow.y], LAG)
    with pytest.raises(ValueError, match="time step of 600"):
        sf.identify(fast.u, fast.y, LAG, rng=0).simulate(slow.u)


def test_gaps_in_a_held_input_are_bridged_and_in_a_white_one_split_the_log():
    u, y = log_of().to_numpy().T.copy()
    u[3::37] = u[1000:1200] = np.nan
    fit = sf.identify(u, y, LAG, rng=0)
    assert_right(fit, 1)
    assert np.isnan(fit.residuals[1000:1200]).all() and np.isfinite(fit.residuals[100:999]).all()
    u = np.random.default_rng(0).normal(size=3000)
    y, u[300::300] = lfilter(B, A, u), np.nan
    assert_right(sf.identify(u, y, LAG, rng=0), 1)


@pytest.mark.parametrize("fault", ["in a shutdown", "of a frozen sensor", "with a wild input"])
def test_a_fault_is_left_out_and_reported(fault):
    u, y = log_of().to_numpy().T.copy()
    if "shutdown" in fault:
        u[500:1000] = y[500:1000] = 0
    elif "frozen" in fault:
        y[500:1400] = np.median(y)
    else:
        u[777] = -9999
    before = u.copy()
    fit = sf.identify(u, y, LAG, rng=0)
    assert_right(fit, 1)
    assert fault in fit.summary() and fit.outliers.sum() < 20
    assert_array_equal(u, before)


def test_a_pulse_that_the_output_answers_is_kept():
    rng = np.random.default_rng(0)
    u = rng.normal(size=1000)
    u[500] = 3000
    fit = sf.identify(u, lfilter(B, A, u) + rng.normal(0, 0.1, 1000), LAG, rng=0)
    assert_right(fit, 1)
    assert "wild" not in fit.summary()


def test_lists_of_polars_recordings():
    logs = [pl.DataFrame(log_of(seed=seed).to_dict("list"))[: 900 + seed] for seed in (0, 1)]
    fit = sf.identify([log.select("u") for log in logs], [log["y"] for log in logs], LAG, rng=0)
    assert_right(fit, 1)
    assert [len(each) for each in fit.residuals] == [900, 901]
