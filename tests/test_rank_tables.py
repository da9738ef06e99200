"""RankRegressor on tables as users hold them: weighted, sparse, and with categories."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from test_rank import SCORES, table

import steadfit as sf


@pytest.mark.parametrize("high_breakdown", [True, False])
@pytest.mark.parametrize("scores", SCORES)
def test_a_whole_weight_is_a_number_of_copies(scores, high_breakdown):
    X, y = table(80, 3)
    y[:6] += 25
    weights = np.random.default_rng(0).integers(0, 4, 80)
    rows = np.arange(80).repeat(weights)
    model = sf.RankRegressor(scores, high_breakdown=high_breakdown)
    copied = pickle.loads(pickle.dumps(model.fit(X[rows], y[rows])))
    model.fit(X, y, sample_weight=weights)
    assert model.dispersion_ == pytest.approx(copied.dispersion_, rel=1e-8)
    assert_allclose(model.predict(X), copied.predict(X), atol=2e-3)
    assert_allclose(model.stderr_, copied.stderr_, rtol=0.05)
    assert model.df_resid_ == copied.df_resid_ and not model.outliers_[weights == 0].any()
    assert_array_equal(model.outliers_[rows], copied.outliers_)
    tests = model.drop_test(X, y, 0), copied.drop_test(X[rows], y[rows], 0)
    assert tests[0].statistic == pytest.approx(tests[1].statistic, rel=0.05)


def test_a_table_of_frequencies_is_its_rows():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 3, 3000)
    y = np.clip(np.round(3 + 0.3 * x + rng.normal(size=3000)), 1, 6)
    cells, counts = np.unique(np.c_[x, y], axis=0, return_counts=True)
    rows, grouped = sf.RankRegressor().fit(x[:, None], y), sf.RankRegressor()
    grouped.fit(cells[:, :1], cells[:, 1], counts)
    assert_allclose(grouped.conf_int(), rows.conf_int(), atol=0.2 * rows.stderr_[0])


@pytest.mark.parametrize("high_breakdown", [True, False])
def test_other_weights_only_compare_rows_and_intervals_cover(high_breakdown):
    model, hits = sf.RankRegressor(high_breakdown=high_breakdown), []
    for seed in range(300):
        (X, y), weights = (
            table(150, 2, seed),
            np.random.default_rng([seed, 1]).lognormal(0, 0.7, 150),
        )
        hits.append(np.prod(model.fit(X, y, weights).conf_int() - 1, axis=1) < 0)
    assert 0.92 < np.mean(hits) < 0.98
    expected = model.conf_int()
    assert_allclose(model.fit(X, y, 1e-7 * weights).conf_int(), expected, atol=1e-6)
    assert 0 <= model.drop_test(X, y, 1).pvalue < 1e-6


def test_next_to_no_weight_is_next_to_no_say():
    X, y = table(300, 2)
    y[100:] = 40 - 5 * X[100:, 0]
    fit = sf.RankRegressor().fit(X, y, np.where(np.arange(300) < 100, 1, 1e-9))
    assert_allclose(fit.coef_, sf.RankRegressor().fit(X[:100], y[:100]).coef_, atol=0.03)


@pytest.mark.parametrize(
    "weights", [[1] * 9, [-1] + [1] * 9, [0] * 10, [np.nan] * 10, [[1, 1]] * 10]
)
def test_bad_weights_are_named(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        sf.RankRegressor().fit(*table(10, 1), sample_weight=weights)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_is_dense(form):
    X, y = table(200, 4)
    X[X < 0.5] = 0
    dense, fit = sf.RankRegressor().fit(X, y), sf.RankRegressor().fit(form(X), y)
    assert_array_equal(fit.coef_, dense.coef_)
    assert_allclose(fit.predict(form(X)), dense.predict(X))
    assert fit.drop_test(form(X), y, 0) == dense.drop_test(X, y, 0)
    with pytest.raises(ValueError, match="limit"):
        sf.RankRegressor().fit(form((10**5, 10**5)), np.zeros(10**5))


def shops():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": rng.choice(["east", "north", "$west"], 300)})
    frame["size"], frame["open"] = rng.normal(size=300), rng.random(300) < 0.5
    y = (
        frame["size"]
        + frame.shop.map({"east": 2, "north": 5, "$west": 0})
        + rng.normal(0, 0.2, 300)
    )
    return frame, y.to_numpy()


FORMS = {
    "text": lambda frame: frame,
    "objects": lambda frame: frame.astype({"shop": object}),
    "category": lambda frame: frame.astype({"shop": "category"}),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "polars category": lambda frame: pl.from_pandas(frame).cast({"shop": pl.Categorical}),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_categories_are_indicators_with_names(form, tmp_path):
    frame, y = shops()
    by_hand = np.c_[frame.shop == "east", frame.shop == "north", frame[["size", "open"]]]
    expected = sf.RankRegressor().fit(by_hand.astype(float), y)
    fit = sf.RankRegressor().fit(form(frame), y)
    fit.save(tmp_path / "fit.json")
    for model in fit, sf.load(tmp_path / "fit.json"):
        assert model.coef_names_ == ["shop[east]", "shop[north]", "size", "open"]
        assert_array_equal(model.conf_int(), expected.conf_int())
        assert_allclose(model.predict(form(frame[:2])), expected.predict(by_hand[:2].astype(float)))
        assert model.summary() == fit.summary() and "shop[north]" in model.summary()
        assert model.drop_test(form(frame), y, "shop").df[0] == 2
        assert model.drop_test(frame, y, "shop[east]").pvalue == pytest.approx(model.pvalues_[0])
    fit.plot(form(frame), y).canvas.draw()


def test_levels_that_are_ordered_missing_or_new():
    frame, y = shops()
    frame["shop"] = pd.Categorical(
        frame.shop.where(frame.shop != "$west"), ["north", "closed", "east"]
    )
    fit = sf.RankRegressor().fit(frame, y)
    assert fit.coef_names_[:2] == ["shop[east]", "shop[(missing)]"]
    assert_allclose(fit.coef_[:2], [-3, -5], atol=0.1)
    with pytest.warns(sf.FitWarning, match=r"average level: shop\[south\]"):
        assert fit.predict(frame.assign(shop="south")).mean() == pytest.approx(
            fit.predict(frame).mean()
        )
    with pytest.raises(ValueError, match="same order"):
        fit.predict(frame.iloc[:, ::-1])
    with pytest.raises(ValueError, match=r"size\[0\] is nan"):
        fit.predict(frame.assign(size=np.nan))
    with pytest.raises(ValueError, match="'id' has 300 different labels"):
        fit.fit(frame.assign(id=frame.index.astype(str)), y)
    assert fit.fit(frame[["size"]].to_numpy(), y).coef_names_ == ["x0"]
