"""What a user does with a fit: read it, draw it, export it, keep it."""

import json
import pickle
import re

import control
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal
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
    assert len(figure.axes) == 3 + len(model.blocks)
    assert figure.axes[0].get_ylabel() == r"\$\frac\$ level"
    assert "cost in" in figure.axes[3].get_legend().get_texts()[-2].get_text()
    plt.close(figure)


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


def test_damaged_and_newer_files(tmp_path):
    path = tmp_path / "fit.json"
    sf.identify(*log()[:2], OE, rng=0).save(path)
    text = path.read_text()
    document = json.loads(text)
    damaged = [text[:500], "", "[]", json.dumps({**document, "kind": "load"})]
    for name in document["content"]:
        content = {key: value for key, value in document["content"].items() if key != name}
        damaged.append(json.dumps({**document, "content": content}))
    for each in damaged:
        path.write_text(each)
        with pytest.raises(ValueError, match="is damaged or is not a steadfit model file"):
            sf.load(path)
    path.write_text(json.dumps({**document, "version": 2}))
    with pytest.raises(ValueError, match="upgrade steadfit"):
        sf.load(path)
