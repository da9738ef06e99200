"""What every scikit-learn estimator of ours shares: validation, threads, seeds and files."""

import os
from abc import ABCMeta, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import (
    check_array,
    check_is_fitted,
    check_random_state,
    check_X_y,
    validate_data,
)

from ._arrays import MAX_VALUES, Flags, Floats, as_floats, as_vector, require_finite
from ._core import kernels
from ._format import document
from ._frames import Category, encode, find_categories
from ._labels import is_frame
from ._settings import seed_from, thread_count


def _unmasked(values: Any, name: str) -> Any:
    # scikit-learn would drop the mask, and use what lies under it.
    return as_floats(values, name) if isinstance(values, np.ma.MaskedArray) else values


def _is_plain(values: Any, ndim: int) -> bool:
    """Whether `values` needs none of scikit-learn's conversions, which outlast a small fit."""
    return kernels.is_plain_and_finite(values) and values.ndim == ndim


def as_dense(X: Any) -> Any:
    if not issparse(X):
        return X
    if X.shape[0] * X.shape[1] > MAX_VALUES:
        raise ValueError(f"X has shape {X.shape}, and the limit is {MAX_VALUES:,} cells")
    return as_floats(X.toarray(), "X")


def checked_weights(weights: Any, rows: int) -> Floats | None:
    """`sample_weight` as an array of our own."""
    if weights is None:
        return None
    weights = np.full(rows, weights) if np.isscalar(weights) else weights
    values = require_finite(as_vector(weights, "sample_weight"), "sample_weight").copy()
    if len(values) != rows:
        raise ValueError(f"sample_weight has {len(values)} entries for {rows} rows")
    if values.min() < 0 or values.max() == 0:
        raise ValueError("sample_weight must not be negative, and not all weights may be zero")
    return values


