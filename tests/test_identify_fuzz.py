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
def may_refuse(reasons):
    """Lets an error pass only if it has the words of a reason that holds for this input."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the input cannot identify|The gain is not determined")
        try:
            yield
        except ValueError as error:
            if not any(holds and words in str(error) for words, holds in reasons.items()):
                raise


def has(model, *kinds):
    return model is not None and any(isinstance(block, kinds) for block in model.blocks)


def is_extreme(*arrays):
    sizes = np.abs(np.concatenate(arrays, axis=None))
    return ((sizes > 1e20) | ((sizes > 0) & (sizes < 1e-20))).any()


def never_joins(model, inputs):
    alone = model and all(isinstance(b, sf.Tanh | sf.PiecewiseLinear) for b in model.blocks)
    return {"a block that joins them": alone and inputs > 1}


def reasons_not_to_identify(u, y, model, options):
    has_gaps = np.isnan(u).any()
    reasons = never_joins(model, u.shape[1])
    reasons["u must be finite"] = np.isinf(u).any() or (has_gaps and "refine" in options)
    if any(reasons.values()):
        return reasons
    count = 9 if model is None else len(model.param_names(u.shape[1]))
    is_search = "refine" in options
    can_overflow = is_extreme(u, y, options.get("bounds", 0))
    return {
        "must be finite, with low <= high": np.inf in options.get("bounds", ())
        and "search" in options,
        "y holds an infinite value": np.isinf(y).any()
        and (is_search or options.get("cost") == "squared"),
        "measured samples, and this fit needs": has_gaps
        or (~np.isnan(y)).sum() <= max(count + 1, 11 * (model is None)),
        "u is missing wherever y is measured": has_gaps,
        "no parameters to search": count == 0,
        "fell on one another": has(model, sf.PiecewiseLinear),
        "give a finite error on this data": can_overflow,
        "too large or too small for floating point": can_overflow,
        "no stable model with a finite cost": can_overflow
        or ("search" in options and has(model, sf.OE, sf.NARX, sf.PiecewiseLinear))
        or (options.get("bounds") == (0, 0) and has(model, sf.PiecewiseLinear)),
        "no model could be fitted": model is None and (can_overflow or len(y) < 20),
    }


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
    with may_refuse(reasons_not_to_identify(u, y, model, options)):
        fit = sf.identify(u, y, model, rng=0, threads=1, **options)
    if fit is not None:
        assert np.isfinite([*fit.params, fit.offset]).all() and fit.outliers.shape == y.shape
        path = tmp_path_factory.getbasetemp() / "fuzzed.json"
        fit.save(path)
        assert sf.load(path).summary() == fit.summary()
        can_grow = has(fit.model, sf.NARX) or is_extreme(u, y, fit.params)
        with may_refuse({"blows up at sample": can_grow, "cannot be bridged": np.isnan(u).any()}):
            assert np.isfinite(fit.simulate(u, y0=y[: data.draw(st.integers(1, 9))])).all()


@fuzz
@given(st.data(), models, st.sampled_from([0, 1, 9, 300]), st.integers(1, 2))
def test_evaluate(data, model, length, inputs):
    with may_refuse(never_joins(model, inputs)):
        params = data.draw(signals(3, len(model.param_names(inputs))))
        u = data.draw(signals(length, inputs))
        reasons = {
            "u is empty": length == 0,
            "u must be finite": not np.isfinite(u).all(),
            "params must be finite": not np.isfinite(params).all(),
            "increasing knot positions": has(model, sf.PiecewiseLinear),
        }
        with may_refuse(reasons):
            assert model.evaluate(params, u).shape == (3, length)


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
    with may_refuse({f"{path} is damaged": True, "blows up at sample": junk in (10**30, 1e300)}):
        fit = sf.load(path)
        assert "Model" in fit.summary()
        assert np.isfinite(fit.simulate(np.ones(9), y0=[1.0])).all()
