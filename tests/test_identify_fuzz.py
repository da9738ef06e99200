"""Whatever goes in, a sound result or a clear exception comes out."""

import contextlib
import json
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from synthetic import log

import steadfit as sf

fuzz = settings(
    max_examples=200,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
EXTREMES = [0.0, 1.0, 1e-300, 1e300, -1e300, 1.7e308, np.nan, np.inf]
small = st.integers(1, 3)
functions = st.builds(sf.Polynomial, small) | st.builds(
    sf.MLP, small, *[st.sampled_from(["tanh", "sigmoid", "linear"])] * 2
)
blocks = st.one_of(
    st.builds(sf.OE, small, st.integers(0, 3), st.sampled_from([0, 1, 50])),
    st.builds(sf.NARX, st.integers(0, 2), st.integers(1, 2), st.integers(0, 2), functions),
    st.builds(sf.PiecewiseLinear, st.integers(2, 4)),
    st.just(sf.Tanh()),
    functions,
)
models = st.lists(blocks, min_size=1, max_size=3).map(lambda links: sf.Chain(*links))


@st.composite
def signals(draw, *shape):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    values = draw(
        st.sampled_from([rng.normal(size=shape), rng.integers(2, size=shape), np.ones(shape)])
    )
    values = values * draw(st.sampled_from([1.0, 1.0, 1.0, 0.0, 1e-300, 1e-30, 1e30, 1e300]))
    for odd in (
        draw(st.lists(st.sampled_from(EXTREMES), max_size=2))
        if values.size and draw(st.booleans())
        else []
    ):
        values.flat[rng.integers(values.size)] = odd
    return values


@contextlib.contextmanager
def may_refuse():
    with warnings.catch_warnings(), contextlib.suppress(ValueError):
        warnings.filterwarnings("ignore", "the input cannot identify")
        yield


@fuzz
@given(st.data(), models, st.sampled_from([1, 2, 5, 20, 70]), st.integers(1, 2))
def test_identify_and_all_that_follows(tmp_path_factory, data, model, length, inputs):
    u, y = data.draw(signals(length, inputs)), data.draw(signals(length))
    options = data.draw(st.fixed_dictionaries({}, optional={
        "cost": st.sampled_from(["squared", "absolute"]),
        "bounds": st.sampled_from([(-2, 2), (0, 0), (0, np.inf), (-1e300, 1e300)]),
        "search": st.just(sf.DE("rand1bin", 5, 2)),
    }))  # fmt: skip
    if data.draw(st.booleans()):
        options |= {"refine": False, "search": sf.GA(4, 2)}
    elif length <= 20 and not options and data.draw(st.booleans()):
        model = None
    fit = None
    with may_refuse():
        fit = sf.identify(u, y, model, rng=0, threads=1, **options)
    if fit is not None:
        assert np.isfinite([*fit.params, fit.offset]).all() and fit.outliers.shape == y.shape
        path = tmp_path_factory.getbasetemp() / "fuzzed.json"
        fit.save(path)
        assert sf.load(path).summary() == fit.summary()
        with may_refuse():
            assert np.isfinite(fit.simulate(u, y0=y[: data.draw(st.integers(1, 9))])).all()


@fuzz
@given(st.data(), models, st.sampled_from([0, 1, 9, 300]), st.integers(1, 2))
def test_evaluate(data, model, length, inputs):
    with may_refuse():
        params = data.draw(signals(3, len(model.param_names(inputs))))
        assert model.evaluate(params, data.draw(signals(length, inputs))).shape == (3, length)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "fit.json"
    sf.identify(*log(length=30)[:2], sf.OE(1, 1) >> sf.PiecewiseLinear(2), rng=0).save(path)
    return path, path.read_text()


@fuzz
@given(
    st.data(), st.sampled_from([None, True, -1, 0, 10**30, 1e300, "x", "nan", [], [[]], [0], {}])
)
def test_a_file_with_one_value_replaced(saved, data, junk):
    path, text = saved
    document = json.loads(text)
    holder, key = document, "content"
    while (
        isinstance(holder[key], dict | list)
        and holder[key]
        and (holder is document or data.draw(st.booleans()))
    ):
        holder = holder[key]
        key = data.draw(
            st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder)))
        )
    holder[key] = junk
    path.write_text(json.dumps(document))
    with may_refuse():
        fit = sf.load(path)
        assert "Model" in fit.summary()
        assert np.isfinite(fit.simulate(np.ones(9), y0=[1.0])).all()
