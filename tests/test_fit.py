"""What a user does with a fit: read it, draw it, export it, keep it."""

import json
import pickle
import re

import control
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats
from synthetic import linear, log

import steadfit as sf

OE = sf.OE(2, 2, 1)
MODELS = [
    OE,
    sf.PiecewiseLinear(3) >> sf.FIR(2) >> sf.Tanh() >> OE,
    OE >> sf.MLP(2),
    sf.NARX(1, 1, 1, sf.Polynomial(2)),
]


def two_inputs():
    u, y, _ = log()
    frame = pd.DataFrame({"_cost in $ or $": u + 50, "débit^2": np.roll(u, 99)})
    y[[5, 9]] = np.nan, np.inf
    return frame, pd.Series(y, name=r"$\frac$ level")


def p_values(fit):
    return [float(p) for p in re.findall(r"(?:Box\)|with u) +(\S+)", fit.summary())]


def test_the_summary_gives_the_equation_in_the_users_units():
    u, y, hit = log(noise=0)
    frame = pd.DataFrame({"valve": 10 * u, "level": y + 98})
    text = sf.identify(frame.valve, frame.level, OE, rng=0).summary()
    assert "x[k] = 0.1 valve[k-1] + 0.05 valve[k-2] + 1.5 x[k-1] - 0.7 x[k-2]" in text
    assert "level[k] = x[k] + 98" in text and "100.00%" in text
    assert re.search(rf"Outliers +{hit.sum()} ", text)


def test_the_residual_tests_tell_a_right_model_from_a_wrong_one():
    right = np.array([p_values(sf.identify(*log(seed)[:2], OE, rng=0)) for seed in range(40)])
    assert right.shape == (40, 2) and (right < 0.05).mean() < 0.15
    assert max(p_values(sf.identify(*log()[:2], sf.OE(1, 1, 1), rng=0))) < 0.01


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_plot_shows_every_block_and_keeps_names_as_text(model):
    figure = sf.identify(*two_inputs(), model, dt=0.1, rng=0).plot()
    figure.canvas.draw()
    phases = [axes for axes in figure.axes if axes.get_ylabel().startswith("phase")]
    steps = [axes for axes in figure.axes if axes.get_title() == "Step response"]
    assert len(figure.axes) == 3 + len(model.blocks) + len(phases) + len(steps)
    is_linear = [isinstance(block, sf.OE | sf.FIR) for block in model.blocks]
    assert (len(phases), len(steps)) == (sum(is_linear), all(is_linear))
    assert figure.axes[0].get_ylabel() == r"\$\frac\$ level"
    assert "cost in" in figure.axes[3].get_legend().get_texts()[-2].get_text()


@pytest.mark.parametrize("gain", [1, 1e-20])
@pytest.mark.parametrize(
    "model",
    [sf.FIR(1), sf.FIR(4, 2), sf.OE(5, 1, 3), sf.OE(1, 3), sf.FIR(2) >> sf.OE(1, 2, 1)],
    ids=repr,
)
def test_exports_keep_the_response_and_the_delay(model, gain):
    u, y, _ = log()
    fit = sf.identify(u, gain * y, model, dt=0.25, rng=0)
    system, expected = fit.to_scipy(), model.evaluate(fit.params, u)
    numerator = np.pad(system.num, (len(system.den) - len(system.num), 0))
    assert_allclose(signal.lfilter(numerator, system.den, u) / gain, expected / gain, atol=1e-9)
    assert system.dt == fit.to_control().dt == 0.25
    if gain == 1:
        assert_allclose(signal.dlsim(system, u)[1].ravel(), expected, atol=1e-9)
        assert_allclose(control.forced_response(fit.to_control(), U=u).outputs, expected, atol=1e-9)


def test_exports_with_several_inputs_or_blocks():
    u = np.random.default_rng(0).normal(size=(300, 2))
    model = sf.OE([2, 4], 2, [1, 0])
    fit = sf.identify(u, linear(u[:, 0]) + u[:, 1], model, rng=0)
    assert_allclose(
        signal.dlsim(fit.to_scipy(), u)[1].ravel(), model.evaluate(fit.params, u), atol=1e-9
    )
    assert_allclose(fit.to_control().dcgain(), [[7.5, 1]], rtol=1e-6)
    sandwich = sf.identify(*log()[:2], OE >> sf.Polynomial(2) >> sf.FIR(2), rng=0)
    assert_array_equal(sandwich.to_scipy(block=0).den, [1, *sandwich.params[2:4]])
    with pytest.raises(ValueError, match="choose one with block="):
        sandwich.to_scipy()
    with pytest.raises(ValueError, match="no linear block"):
        sf.identify(*log()[:2], MODELS[3], rng=0).to_control()


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_saved_or_pickled_fit_is_whole(model, refine, tmp_path):
    u, y = two_inputs()
    if not refine:
        u, y = (u - u.mean()) / 10, y.clip(-9, 9) / 100
    fit = sf.identify([u[:300], u[300:]], [y[:300], y[300:]], model, refine=refine, dt=2, rng=0)
    fit.save(tmp_path / "fit.json")
    for copy in (sf.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert copy.summary() == fit.summary() and copy.model == model
        assert_array_equal(copy.simulate(u, y0=y[:30]), fit.simulate(u, y0=y[:30]))
        for name in ("params", "stderr", "history", "residuals", "outliers"):
            assert_array_equal(getattr(copy, name), getattr(fit, name))
    assert [path.name for path in tmp_path.iterdir()] == ["fit.json"]


@pytest.mark.parametrize("model", [sf.FIR(1), sf.FIR([1, 3], [2, 0]), sf.OE([2, 1], 2)], ids=repr)
def test_python_control_simulates_several_inputs(model):
    u = np.random.default_rng(0).normal(size=(300, 2))
    fit = sf.identify(u, linear(u[:, 0]) + u[:, 1], model, dt=0.5, rng=0)
    system = fit.to_control()
    assert isinstance(system, control.StateSpace) and system.dt == 0.5
    response = control.forced_response(system, 0.5 * np.arange(300), u.T).outputs
    assert_allclose(response.ravel(), model.evaluate(fit.params, u), atol=1e-9)


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["gas", "temp"], ["gas", "temp"]),
        (["gas", "débit [l/s]", "temp"], ["gas", "débit [l/s]", "temp"]),
        (["FIC1.OP", "TIC1.PV"], ["FIC1_OP", "TIC1_PV"]),
        (["a.b", "a_b", "a.b"], ["a_b'", "a_b", "a_b''"]),
        (["a", "a", ""], ["a", "a'", "y"]),
    ],
)
def test_python_control_gets_the_names(names, labels):
    u = pd.DataFrame(np.random.default_rng(0).normal(size=(99, len(names) - 1)), None, names[:-1])
    system = sf.identify(u, u.sum(axis=1).rename(names[-1]), sf.FIR(2), rng=0).to_control()
    assert system.input_labels + system.output_labels == labels


