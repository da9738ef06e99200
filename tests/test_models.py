"""Blocks and chains against SciPy, NumPy and plain loops."""

import dataclasses
import itertools
import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import make_interp_spline
from scipy.signal import lfilter

import steadfit as sf
from steadfit.identification._models import BLOCKS, from_dicts, to_dicts


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("length", [1, 7, 256, 257, 3001])
@pytest.mark.parametrize(
    ("nb", "nf", "delay"), [(1, 0, 0), (5, 0, 300), (1, 1, 0), (3, 2, 1), (2, 5, 4)]
)
def test_filters_match_lfilter(rng, length, nb, nf, delay):
    u, params = rng.normal(size=length), rng.uniform(-0.2, 0.2, (11, nb + nf))
    model = sf.OE(nb, nf, delay) if nf else sf.FIR(nb, delay)
    expected = [lfilter(np.r_[np.zeros(delay), p[:nb]], np.r_[1, p[nb:]], u) for p in params]
    assert_allclose(model.evaluate(params, u), expected, atol=1e-13)
    assert_array_equal(model.evaluate(params[3], u), model.evaluate(params, u)[3])


def test_orders_and_delays_per_input(rng):
    u, model = rng.normal(size=(300, 2)), sf.OE(nb=[2, 1], nf=1, delay=[0, 3])
    expected = lfilter([1, 2], [1, -0.5], u[:, 0]) + lfilter([0, 0, 0, 3], [1, -0.5], u[:, 1])
    assert_allclose(model.evaluate([1, 2, 3, -0.5], u), expected, atol=1e-13)
    assert model.param_names(2) == ["b0_u1", "b1_u1", "b3_u2", "f1"]


def test_static_blocks(rng):
    u = 3 * rng.normal(size=500)
    assert_allclose(sf.Tanh().evaluate([], u), np.tanh(u), rtol=1e-14)
    assert_allclose(
        sf.Polynomial(3).evaluate([1, 2, 3, 4], u), np.polyval([4, 3, 2, 1], u), atol=1e-11
    )
    knots, values = [-2, -0.5, 1, 3], [1, 0, 2, -1]
    lines = make_interp_spline(knots, values, k=1)
    assert_allclose(sf.PiecewiseLinear(4).evaluate(knots + values, u), lines(u), atol=1e-13)
    network = 0.5 * np.tanh(u + 2) - np.tanh(3 * u - 1) + 4
    assert_allclose(sf.MLP(2).evaluate([1, 2, 3, -1, 0.5, -1, 4], u), network, atol=1e-13)


def test_a_chain_feeds_one_block_into_the_next(rng):
    u = rng.normal(size=(700, 2))
    model = sf.Tanh() >> sf.FIR(1) >> sf.Polynomial(2) >> sf.OE(1, 1, 2)
    x = np.tanh(u) @ [1.0, -2.0]
    expected = lfilter([0, 0, 2], [1, -0.7], 0.1 + x - 0.3 * x**2)
    assert_allclose(model.evaluate([1, -2, 0.1, 1, -0.3, 2, -0.7], u), expected, atol=1e-12)


def test_narx_runs_on_its_own_outputs(rng):
    model, u = sf.NARX(na=2, nb=2, delay=1, f=sf.Polynomial(3)), rng.uniform(-1, 1, 300)
    terms = [t for d in range(4) for t in itertools.combinations_with_replacement(range(4), d)]
    params = rng.uniform(-0.1, 0.1, (3, len(terms)))
    padded, y = np.r_[0, 0, u], np.zeros((302, 3))
    for k in range(2, 302):
        x = np.array([y[k - 1], y[k - 2], [padded[k - 1]] * 3, [padded[k - 2]] * 3])
        y[k] = sum(c * x[list(term)].prod(axis=0) for c, term in zip(params.T, terms, strict=True))
    assert_allclose(model.evaluate(params, u), y[2:].T, atol=1e-13)
    assert model.param_names()[:7] == [
        "1",
        "y[k-1]",
        "y[k-2]",
        "u[k-1]",
        "u[k-2]",
        "y[k-1]^2",
        "y[k-1]*y[k-2]",
    ]


def test_models_are_immutable_values():
    model = sf.OE([2, 3], 2) >> sf.Polynomial(3) >> sf.OE(2, 1)
    assert (
        model == pickle.loads(pickle.dumps(model)) == eval(repr(model), {**vars(sf.identification)})
    )
    used = sf.FIR(1)
    assert used.evaluate(np.ones(1), np.ones(1)) == 1 and pickle.loads(pickle.dumps(used)) == used
    assert len(set(model.param_names())) == 14
    with pytest.raises(AttributeError):
        sf.FIR(3).taps = 4


@pytest.mark.parametrize("name", sorted(set(BLOCKS) - {"Process"}))
def test_every_block_is_exported_and_works_in_a_fit(name, rng, tmp_path):
    block, u = getattr(sf, name)(), rng.uniform(-1, 1, (400, 2))
    model = block >> sf.FIR(1) if block._IS_ELEMENTWISE else block
    fit = sf.identify(u, np.tanh(u).sum(axis=1), model, rng=0)
    assert name in sf.__all__ and len(fit.param_names) == len(fit.params)
    assert re.search(r"\nx\S*\[k\] = .*u2\[k\]", fit.summary())
    figure = fit.plot()
    assert figure.axes[3].get_title() and len(figure.axes[3].lines) >= 2
    fit.save(tmp_path / "fit.json")
    assert sf.load(tmp_path / "fit.json").model == model


def test_blocks_as_plain_data():
    model = sf.OE([2, 1], 2, 1) >> sf.NARX(1, 2, 0, sf.Polynomial(2))
    f = {"block": "Polynomial", "degree": 2}
    data = [
        {"block": "OE", "nb": [2, 1], "nf": 2, "delay": 1},
        {"block": "NARX", "na": 1, "nb": 2, "delay": 0, "f": f},
    ]
    assert to_dicts(model) == data and from_dicts(data) == model


def test_a_users_subclass_is_saved_as_its_parent_and_takes_no_name(rng, tmp_path):
    @dataclasses.dataclass(frozen=True)
    class OE(sf.FIR):
        note: str = "mine"

    u = rng.normal(size=50)
    sf.identify(u, u, OE(2), rng=0).save(tmp_path / "fit.json")
    assert sf.load(tmp_path / "fit.json").model == sf.FIR(2)
    assert from_dicts(to_dicts(sf.OE())) == sf.OE()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.FIR(0), "taps must be from 1"),
        (lambda: sf.FIR(2.5), "taps must be a whole number"),
        (lambda: sf.OE([1, 2], 1, [0, 0, 0]), "different numbers of inputs"),
        (lambda: sf.MLP(activation="relu"), "'sigmoid', 'tanh'"),
        (lambda: sf.NARX(f=sf.Tanh()), "Polynomial or an MLP"),
        (lambda: sf.NARX(20, 20, f=sf.Polynomial(9)).param_names(), "more than 4096 terms"),
        (lambda: sf.FIR(3).evaluate([1, 2], [1, 2, 3]), r"params must have shape \(3,\)"),
        (lambda: sf.FIR([1, 1]).evaluate([1, 2], np.ones((5, 3))), "for 2 inputs, but is fed 3"),
        (lambda: sf.Tanh().evaluate([], np.ones((5, 2))), "a block that joins them"),
        (lambda: sf.PiecewiseLinear(2).evaluate([1, 0, 0, 0], [1]), "increasing knot positions"),
        (lambda: sf.FIR(1).evaluate(np.ones((10**5, 1)), np.ones(10**6)), "limit"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
