"""RankRegressor against linear programs, R's Rfit, and data with known outliers."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.utils.estimator_checks import check_estimator

import steadfit as sf
from steadfit.regression.rank import SCORES

RFIT_SCORES = {
    "wscores": "wilcoxon",
    "nscores": "normal",
    "bentscores1": "bent_right",
    "bentscores3": "bent_left",
    "bentscores4": "bent",
}


def all_rows(scores="wilcoxon"):
    return sf.RankRegressor(scores, high_breakdown=False)


def table(n, p, seed=0):
    """Every true coefficient is 1, and the intercept is 2."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, 2 + X.sum(axis=1) + rng.normal(size=n)


def least_absolute_sum(A, b):
    return -linprog(-b, A_eq=A.T, b_eq=np.zeros(A.shape[1]), bounds=(-1, 1)).fun


@pytest.fixture(scope="module")
def rfit(data_dir):
    cases = json.loads((data_dir / "rfit_reference.json").read_text())["cases"]
    for case in cases.values():
        frame = pd.DataFrame(case["data"])
        case["pair"] = frame[case["predictors"]], frame[case["response"]]
    return cases


@pytest.mark.parametrize("name", RFIT_SCORES)
def test_agrees_with_rfit(rfit, name):
    for case in rfit.values():
        fit, expected = all_rows(RFIT_SCORES[name]).fit(*case["pair"]), case["fits"][name]
        assert -2e-4 < fit.dispersion_ / expected["dispersion"] - 1 < 1e-11
        if name == "wscores":
            assert abs(fit.dispersion_ - case["wilcoxon_exact_lp"]["dispersion"]) < 1e-8
        assert_allclose([fit.intercept_stderr_, *fit.stderr_], expected["std_errors"], rtol=0.05)
        tests = [(None, expected["drop_overall"])]
        if "drop_nested" in expected:
            tests.append((expected["drop_nested"]["dropped"], expected["drop_nested"]))
        for columns, theirs in tests:
            ours = fit.drop_test(*case["pair"], columns)
            assert ours.df == (theirs["df1"], theirs["df2"])
            assert ours.statistic == pytest.approx(theirs["F"], rel=0.055, abs=1e-3)
            assert ours.pvalue == pytest.approx(theirs["p"], abs=0.02)


@pytest.mark.parametrize("seed", range(10))
def test_the_default_resists_the_classic_leverage_points(rfit, seed):
    for name, outliers, tolerance in ("starsCYG", [10, 19, 29, 33], 0.1), ("hbk", range(10), 0.01):
        fit = sf.RankRegressor(random_state=seed).fit(*rfit[name]["pair"])
        assert_array_equal(np.flatnonzero(fit.outliers_), outliers)
        assert_allclose(fit.coef_, rfit[name]["lmrob"][1:], atol=tolerance)


@pytest.mark.filterwarnings("ignore:X has columns")
@pytest.mark.parametrize("kind", ["smooth", "tied", "dummies", "far rows"])
@pytest.mark.parametrize(("n", "p"), [(6, 3), (10, 7), (25, 1), (25, 12), (60, 5)])
def test_reaches_the_optimum_of_the_linear_program(kind, n, p):
    X, y = table(n, p, seed=n + p)
    if kind in ("tied", "dummies"):
        X, y = X.round() if kind == "tied" else 1.0 * (X > 0.3), y.round()
    if kind == "far rows":
        X[:2] *= 1e4
    i, j = np.triu_indices(n, 1)
    wilcoxon = least_absolute_sum(X[i] - X[j], y[i] - y[j]) * np.sqrt(3 / (n * (n - 1)))
    sign = least_absolute_sum(np.c_[np.ones(n), X], y) * np.sqrt((n + 1) / (n - n % 2))
    for scores, optimum in ("wilcoxon", wilcoxon), ("sign", sign):
        assert all_rows(scores).fit(X, y).dispersion_ == pytest.approx(optimum, rel=1e-8, abs=1e-9)