class Estimator(RegressorMixin, BaseEstimator, metaclass=ABCMeta):  # type: ignore[misc]
    """A regressor that validates by scikit-learn's rules, and saves as a model file."""

    #: The kind that a model file names.
    _KIND: ClassVar[str]

    #: Whether X may have NaN, and whether rare levels of its categories are left out.
    _TAKES_MISSING: ClassVar[bool] = False

    #: The columns of X that held labels.
    _categories: Sequence[Category] = ()

    n_jobs: Any
    random_state: Any
    n_features_in_: int
    outliers_: Flags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "outliers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self._TAKES_MISSING
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        """Fits the model, and finds the outliers among the rows.

        If it fails or is interrupted, the estimator is left not fitted.

        Args:
            X: The features: an array of shape `(n, features)`, a sparse matrix, or a frame.
            y: The response, of shape `(n,)`.

        Returns:
            The estimator itself.

        Raises:
            ValueError: if a value is NaN or infinite, a setting is out of range, or the rows are
                too few for the model.
        """
        with self._fitting():
            self._fit(X, y)
        return self

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            # Otherwise the old fit would answer under the new columns' names.
            for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
                delattr(self, name)
            raise

    @abstractmethod
    def _fit(self, X: Any, y: Any) -> None:
        """Checks the settings and the data, and sets the fitted attributes."""

    def _feature_names(self) -> list[str]:
        numbered = (f"x{column}" for column in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _find_categories(self, X: Any, sample_weight: Any = None) -> None:
        self._categories = []
        if is_frame(X) and len(X):
            weights = checked_weights(sample_weight, len(X))
            self._categories = find_categories(X, weights, common=self._TAKES_MISSING)

    def _checked_pairs(self, X: Any, y: Any, *, reset: bool) -> tuple[Any, Floats]:
        """X, C-ordered or sparse, and a finite y. `reset` records X's columns; else they match."""
        if not reset:
            check_is_fitted(self)
        if _is_plain(X, 2) and _is_plain(y, 1) and len(X) == len(y) and not self._categories:
            if reset:
                self.n_features_in_ = X.shape[1]
                self.__dict__.pop("feature_names_in_", None)
            else:
                validate_data(self, X, reset=False, skip_check_array=True)
            return as_floats(X, "X"), as_floats(y, "y")
        y, rules = _unmasked(y, "y"), {"y_numeric": True} | self._rules()
        if self._needs_encoding(X):
            X, y = check_X_y(self._encoded(X, reset), y, estimator=self, **rules)
        else:
            X, y = validate_data(self, _unmasked(X, "X"), y, reset=reset, **rules)
        return self._as_floats(X), require_finite(as_floats(y, "y"), "y")

    def _checked_rows(self, X: Any) -> Any:
        """X, C-ordered or sparse, with the columns that `fit` saw."""
        check_is_fitted(self)
        if self._needs_encoding(X):
            return check_array(self._encoded(X, False), input_name="X", **self._rules())
        plain = _is_plain(X, 2)
        X = _unmasked(X, "X")
        X = validate_data(self, X, reset=False, skip_check_array=plain, **self._rules())
        return as_floats(X, "X") if plain else self._as_floats(X)

    def _rules(self) -> dict[str, Any]:
        finite = "allow-nan" if self._TAKES_MISSING else True
        return {"accept_sparse": "csr", "ensure_all_finite": finite}

    def _as_floats(self, X: Any) -> Any:
        # scikit-learn leaves objects unchecked, and a long double may overflow.
        if issparse(X):
            return X
        if X.dtype == float:
            return as_floats(X, "X")
        return check_array(as_floats(X, "X"), input_name="X", **self._rules())

    def _needs_encoding(self, X: Any) -> bool:
        return bool(self._categories)

    def _encoded(self, X: Any, reset: bool) -> Floats:
        validate_data(self, X, reset=reset, skip_check_array=True)
        return self._encode(X)

    def _encode(self, X: Any) -> Floats:
        return encode(X, self._feature_names(), self._categories)

    def _threads(self) -> int | None:
        """`n_jobs` for the core. As in joblib, -2 leaves one core free, -3 two, and so on."""
        if isinstance(self.n_jobs, int | np.integer) and self.n_jobs < -1:
            from joblib import cpu_count

            return max(int(cpu_count() + 1 + self.n_jobs), 1)
        return thread_count(self.n_jobs, "n_jobs")

    def _seed(self) -> int:
        """The seed of one fit. As in scikit-learn, `None` draws from NumPy's global state."""
        state = self.random_state
        if state is None or state is np.random:
            state = check_random_state(state)
        return seed_from(state, "random_state")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the fitted estimator as a small JSON file, which `steadfit.load` reads back.

        Args:
            path: Where to write. A file that is already there is replaced in one step.

        Raises:
            NotFittedError: if `fit` has not been called.
        """
        check_is_fitted(self)
        content = {
            "settings": self._saved_settings(),
            "n_features": self.n_features_in_,
            "feature_names": getattr(self, "feature_names_in_", None),
            "fitted": self._saved_fit() | {"outliers": self.outliers_},
        }
        document.write(path, self._KIND, content)

    @classmethod
    def _from_saved(cls, content: dict[str, Any]) -> Self:
        estimator = cls(**content["settings"])
        estimator._threads()
        estimator.n_features_in_ = content["n_features"]
        if content["feature_names"] is not None:
            estimator.feature_names_in_ = np.array(content["feature_names"], dtype=object)
        estimator._restore_fit(content["fitted"])
        return estimator

    def _saved_settings(self) -> dict[str, Any]:
        """Holds the constructor's arguments as plain data. A generator's state is not kept."""
        is_seed = isinstance(self.random_state, int | np.integer)
        return vars(self) | {"random_state": self.random_state if is_seed else None}

    @abstractmethod
    def _saved_fit(self) -> dict[str, Any]:
        """What `fit` learned besides the outliers, as the schema of `_KIND` lists it."""

    @abstractmethod
    def _restore_fit(self, fitted: dict[str, Any]) -> None:
        """Checks the settings, and what the schema cannot, and sets the fitted attributes."""
