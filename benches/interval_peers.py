"""The bands that ours is compared with. Each takes the training rows and returns a predictor."""

import numpy as np
from lightgbm import LGBMRegressor
from mapie.regression import ConformalizedQuantileRegressor
from quantile_forest import RandomForestQuantileRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import SplineTransformer, StandardScaler

FOLDS = 5


def boosting(**settings):
    return LGBMRegressor(n_jobs=1, verbose=-1, random_state=0, **settings)


def least_absolute(basis, y):
    """The fitted values of a median regression, by reweighted least squares."""
    weights = np.ones(len(y))
    for _ in range(12):
        fitted = Ridge(1e-3).fit(basis, y, sample_weight=weights / weights.mean()).predict(basis)
        weights = 1 / np.maximum(np.abs(y - fitted), 1e-3 * y.std())
    return fitted


def expert(X, y, coverage):
    """A median fit, a 4-sigma local-MAD filter, and a locally scaled cross-conformal band.

    One feature is fitted by splines, and several by LightGBM.
    """
    if X.shape[1] == 1:
        features = SplineTransformer(n_knots=8).fit(X)
        residuals = y - least_absolute(features.transform(X), y)
        make_centre, make_scale = (lambda: Ridge(1e-2)), (lambda: Ridge(1.0))
    else:
        features = StandardScaler().fit(X)
        residuals = y - boosting(objective="l1", n_estimators=200).fit(X, y).predict(X)
        make_centre = lambda: boosting(n_estimators=300, num_leaves=15, min_child_samples=10)  # noqa: E731
        make_scale = lambda: boosting(n_estimators=30, num_leaves=4)  # noqa: E731
    scaled = StandardScaler().fit_transform(X)
    near = NearestNeighbors(n_neighbors=min(50, len(y) // 2)).fit(scaled).kneighbors()[1]
    spread = 1.4826 * np.median(np.abs(residuals)[near], axis=1)
    floor = 0 if X.shape[1] == 1 else 2 * np.median(spread)
    kept = np.abs(residuals) < 4 * np.maximum(spread, floor)
    basis, y = features.transform(X[kept]), y[kept]

    errors = np.empty(len(y))
    for fold in range(FOLDS):
        held = np.arange(len(y)) % FOLDS == fold
        errors[held] = np.abs(
            y[held] - make_centre().fit(basis[~held], y[~held]).predict(basis[held])
        )
    centre, scale = make_centre().fit(basis, y), make_scale().fit(basis, errors)

    def local_scale(basis):
        return np.maximum(scale.predict(basis), 0.1 * errors.mean())

    reach = np.quantile(errors / local_scale(basis), min(coverage * (1 + 1 / len(y)), 1))

    def predict(X):
        basis = features.transform(X)
        return centre.predict(basis)[:, None] + np.outer(local_scale(basis), [-reach, reach])

    return predict


def mapie(X, y, coverage):
    """Conformalized quantile regression on LightGBM, with a third of the rows held out."""
    held = np.arange(len(y)) % 3 == 0
    band = ConformalizedQuantileRegressor(
        boosting(objective="quantile", alpha=0.5), confidence_level=coverage
    )
    band.fit(X[~held], y[~held]).conformalize(X[held], y[held])
    return lambda X: np.sort(band.predict_interval(X, symmetric_correction=True)[1][:, :, 0])


def quantile_boosting(X, y, coverage):
    """The same for frames, with 200 trees for each bound and a quarter of the rows held out."""
    held = np.arange(len(y)) % 4 == 0
    models = [
        boosting(objective="quantile", alpha=alpha, n_estimators=200).fit(X[~held], y[~held])
        for alpha in ((1 - coverage) / 2, (1 + coverage) / 2)
    ]

    def bounds(X):
        return np.column_stack([model.predict(X) for model in models])

    misses = np.max((bounds(X[held]) - y[held, None]) * [1, -1], axis=1)
    reach = np.quantile(misses, min(coverage * (1 + 1 / len(misses)), 1), method="higher")
    return lambda X: np.sort(bounds(X) + np.array([-reach, reach]))


def quantile_forest(X, y, coverage):
    forest = RandomForestQuantileRegressor(min_samples_leaf=5, random_state=0).fit(X, y)
    return lambda X: forest.predict(X, quantiles=[(1 - coverage) / 2, (1 + coverage) / 2])


PEERS = {"expert": expert, "MAPIE": mapie, "quantile-forest": quantile_forest}
