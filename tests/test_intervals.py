"""What the two bands share: scikit-learn's rules, units, files, plots and bad input."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csc_array
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import steadfit as sf

MAKERS = {
    "coverage": lambda **more: sf.IntervalRegressor(0.8, random_state=0, **more),
    "envelope": lambda **more: sf.EnvelopeRegressor(
        search=sf.GA(generations=300), random_state=0, **more
    ),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def dirty(rows=120, features=2):
    rng = np.random.default_rng(1)
    X = rng.uniform(0, 1, (rows, features))
    y = np.sin(3 * X[:, 0]) + rng.uniform(-0.2, 0.2, rows)
    y[::10] += 5
    return X, y


@pytest.mark.parametrize(
    "band", [sf.IntervalRegressor(), sf.EnvelopeRegressor(search=sf.GA(generations=600))], ids=repr
)
def test_passes_the_checks_of_scikit_learn(band):
    check_estimator(band, on_skip=None)


def test_works_in_a_pipeline_and_a_grid_search():
    X, y = dirty()
    pipeline = make_pipeline(StandardScaler(), MAKERS["coverage"]())
    search = GridSearchCV(pipeline, {"intervalregressor__coverage": [0.8, 0.9]}, cv=2).fit(X, y)
    assert search.best_estimator_[-1].outliers_[::10].all()


@pytest.mark.parametrize(("size", "shift"), [(1e-8, 0), (1, 1e9), (1e300, 0), (1e-300, 0)])
def test_units_of_x_and_y_do_not_matter(make, size, shift):
    X, y = dirty(features=1)
    plain = make().fit(X, y)
    moved = make().fit(X * size + shift, y * size + shift)
    bounds = (moved.predict_interval(X * size + shift) - shift) / size
    # Adding 1e9 rounds the data, which can turn a search another way.
    np.testing.assert_allclose(bounds, plain.predict_interval(X), atol=0.15 if shift else 1e-5)
    assert moved.outliers_[::10].all()


def test_any_array_gives_the_result_of_a_clean_one(make):
    X, y = (np.round(100 * values) for values in dirty())
    expected = make().fit(X, y).predict_interval(X)
    frozen = X.copy()
    frozen.flags.writeable = False
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    for rows in (X.tolist(), X.astype(int), X.astype("f4"), X.astype(">f8"), frozen, strided):
        np.testing.assert_array_equal(make().fit(rows, y.tolist()).predict_interval(rows), expected)
    np.testing.assert_array_equal(make().fit(np.asfortranarray(X), y).predict_interval(X), expected)


@pytest.mark.parametrize("rows", [300, 6000])
def test_a_seed_gives_the_same_bits_on_any_threads(make, rows):
    X, y = dirty(rows, 3)
    one, three = (make(n_jobs=count).fit(X, y).predict_interval(X) for count in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_far_rows_get_a_finite_ordered_band_and_are_marked(make):
    X, y = dirty()
    band = make().fit(X, y)
    far = np.array([[0.5, 0.5], [1e300, 0.5], [0.5, -1e308], [-3, 7]])
    lower, upper = band.predict_interval(far).T
    assert np.all((lower > -10) & (lower <= band.predict(far)) & (band.predict(far) <= upper))
    assert np.all(upper < 10)
    assert band.is_extrapolated(far).tolist() == [False, True, True, True]
    assert not band.is_extrapolated(X).any()


def test_is_outlier_agrees_with_the_training_flags(make):
    X, y = dirty()
    band = make().fit(X, y)
    np.testing.assert_array_equal(band.is_outlier(X, y), band.outliers_)
    flags = band.is_outlier([[0.5, 0.5]] * 3, [1.0, -1e308, 4.0])
    assert flags.tolist() == [False, True, True]


def test_columns_in_another_order_are_refused(make):
    X, y = dirty()
    frame = pd.DataFrame(X, columns=["wind", "pitch"])
    band = make().fit(frame, y)
    swapped = frame[["pitch", "wind"]]
    for call in (band.predict_interval, band.is_extrapolated, lambda X: band.is_outlier(X, y)):
        with pytest.raises(ValueError, match="same order"):
            call(swapped)


def test_bad_data_is_refused_and_leaves_no_fit(make):
    X, y = dirty()
    band = make().fit(X, y)
    with pytest.raises((TypeError, ValueError), match="sample_weight"):
        band.fit(X, y, sample_weight=-y)
    with pytest.raises(ValueError, match="NaN"):
        band.fit(X, np.ma.masked_greater(y, 3))
    with pytest.raises(ValueError, match="100000 features"):
        band.fit(np.zeros((3, 100_001)), y[:3])
    with pytest.raises(NotFittedError):
        band.predict_interval(X)


def test_files_and_pickles_give_the_same_band(make, tmp_path):
    X, y = dirty()
    frame = pd.DataFrame(X, columns=["wind (m/s)", "größe"])
    band = make().fit(frame, y)
    band.save(tmp_path / "band.json")
    assert (tmp_path / "band.json").stat().st_size < 30_000
    for copy in (sf.load(tmp_path / "band.json"), pickle.loads(pickle.dumps(band))):
        assert copy.get_params() == band.get_params()
        np.testing.assert_array_equal(copy.predict_interval(frame), band.predict_interval(frame))
        np.testing.assert_array_equal(copy.outliers_, band.outliers_)
        np.testing.assert_array_equal(copy.is_outlier(frame, y), band.outliers_)


def places(node):
    """Each `(container, key)` of a document, but only the first items of long lists."""
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 2)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_a_damaged_file_is_refused_or_gives_a_sane_band(make, tmp_path):
    X, y = dirty()
    path = tmp_path / "band.json"
    make().fit(X, y).save(path)
    document = json.loads(path.read_text())
    refused = 0
    for container, key in places(document):
        good = container[key]
        for container[key] in (None, -1, 0, 1e308, 2**63, float("nan"), []):
            path.write_text(json.dumps(document))
            try:
                bounds = sf.load(path).predict_interval(X[:3])
            except ValueError as error:
                # With no limits, a band is one that had too few rows.
                is_unbounded = key == "limits" and "regular training rows" in str(error)
                assert is_unbounded or f"{path} is damaged" in str(error)
                refused += 1
            else:
                assert np.isfinite(bounds).all() and np.all(bounds[:, 0] <= bounds[:, 1])
        container[key] = good
    assert refused > 250


def test_plots_mark_outliers_and_keep_names_as_text(make):
    X, y = dirty()
    frame = pd.DataFrame(X, columns=["$a_{$", "b"])
    for rows, feature, label in [(frame[["$a_{$"]], None, r"\$a_{\$"), (frame, "b", "b")]:
        band = make().fit(rows, y)
        ax = band.plot(rows, y, feature=feature)
        ax.figure.canvas.draw()
        marks = next(line for line in ax.lines if line.get_label() == "outlier")
        np.testing.assert_array_equal(marks.get_ydata(), y[band.outliers_])
        assert ax.get_xlabel() == label
    assert band.plot(frame, y).get_xlabel() == "prediction"
    with pytest.raises(ValueError, match="feature must be one of"):
        band.plot(frame, y, feature="c")


awkward = st.one_of(
    st.floats(-10, 10),
    st.floats(allow_nan=False, allow_infinity=False),
    st.sampled_from([0.0, 1.0, 5e-324, 1e-300, 1e300, -1.7e308, 1.7e308]),
)


@pytest.mark.parametrize("kind", MAKERS)
@settings(max_examples=120, derandomize=True, deadline=None)
@given(table=arrays(float, st.tuples(st.integers(1, 60), st.integers(2, 5)), elements=awkward))
def test_any_finite_data_gives_a_finite_ordered_band(kind, table):
    X, y = table[:, 1:], table[:, 0]
    band = MAKERS[kind]().set_params(**{"coverage": 0.3} if kind == "coverage" else {}).fit(X, y)
    rows = np.vstack([X, -X])
    (lower, upper), centre = band.predict_interval(rows).T, band.predict(rows)
    assert np.all(np.isfinite(lower) & np.isfinite(upper) & (lower <= centre) & (centre <= upper))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(band)).predict(rows), centre)


def test_a_pipeline_gives_the_interval_and_the_summary_the_outliers(make):
    X, y = dirty()
    pipeline = make_pipeline(StandardScaler(), make()).fit(X, y)
    center, bounds = pipeline.predict(X, return_interval=True)
    assert (center == pipeline.predict(X)).all()
    assert (bounds == pipeline[-1].predict_interval(pipeline[0].transform(X))).all()
    assert f"120 rows, {pipeline[-1].outliers_.sum()} outliers" in pipeline[-1].summary()
    with pytest.raises(NotFittedError):
        make().summary()


@pytest.mark.parametrize("noise", ["normal", "exponential"])
def test_one_fit_gives_any_coverage(noise, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 6, (30_000, 1))
    y = np.sin(X[:, 0]) + (0.1 + 0.05 * X[:, 0]) * getattr(rng, noise)(size=len(X))
    sf.IntervalRegressor(0.9, random_state=0).fit(X[:5000], y[:5000]).save(tmp_path / "band.json")
    band, levels = sf.load(tmp_path / "band.json"), [0.05, 0.5, 0.8, 0.899, 0.9, 0.901, 0.99]
    lower, upper = np.transpose([band.predict_interval(X[5000:], level) for level in levels])
    covered = np.mean((y[5000:] >= lower.T) & (y[5000:] <= upper.T), axis=1)
    assert (abs(covered - levels) < 0.05 * np.sqrt(np.multiply(levels, 1 - np.array(levels)))).all()
    assert (np.diff(lower) <= 0).all() and (np.diff(upper) >= 0).all()
    assert (band.predict_interval(X, 0.9) == band.predict_interval(X)).all()
    for message, level in ("needs at least 9999 regular", 0.9999), ("a share above 0", 95):
        with pytest.raises(ValueError, match=message):
            band.predict_interval(X, level)


def test_sparse_is_dense(make):
    X, y = dirty()
    X[X < 0.3] = 0
    dense, band = make().fit(X, y), make().fit(csc_array(X), y)
    assert (band.predict_interval(csc_array(X)) == dense.predict_interval(X)).all()
    assert (band.is_outlier(csc_array(X), y) == dense.outliers_).all()
    assert not band.is_extrapolated(csc_array(X)).any()
