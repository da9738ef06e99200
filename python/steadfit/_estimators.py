"""What every scikit-learn estimator of ours shares: validation, threads, seeds and files."""

import os
from abc import ABCMeta, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from ._arrays import Flags, Floats, as_floats, require_finite
from ._core import kernels
from ._format import document
from ._settings import seed_from, thread_count


def _unmasked(values: Any, name: str) -> Any:
    # scikit-learn would drop the mask, and use what lies under it.
    return as_floats(values, name) if isinstance(values, np.ma.MaskedArray) else values


def _is_plain(values: Any, ndim: int) -> bool:
    """Whether `values` needs none of scikit-learn's conversions, which outlast a small fit."""
    return kernels.is_plain_and_finite(values) and values.ndim == ndim


class Estimator(RegressorMixin, BaseEstimator, metaclass=ABCMeta):  # type: ignore[misc]
    """A regressor that validates by scikit-learn's rules, and saves as a model file."""

    #: The kind that a model file names.
    _KIND: ClassVar[str]

    n_jobs: Any
    random_state: Any
    n_features_in_: int
    outliers_: Flags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "outliers_")

    def fit(self, X: Any, y: Any) -> Self:
        """Fits the model, and finds the outliers among the rows.

        If it fails or is interrupted, the estimator is left not fitted.

        Args:
            X: The features, of shape `(n, features)`, without a column of ones.
            y: The response, of shape `(n,)`.

        Returns:
            The estimator itself.

        Raises:
            ValueError: if a value is NaN or infinite, a setting is out of range, or the rows are
                too few for the model.
        """
        try:
            self._fit(X, y)
        except BaseException:
            # Otherwise the old fit would answer under the new columns' names.
            for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
                delattr(self, name)
            raise
        return self

    @abstractmethod
    def _fit(self, X: Any, y: Any) -> None:
        """Checks the settings and the data, and sets the fitted attributes."""

    def _feature_names(self) -> list[str]:
        numbered = (f"x{column}" for column in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", numbered))

    def _checked_pairs(self, X: Any, y: Any, *, reset: bool) -> tuple[Floats, Floats]:
        """Finite C-ordered X and y. `reset` records X's columns; otherwise they must match."""
        if not reset:
            check_is_fitted(self)
        if _is_plain(X, 2) and _is_plain(y, 1) and len(X) == len(y):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return as_floats(X, "X"), as_floats(y, "y")
        X, y = validate_data(
            self, _unmasked(X, "X"), _unmasked(y, "y"), reset=reset, y_numeric=True
        )
        return require_finite(as_floats(X, "X"), "X"), require_finite(as_floats(y, "y"), "y")

    def _checked_rows(self, X: Any) -> Floats:
        """Finite C-ordered X, with the columns that `fit` saw."""
        check_is_fitted(self)
        plain = _is_plain(X, 2)
        X = validate_data(self, _unmasked(X, "X"), reset=False, skip_check_array=plain)
        return as_floats(X, "X") if plain else require_finite(as_floats(X, "X"), "X")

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
