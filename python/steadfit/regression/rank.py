"""Linear regression by ranks, as a scikit-learn estimator."""

import math
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._arrays import Flags, Floats
from .._core.regression import SCORES, fit_rank
from .._estimates import Estimates, Terms
from .._estimators import Estimator
from .._labels import name_of
from .._report import as_label, draw_residuals, draw_samples, new_figure, summary_of
from .._settings import one_of, whole_number


class DropTest(NamedTuple):
    """The drop-in-dispersion test of the hypothesis that some coefficients are all zero.

    Attributes:
        statistic: F: the drop for each coefficient tested, over half of tau.
        pvalue: The chance of so large an F if the hypothesis holds.
        df: The two degrees of freedom of F.
        drop: How much lower the dispersion is with those coefficients than without.
    """

    statistic: float
    pvalue: float
    df: tuple[int, int]
    drop: float


class RankRegressor(Estimates, Estimator):
    """Linear regression that outliers do not move, with standard errors and tests.

    It minimises a rank-based norm of the residuals, and takes their median as the intercept.
    The rows must outnumber the parameters.

    Args:
        scores: What each rank weighs. `"wilcoxon"` suits most noise, `"normal"` light tails,
            `"bent"` heavy tails, and `"sign"` is least absolute deviations. `"bent_right"` and
            `"bent_left"` suit noise with one long tail, on that side.
        high_breakdown: Whether to find the outliers first, even those with extreme predictors,
            and fit the other rows. `False` fits all rows, as R's Rfit does.
        random_state: The seed of the search for outliers.
        n_jobs: The number of threads; by default all that the process may use.

    Attributes:
        coef_: One coefficient a column. It is zero for a column that those before it explain.
        intercept_: The constant term.
        stderr_: The standard errors of `coef_`; NaN for a column that those before it explain.
        intercept_stderr_: The standard error of `intercept_`.
        tau_: The scale of the noise that the standard errors rest on. For Gaussian noise and
            Wilcoxon scores it is 1.023 sigma.
        dispersion_: The norm of the residuals, over the rows that were fitted.
        df_resid_: The residual degrees of freedom.
        outliers_: Which training rows are outliers, as a boolean mask.

    Examples:
        >>> import numpy as np, steadfit as sf
        >>> x = np.arange(1.0, 17.0)
        >>> y = np.where(x < 16, x, 1000)
        >>> fit = sf.RankRegressor().fit(x[:, None], y)
        >>> fit.coef_.round(9), np.flatnonzero(fit.outliers_)
        (array([1.]), array([15]))
    """

    _KIND = "RankRegressor"
    _PARAMS = slice(1, None)

    def __init__(
        self,
        scores: str = "wilcoxon",
        *,
        high_breakdown: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.scores = scores
        self.high_breakdown = high_breakdown
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, X: Any, y: Any) -> None:
        self._read_settings()
        X, y = self._checked_pairs(X, y, reset=True)
        seed = self._seed() if self._trimmed else None
        fit = fit_rank(X, y, self._scores, seed, self._threads())
        self._adopt(fit.params, fit.stderr, fit.correlation, fit.aliased, fit.outliers)
        self.tau_ = fit.tau
        self.dispersion_ = fit.dispersion
        self._null_dispersion = fit.null_dispersion
        if fit.aliased:
            names = ", ".join(self._feature_names()[column] for column in fit.aliased)
            warnings.warn(
                f"X has columns that are constant or collinear with those before them: {names}. "
                "Their coefficients are zero, and their standard errors NaN.",
                stacklevel=3,
            )

    def predict(self, X: Any) -> Floats:
        """The fitted line's value at each row of `X`."""
        fitted: Floats = self._checked_rows(X) @ self.coef_ + self.intercept_
        return fitted

    @property
    def pvalues_(self) -> Floats:
        """For each coefficient, the p-value of the t-test that it is zero."""
        return self._pvalues()[self._PARAMS]

    @property
    def covariance_(self) -> Floats:
        """The covariance matrix of the intercept and the coefficients, in that order."""
        check_is_fitted(self)
        return self._covariance_from(self._correlation)

    def conf_int(self, level: float = 0.95, *, intercept: bool = False) -> Floats:
        """Confidence intervals for the coefficients.

        Args:
            level: The chance that an interval holds its true value.
            intercept: Whether to put the intercept's interval first.

        Returns:
            One `(low, high)` row a coefficient.
        """
        return self._intervals(level) if intercept else super().conf_int(level)

    def drop_test(self, X: Any, y: Any, columns: Any = None) -> DropTest:
        """Tests whether some columns matter, by how much they lower the dispersion.

        Args:
            X: The predictors that `fit` was given.
            y: The response that `fit` was given.
            columns: The columns to test together, by position or by name. By default, all.

        Returns:
            The statistic, its p-value and degrees of freedom, and the drop.

        Raises:
            ValueError: if the data is not the training data, or the columns add nothing to the
                span of the others.
        """
        X, y = self._checked_pairs(X, y, reset=False)
        others = np.ones(self.n_features_in_, dtype=bool)
        others[self._positions(columns)] = False
        if len(y) == len(self.outliers_) and self._trimmed:
            X, y = X[~self.outliers_], y[~self.outliers_]
        full = fit_rank(X, y, self._scores, None, self._threads())
        mismatch = abs(full.dispersion - self.dispersion_) > 1e-6 * self._null_dispersion
        if mismatch or len(y) != self.df_resid_ + self._rank + 1:
            raise ValueError("drop_test needs the X and y that fit was given")
        if not others.any():
            return self._test(self._null_dispersion, self._rank)
        reduced = fit_rank(X.compress(others, axis=1), y, self._scores, None, self._threads())
        return self._test(reduced.dispersion, self._rank - int(others.sum()) + len(reduced.aliased))

    def summary(self) -> str:
        """A table of the estimates, with their errors and tests, as text."""
        check_is_fitted(self)
        fate = "left out" if self._trimmed else "kept in the fit"
        heading = (
            f"Rank regression, {self._scores} scores: {len(self.outliers_):,} rows, "
            f"{self.outliers_.sum():,} outliers {fate}"
        )
        lines = [f"tau {self.tau_:.6g}, dispersion {self.dispersion_:.6g}"]
        if self._rank:
            test = self._test(self._null_dispersion, self._rank)
            lines.append(
                f"all coefficients zero: F{test.df} = {test.statistic:.5g}, p = {test.pvalue:.3g}"
            )
        return summary_of([heading], self._estimates_table(), lines)

    def plot(self, X: Any, y: Any) -> Any:
        """Draws the fit, its residuals, and a normal quantile plot of the regular ones.

        Args:
            X: The predictors that `fit` was given.
            y: The response that `fit` was given.

        Returns:
            The matplotlib figure.
        """
        from scipy.special import ndtri

        response = as_label(name_of(y, "y"))
        X, y = self._checked_pairs(X, y, reset=False)
        if len(y) != len(self.outliers_):
            raise ValueError(f"plot needs the {len(self.outliers_)} rows that fit was given")
        fitted = X @ self.coef_ + self.intercept_
        figure = new_figure(12, 3.8)
        data, errors, normal = figure.subplots(1, 3)
        across, label = (
            (X[:, 0], self._feature_names()[0]) if X.shape[1] == 1 else (fitted, "fitted")
        )
        draw_samples(data, across, y, self.outliers_)
        ends = [across.argmin(), across.argmax()]
        data.plot(across[ends], fitted[ends], color="C0", label="fit")
        data.set(xlabel=as_label(label), ylabel=response)
        data.legend()
        draw_residuals(errors, fitted, y - fitted, self.outliers_)
        errors.set(xlabel="fitted", ylabel="residual")
        regular = np.sort((y - fitted)[~self.outliers_])
        quantiles = ndtri((np.arange(len(regular)) + 0.5) / len(regular))
        draw_samples(normal, quantiles, regular)
        normal.plot(quantiles, regular.mean() + regular.std() * quantiles, color="C0")
        normal.set(xlabel="normal quantile", ylabel="regular residual")
        return figure

    def _read_settings(self) -> None:
        """Keeps the settings of this fit, which `set_params` may change afterwards."""
        self._scores = one_of(self.scores, "scores", SCORES)
        self._trimmed = one_of(self.high_breakdown, "high_breakdown", (True, False))

    def _adopt(
        self,
        params: Floats,
        stderr: Floats,
        correlation: Floats,
        aliased: list[int],
        outliers: Flags,
    ) -> None:
        self.intercept_, self.coef_ = float(params[0]), params[1:]
        self.intercept_stderr_, self.stderr_ = float(stderr[0]), stderr[1:]
        self.stderr_[aliased] = np.nan
        self.outliers_ = outliers
        self._correlation = correlation.reshape(len(params), len(params))
        self._rank = len(self.coef_) - len(aliased)
        left_out = int(np.count_nonzero(outliers)) if self._trimmed else 0
        self.df_resid_ = len(outliers) - left_out - self._rank - 1

    def _terms(self) -> Terms:
        check_is_fitted(self)
        values = np.append(self.intercept_, self.coef_)
        stderr = np.append(self.intercept_stderr_, self.stderr_)
        names = ["intercept", *self._feature_names()]
        return Terms(names, values, stderr, self.df_resid_, np.zeros(len(values), dtype=bool))

    def _positions(self, columns: Any) -> list[int]:
        names = self._feature_names()
        if columns is None:
            return list(range(len(names)))
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            columns = [columns]
        return [
            names.index(one_of(column, "a column's name", names))
            if isinstance(column, str)
            else whole_number(column, "a column's position", -len(names), len(names) - 1)
            for column in columns
        ]

    def _test(self, reduced_dispersion: float, tested: int) -> DropTest:
        from scipy.special import fdtrc

        if tested < 1:
            raise ValueError("there is nothing to test: the other columns explain those named")
        drop = max(reduced_dispersion - self.dispersion_, 0.0)
        if drop <= 1e-12 * self._null_dispersion:
            statistic = 0.0
        else:
            statistic = 2 * drop / tested / self.tau_ if self.tau_ else math.inf
        df = (tested, self.df_resid_)
        return DropTest(statistic, float(fdtrc(*df, statistic)), df, drop)

    def _saved_settings(self) -> dict[str, Any]:
        fitted_with = {"scores": self._scores, "high_breakdown": self._trimmed}
        return super()._saved_settings() | fitted_with

    def _saved_fit(self) -> dict[str, Any]:
        terms = self._terms()
        return {
            "params": terms.values,
            "stderr": terms.stderr,
            "correlation": self._correlation,
            "tau": self.tau_,
            "dispersion": self.dispersion_,
            "null_dispersion": self._null_dispersion,
        }

    def _restore_fit(self, fitted: dict[str, Any]) -> None:
        self._read_settings()
        stderr = fitted["stderr"]
        aliased = np.flatnonzero(np.isnan(stderr[1:])).tolist()
        self._adopt(fitted["params"], stderr, fitted["correlation"], aliased, fitted["outliers"])
        self.tau_, self.dispersion_ = fitted["tau"], fitted["dispersion"]
        self._null_dispersion = fitted["null_dispersion"]
        if self.df_resid_ < 1:
            raise ValueError("the rows that were fitted do not outnumber the parameters")
