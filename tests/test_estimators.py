"""What every scikit-learn estimator of ours shares."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils.validation import check_is_fitted

import steadfit as sf

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["load", "speed"])
Y = X.load + np.random.default_rng(1).normal(0, 0.1, 60)
MAKERS = {
    "rank": sf.RankRegressor,
    "coverage": lambda: sf.IntervalRegressor(0.8),
    "envelope": lambda: sf.EnvelopeRegressor(search=sf.GA(10, 20)),
}


@pytest.fixture(params=MAKERS)
def estimator(request):
    return MAKERS[request.param]()


def assert_not_fitted(estimator):
    assert not [name for name in vars(estimator) if name.endswith("_")]
    for call in check_is_fitted, lambda it: it.predict(X), lambda it: it.plot(X, Y):
        with pytest.raises(NotFittedError):
            call(estimator)


class Interrupts:
    def __array__(self, *_, **__):
        raise KeyboardInterrupt


@pytest.mark.parametrize("was_fitted", [False, True])
@pytest.mark.parametrize("fault", ["data", "setting", "interrupt"])
def test_after_a_failed_fit_it_is_not_fitted(estimator, fault, was_fitted):
    if was_fitted:
        estimator.fit(X, Y)
    y = {"data": Y * np.nan, "setting": Y, "interrupt": Interrupts()}[fault]
    estimator.set_params(n_jobs=0 if fault == "setting" else 1)
    with pytest.raises(KeyboardInterrupt if fault == "interrupt" else ValueError):
        estimator.fit(X[["speed", "load"]], y)
    assert_not_fitted(estimator)
    assert estimator.set_params(n_jobs=1).fit(X, Y).predict(X).shape == (60,)


def test_a_rank_fit_that_fails_late_is_not_fitted():
    fit = sf.RankRegressor().fit(X, Y)
    with pytest.raises(ValueError, match="more rows than"):
        fit.fit(X[:2], Y[:2])
    assert_not_fitted(fit)
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="collinear"):
        fit.fit(X.assign(speed=X.load), Y)
    assert_not_fitted(fit)
    for call in fit.conf_int, fit.summary, lambda: fit.covariance_, lambda: fit.pvalues_:
        with pytest.raises(NotFittedError):
            call()


def test_numpys_global_state_serves_as_a_random_state(estimator):
    answers = []
    for state in None, np.random:
        np.random.seed(0)  # noqa: NPY002
        answers.append(estimator.set_params(random_state=state).fit(X, Y).predict(X))
    assert_array_equal(*answers)


@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_a_response_may_be_a_frame_with_a_column_called_name(estimator):
    y = Y.to_frame("name")
    assert estimator.fit(X, y).plot(X, y).figure.axes[0].get_ylabel() == "name"


def test_a_grid_search_reaches_the_settings_of_the_search():
    search = sf.GA(10, 20)
    grid = GridSearchCV(sf.EnvelopeRegressor(search=search), {"search__population": [12]}, cv=2)
    assert grid.fit(X, Y).best_estimator_.search == sf.GA(12, 20) and search == sf.GA(10, 20)
    changed = sf.EnvelopeRegressor().set_params(search__generations=7, hidden=2)
    assert (changed.search, changed.hidden) == (sf.GA(generations=7), 2)
    with pytest.raises(ValueError, match="'population'"):
        changed.set_params(search__size=3)