@pytest.mark.parametrize(("n", "tolerance"), [(50, 1e-9), (3000, 1e-3)])
def test_tau_matches_the_sum_over_all_pairs(n, tolerance):
    X, y = table(n, 2)
    fit = all_rows().fit(X, y)
    errors = y - fit.predict(X)
    gaps = np.abs(np.subtract(*errors[np.array(np.triu_indices(n, 1))]))
    window = np.quantile(gaps, 0.8, method="averaged_inverted_cdf") / np.sqrt(n)
    central = np.mean(np.abs(errors) < 2 * 1.4826 * np.median(np.abs(errors)))
    tau = 2 * window / np.mean(gaps <= window) / np.sqrt(12 * (n - 1) / n)
    tau *= np.sqrt(n / (n - 2)) * (1 + 2 / n * (1 - central) / central)
    assert fit.tau_ == pytest.approx(tau, rel=tolerance)
    centred = X - X.mean(axis=0)
    assert_allclose(fit.covariance_[1:, 1:], fit.tau_**2 * np.linalg.inv(centred.T @ centred))


@pytest.mark.parametrize("high_breakdown", [True, False])
@pytest.mark.parametrize("outliers", [0, 10])
def test_intervals_cover_and_little_efficiency_is_lost(high_breakdown, outliers):
    covered, ours, ideal = [], [], []
    for seed in range(600):
        X, y = table(100, 3, seed)
        ideal.append(np.linalg.lstsq(np.c_[X, np.ones(100)], y, rcond=None)[0][:3] - 1)
        y[:outliers] += 15
        fit = sf.RankRegressor(high_breakdown=high_breakdown).fit(X, y)
        covered.append(np.prod(fit.conf_int() - 1, axis=1) < 0)
        ours.append(fit.coef_ - 1)
    assert 0.93 < np.mean(covered) < 0.97
    assert outliers or np.var(ideal) / np.var(ours) > 0.9