def test_a_signal_between_blocks_is_exported_under_its_name_in_the_summary():
    u, y, _ = log()
    model = OE >> sf.Polynomial(2) >> sf.FIR(2)
    fit = sf.identify(pd.Series(u, name="valve"), pd.Series(y, name="flow"), model, rng=0)
    first, last = fit.to_control(0), fit.to_control(2)
    assert (first.input_labels, first.output_labels) == (["valve"], ["x1"])
    assert (last.input_labels, last.output_labels) == (["x2"], ["flow"])
    assert "\nx1[k] = " in fit.summary() and "\nx2[k] = " in fit.summary()


@pytest.mark.parametrize("seed", range(4))
def test_whiteness_is_the_test_of_ljung_and_box(seed):
    u, y = np.random.default_rng(seed).normal(size=(2, 40))
    fit = sf.identify(u, u + y, sf.FIR(1), cost="squared", rng=0)
    e, n, lags = fit.residuals - fit.residuals.mean(), 40, range(1, 9)
    q = n * (n + 2) * sum((e[k:] @ e[:-k] / (e @ e)) ** 2 / (n - k) for k in lags)
    assert p_values(fit)[0] == float(f"{stats.chi2.sf(q, len(lags)):.2g}")


@pytest.fixture
def late_start(tmp_path):
    """Two recordings far from rest, with no residual where a long delay reaches before them."""
    rng = np.random.default_rng(1)
    u = np.repeat(rng.uniform(0, 10, 60), 15)
    clean = 50 + signal.lfilter([0] * 40 + [0.1], [1, -0.9], u)
    y = clean + rng.normal(0, 0.05, 900)
    y[[210, 300, 301, 302]] = 47, np.nan, np.nan, np.nan
    pieces, path = (slice(200, 550), slice(600, 900)), tmp_path / "fit.json"
    sf.identify([u[p] for p in pieces], [y[p] for p in pieces], sf.OE(1, 1, 40), rng=0).save(path)
    document = json.loads(path.read_text())
    for start in (0, 350):
        document["content"]["residuals"][start : start + 39] = ["nan"] * 39
    path.write_text(json.dumps(document))
    return sf.load(path), *(np.concatenate([each[p] for p in pieces]) for each in (y, clean))


def test_a_sample_with_no_residual_is_neither_missing_nor_fitted(late_start, tmp_path):
    fit, y, _ = late_start
    assert "647 in 2 recording(s), and 3 missing" in fit.summary()
    assert re.search("Left out +78 at the start", fit.summary())
    residuals = np.concatenate(fit.residuals)
    used = ~np.isnan(residuals) & ~np.concatenate(fit.outliers)
    share = np.linalg.norm(residuals[used]) / np.linalg.norm(y[used] - y[used].mean())
    assert fit.fit_percent == pytest.approx(100 * (1 - share))
    fit.save(tmp_path / "again.json")
    assert sf.load(tmp_path / "again.json").summary() == fit.summary()


def test_the_plot_shows_a_sample_with_no_residual_and_no_model_there(late_start):
    fit, y, clean = late_start
    figure = fit.plot()
    lines = {line.get_label(): line.get_xydata() for line in figure.axes[0].lines}
    time, model = lines["model"][np.isfinite(lines["model"]).all(axis=1)].T
    assert_allclose(model, clean[time.astype(int)], atol=0.15)
    assert time[0] == 39 and time[time >= 350][0] == 389
    assert_array_equal(lines["regular"][:39, 1], y[:39])


def test_the_model_line_does_not_join_recordings():
    u, y, _ = log()
    figure = sf.identify(np.split(u, 3), np.split(y, 3), sf.FIR(1), rng=0).plot()
    time = figure.axes[0].lines[0].get_xdata()
    strokes = np.split(time, np.flatnonzero(np.isnan(time)))
    assert [set(t[~np.isnan(t)] // 200) for t in strokes] == [{0}, {1}, {2}]
