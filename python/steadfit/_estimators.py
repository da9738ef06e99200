"""What every scikit-learn estimator of ours shares: validation, threads, seeds and files."""

import os
from abc import ABCMeta, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from . import _files
from ._arrays import Floats, as_floats, require_finite
from ._core import kernels
from ._settings import seed_from, thread_count, whole_number


def _unmasked(values: Any, name: str) -> Any:
    # scikit-learn would drop the mask, and use what lies under it.
    return as_floats(values, name) if isinstance(values, np.ma.MaskedArray) else values


def _is_plain(values: Any, ndim: int) -> bool:
    """Whether `values` needs none of scikit-learn's conversions, which outlast a small fit."""
    return kernels.is_plain_and_finite(values) and values.ndim == ndim


def saved_array(values: Any, name: str, shape: tuple[int, ...]) -> Floats:
    """Finite numbers from a model file, in the given shape, where -1 stands for any length."""
    array = require_finite(as_floats(values, name), name)
    fits = (wanted in (-1, length) for wanted, length in zip(shape, array.shape, strict=False))
    if array.ndim != len(shape) or not all(fits):
        raise ValueError(f"{name} has shape {array.shape}, where {shape} is needed")
    return array


class Estimator(RegressorMixin, BaseEstimator, metaclass=ABCMeta):  # type: ignore[misc]
    """A regressor that validates by scikit-learn's rules, and saves as a model file."""

    n_jobs: Any
    random_state: Any
    n_features_in_: int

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
        state = check_random_state(None) if self.random_state is None else self.random_state
        return seed_from(state, "random_state")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the fitted estimator as a small JSON file, which `steadfit.load` reads back.

        Args:
            path: Where to write. A file that is already there is replaced in one step.

        Raises:
            NotFittedError: if `fit` has not been called.
        """
        check_is_fitted(self)
        kind = next(cls.__name__ for cls in type(self).__mro__ if cls.__name__ in _files.KINDS)
        content = {
            "settings": self._saved_settings(),
            "n_features": self.n_features_in_,
            "feature_names": getattr(self, "feature_names_in_", None),
            "fitted": self._saved_fit(),
        }
        _files.save(path, kind, content)

    @classmethod
    def _from_saved(cls, content: dict[str, Any]) -> Self:
        estimator = cls(**content["settings"])
        count = whole_number(content["n_features"], "n_features", 1, 2**31)
        estimator.n_features_in_ = count
        names = content["feature_names"]
        if names is not None:
            texts = isinstance(names, list) and all(isinstance(name, str) for name in names)
            if not texts or len(names) != count:
                raise ValueError(f"feature_names must be {count} strings")
            estimator.feature_names_in_ = np.array(names, dtype=object)
        estimator._restore_fit(content["fitted"])
        return estimator

    def _saved_settings(self) -> dict[str, Any]:
        """The constructor's arguments as plain data. A generator's state is not kept."""
        settings: dict[str, Any] = self.get_params(deep=False)
        if not isinstance(settings.get("random_state", 0), int | np.integer):
            settings["random_state"] = None
        return settings

    @abstractmethod
    def _saved_fit(self) -> dict[str, Any]:
        """What `fit` learned, as finite numbers, text, lists and arrays."""

    @abstractmethod
    def _restore_fit(self, fitted: dict[str, Any]) -> None:
        """Validates what `_saved_fit` gave, and the settings, and sets the fitted attributes."""