@pytest.mark.parametrize("n", [200, 6000])
@pytest.mark.parametrize("kind", ["one side", "leverage", "codes", "powers", "categories"])
def test_finds_a_quarter_of_outliers(kind, n):
    rng, bad = np.random.default_rng(n), slice(n // 4)
    X = rng.normal(size=(n, 5))
    if kind == "powers":
        X = rng.uniform(size=(n, 1)) ** np.arange(1, 6)
    if kind == "categories":
        X[:, 1:] = 30 * (rng.integers(5, size=(n, 1)) == np.arange(4))
    y = X.sum(axis=1) + rng.normal(size=n)
    if kind == "leverage":
        X[bad, 0] += 10
        y[bad] += 25
    elif kind == "codes":
        X[: n // 8, 1], y[n // 8 : n // 4] = -9999, 1e300
    else:
        y[bad] += 20
    fit = sf.RankRegressor().fit(X, y)
    assert fit.outliers_[bad].all() and fit.outliers_[n // 4 :].mean() < 0.01
    assert (np.abs(fit.coef_ - 1) < 4 * fit.stderr_).all()


def test_coarse_readings_are_not_taken_for_a_flat_line():
    X, y = table(500, 1)
    readings = (0.4 * (y - 2)).round()
    readings[:10] = 99
    fit = sf.RankRegressor().fit(X, readings)
    assert np.mean(readings == 0) > 0.5 and fit.outliers_.sum() < 15
    assert fit.coef_[0] == pytest.approx(0.4, abs=0.08)


@pytest.mark.parametrize("high_breakdown", [True, False])
def test_few_rows_a_coefficient_give_no_false_outliers_or_precision(high_breakdown):
    for seed in range(5):
        fit = sf.RankRegressor(high_breakdown=high_breakdown).fit(*table(60, 40, seed))
        assert not fit.outliers_.any() and 0.6 < fit.tau_ < 1.8


def test_a_rare_category_keeps_its_coefficient():
    X, y = table(50_000, 2)
    X[:, 1] = np.arange(len(y)) % 2500 == 0
    y = 2 + X[:, 0] + 40 * X[:, 1] + np.random.default_rng(1).normal(size=len(y))
    for seed in range(4):
        fit = sf.RankRegressor(random_state=seed).fit(X, y)
        assert fit.coef_[1] == pytest.approx(40, abs=1)


@pytest.mark.parametrize("high_breakdown", [True, False])
@pytest.mark.parametrize("scores", SCORES)
def test_a_zero_mad_and_a_constant_response(scores, high_breakdown):
    x, model = np.arange(1.0, 17), sf.RankRegressor(scores, high_breakdown=high_breakdown)
    if high_breakdown or scores != "bent_left":
        fit = model.fit(x[:, None], np.where(x < 16, x, 1000))
        assert fit.coef_[0] == pytest.approx(1, abs=1e-11)
        assert np.flatnonzero(fit.outliers_).tolist() == [15]
    fit = model.fit(x[:, None], np.full(16, 7.0))
    assert (fit.coef_[0], fit.intercept_, fit.stderr_[0], fit.outliers_.sum()) == (0, 7, 0, 0)
    assert "p = 1" in fit.summary()


@pytest.mark.parametrize("high_breakdown", [True, False])
def test_collinear_columns_are_named_and_do_no_harm(high_breakdown):
    X, y = table(80, 2)
    y[:5] += 30
    model = sf.RankRegressor(high_breakdown=high_breakdown)
    expected = model.fit(X, y).predict(X)
    frame = pd.DataFrame({"a": X[:, 0], "one": 0.1, "b": X[:, 1], "sum": X @ [0.3, 7] + 1e6})
    with pytest.warns(UserWarning, match="collinear.*: one, sum"):
        model.fit(frame, y)
    assert_allclose(model.predict(frame), expected, atol=1e-6)
    assert np.isnan(model.stderr_).tolist() == [False, True, False, True]
    with pytest.raises(ValueError, match="nothing to test"):
        model.drop_test(frame, y, "sum")


def test_nearly_collinear_columns_are_kept():
    years = np.linspace(1950, 2020, 300)
    y = ((years - 1985) / 20) ** 4 + np.random.default_rng(0).normal(size=300)
    raw, centred = (x[:, None] ** np.arange(1, 5) for x in (years, years - 1985))
    for model in all_rows(), sf.RankRegressor():
        assert_allclose(
            model.fit(raw, y).predict(raw), model.fit(centred, y).predict(centred), atol=1e-3
        )


@pytest.mark.parametrize(("unit_x", "unit_y"), [(1e-9, 1e9), (1e300, 1e300), (1e-300, 1e-290)])
def test_units_do_not_matter(unit_x, unit_y):
    X, y = table(60, 2)
    y[:6] += 20
    plain, scaled = sf.RankRegressor().fit(X, y), sf.RankRegressor().fit(X * unit_x, y * unit_y)
    assert_allclose(scaled.coef_, plain.coef_ * unit_y / unit_x, rtol=1e-8)
    assert_allclose(scaled.stderr_, plain.stderr_ * unit_y / unit_x, rtol=1e-6)
    assert_array_equal(scaled.outliers_, plain.outliers_)
    shifted = sf.RankRegressor().fit(X + 1e9, y + 1e9)
    assert shifted.dispersion_ == pytest.approx(plain.dispersion_, rel=1e-7)
    assert_allclose(shifted.coef_, plain.coef_, atol=0.03 * plain.stderr_.min())


def test_threads_do_not_change_a_bit():
    X, y = table(60_000, 8)
    y[::9] += 12
    one, three = (sf.RankRegressor(n_jobs=jobs).fit(X, y) for jobs in (1, 3))
    assert_array_equal(one.coef_, three.coef_)
    assert_array_equal(one.stderr_, three.stderr_)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("high_breakdown", [True, False])
def test_passes_the_checks_of_scikit_learn(high_breakdown):
    check_estimator(sf.RankRegressor(high_breakdown=high_breakdown))


def test_errors_name_their_cause():
    X, y = table(30, 3)
    fit = sf.RankRegressor().fit(X, y)
    for message, call in {
        "more rows than parameters": lambda: sf.RankRegressor().fit(X[:4], y[:4]),
        "limit is 2000": lambda: sf.RankRegressor().fit(np.ones((3, 2001)), y[:3]),
        "'wilcoxon', 'sign'": lambda: sf.RankRegressor("wilcox").fit(X, y),
        "high_breakdown": lambda: sf.RankRegressor(high_breakdown="no").fit(X, y),
        "overflows": lambda: sf.RankRegressor().fit(X * 1e-300, y * 1e300),
        "level": lambda: fit.conf_int(95),
        "that fit was given": lambda: fit.drop_test(X, y[::-1], 0),
        "column's position": lambda: fit.drop_test(X, y, 3),
        "30 rows": lambda: fit.plot(X[:9], y[:9]),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_files_and_pickles_keep_everything(tmp_path):
    X, y = table(40, 2)
    y[3] = 99
    frame = pd.DataFrame(X, columns=["cost in $^$", "b"])
    fit = sf.RankRegressor("bent").fit(frame, y)
    fit.save(tmp_path / "fit.json")
    for copy in sf.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit)):
        assert copy.summary() == fit.summary() and copy.get_params() == fit.get_params()
        assert copy.drop_test(frame, y, "b") == fit.drop_test(frame, y, "b")
        assert_array_equal(copy.covariance_, fit.covariance_)
        assert_array_equal(copy.predict(frame), fit.predict(frame))
    line = frame.iloc[:, :1]
    figure = sf.RankRegressor().fit(line, y).plot(line, y)
    figure.canvas.draw()
    assert figure.axes[0].lines[1].get_ydata().tolist() == [99]

    document = json.loads((tmp_path / "fit.json").read_text())
    fitted = document["content"]["fitted"]
    for key in fitted:
        for damage in None, "text", -1, [[1]], [-1, -1, -1], 1e999:
            if (key, damage) not in [("params", [-1, -1, -1]), ("noise", None), ("weights", None)]:
                document["content"]["fitted"] = fitted | {key: damage}
                (tmp_path / "bad.json").write_text(json.dumps(document))
                with pytest.raises(ValueError, match="damaged"):
                    sf.load(tmp_path / "bad.json")


NUMBERS = st.sampled_from([0, 1, -1, 1e300, -1e300, 1e-300, 5e-324]) | st.floats(-9, 9)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    arrays(float, st.tuples(st.integers(1, 30), st.integers(2, 5)), elements=NUMBERS),
    st.sampled_from(SCORES),
    st.booleans(),
)
def test_any_table_gives_a_sound_fit_or_a_clear_error(data, scores, high_breakdown):
    X, y = data[:, 1:], data[:, 0]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X has columns")
        try:
            fit = sf.RankRegressor(scores, high_breakdown=high_breakdown).fit(X, y)
        except ValueError as error:
            sizes = np.abs(data[data != 0])
            if len(y) <= X.shape[1] + 1:
                assert "more rows than" in str(error)
            else:
                assert "overflows" in str(error) and (np.abs(np.log10(sizes)) > 100).any()
            return
    assert np.isfinite(fit.coef_).all() and not (fit.stderr_ < 0).any() and fit.df_resid_ > 0
    if not high_breakdown:
        assert fit.dispersion_ <= fit._null_dispersion + 1e-6 * np.abs(y).max() + 1e-300
    assert fit.summary()


WEIGHTS = st.sampled_from([0, 1, 1, 2, 7, 0.3, 1e-300, 1e11, 1e300])


@pytest.mark.filterwarnings("ignore::steadfit.FitWarning")
@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.data(), st.integers(3, 60), st.sampled_from(SCORES), st.booleans())
def test_any_weights_give_a_sound_fit_or_too_few_rows(data, rows, scores, high_breakdown):
    table = data.draw(arrays(float, (rows, 3), elements=st.integers(0, 3) | st.floats(1e-3, 9)))
    weights = data.draw(arrays(float, rows, elements=WEIGHTS).filter(np.any))
    X, y = table[:, 1:], table[:, 0]
    try:
        fit = sf.RankRegressor(scores, high_breakdown=high_breakdown).fit(X, y, weights)
    except ValueError as error:
        assert "more rows than" in str(error) and np.sum(weights > 1e-290 * weights.max()) <= 3
        return
    assert np.isfinite(fit.coef_).all() and not (fit.stderr_ < 0).any() and fit.summary()
