"""Linear regression by ranks, as a scikit-learn estimator."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._arrays import Floats
from .._core.regression import SCORES, dispersion, fit_rank
from .._estimates import Estimates, Terms, covariance_of
from .._estimators import Estimator, as_dense, checked_weights
from .._frames import restored_categories, term_names
from .._labels import name_of
from .._noise import Noise
from .._report import as_label, draw_residuals, draw_samples, new_figure, summary_of, warn
from .._settings import one_of, whole_number


class DropTest(NamedTuple):
    """The test of the hypothesis that some coefficients are all zero.

    Attributes:
        statistic: F. By default it is Wald's, from `covariance_`. With `high_breakdown=False`
            it is the drop for each coefficient tested, over half of tau.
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

    It models the noise, leaves out the outliers, and minimises a rank-based norm of the other
    residuals. Its standard errors hold under uneven, tied and correlated noise.

    Args:
        scores: What each rank weighs. `"wilcoxon"` suits most noise, `"normal"` light tails,
            `"bent"` heavy tails, and `"sign"` is least absolute deviations. `"bent_right"` and
            `"bent_left"` suit noise with one long tail, on that side.
        high_breakdown: Whether to model the noise and leave out the outliers, even those with
            extreme predictors. `False` fits all rows with the classical errors, as R's Rfit does.
        random_state: The seed of the search for outliers.
        n_jobs: The number of threads; by default all that the process may use.

    Attributes:
        coef_: One coefficient a column, or for a category one for each level but its first. It is
            zero for a column that those before it explain.
        coef_names_: Their names, such as `size` or `shop[north]`.
        intercept_: The constant term.
        stderr_: The standard errors of `coef_`; NaN for a column that those before it explain.
        intercept_stderr_: The standard error of `intercept_`.
        tau_: The scale of the residuals for their scores. For Gaussian noise and Wilcoxon scores
            it is 1.023 sigma.
        noise_: What was found of the noise. None if it was loaded from a file of format 1.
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the model, and finds the outliers among the rows.

        If it fails or is interrupted, the estimator is left not fitted.

        Args:
            X: The features, without a column of ones: an array, a sparse matrix, or a frame whose
                columns may hold categories or text.
            y: The response, of shape `(n,)`.
            sample_weight: Whole numbers count the copies of each row. Others only compare the
                rows, whatever their scale.

        Returns:
            The estimator itself.

        Raises:
            ValueError: if a value is NaN or infinite, a setting is out of range, or the rows do
                not outnumber the parameters.
        """
        with self._fitting():
            self._fit(X, y, sample_weight)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any = None) -> None:
        self._read_settings()
        self._find_categories(X, sample_weight)
        X, y = self._checked_pairs(X, y, reset=True)
        weights = checked_weights(sample_weight, len(y))
        seed = self._seed() if self._trimmed else None
        fit = fit_rank(X, y, weights, self._scores, seed, self._threads())
        names = self.coef_names_ = self._coef_names()
        notes = []
        if aliased := ", ".join(names[column] for column in fit["aliased"]):
            fit["stderr"][1:][fit["aliased"]] = np.nan
            notes.append(
                f"X has columns that are constant or collinear with those before them: {aliased}. "
                "Their coefficients are zero, and their standard errors NaN."
            )
        if split := ", ".join(names[column] for column in fit["split"]):
            notes.append(
                f"The rows that {split} marks fall into two groups, and the smaller was left out. "
                "If that is the right one, drop the other; high_breakdown=False fits both."
            )
        noise = Noise._found(fit["noise"], names)
        self._adopt(fit | {"noise": noise, "notes": notes, "weights": weights})
        warn(notes)

    def _checked_pairs(self, X: Any, y: Any, *, reset: bool) -> tuple[Floats, Floats]:
        X, y = super()._checked_pairs(X, y, reset=reset)
        return as_dense(X), y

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
        return covariance_of(self._terms().stderr, self._correlation)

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
        """Tests whether some columns matter.

        Args:
            X: The predictors that `fit` was given.
            y: The response that `fit` was given.
            columns: The columns to test together, by position or by name. A category stands for
                all of its levels. By default, all.

        Returns:
            The statistic, its p-value and degrees of freedom, and the drop.

        Raises:
            ValueError: if the data is not the training data, or the columns add nothing to the
                span of the others.
        """
        X, y = self._checked_pairs(X, y, reset=False)
        tested = self._tested(columns)
        left_out, weights = self.outliers_ & self._trimmed, self._weights
        is_same = len(y) == len(left_out)
        if is_same:
            found = dispersion(y - X @ self.coef_, weights, left_out, self._scores)
            rounding = 1e-12 * self.df_resid_ * np.abs(y[~left_out]).max()
            is_same = abs(found - self.dispersion_) <= 1e-5 * self._null_dispersion + rounding
        if not is_same:
            raise ValueError("drop_test needs the X and y that fit was given")
        if tested.all():
            return self._test(tested, self._null_dispersion, self._rank)
        X, y = X[~left_out].compress(~tested, axis=1), y[~left_out]
        weights = None if weights is None else weights[~left_out]
        reduced = fit_rank(X, y, weights, self._scores, None, self._threads())
        # Weights that are not whole were scaled with the outliers among them.
        residuals = np.zeros(len(left_out))
        residuals[~left_out] = y - X @ reduced["params"][1:]
        left = dispersion(residuals, self._weights, left_out, self._scores)
        return self._test(tested, left, self._rank - X.shape[1] + len(reduced["aliased"]))

    def summary(self) -> str:
        """The estimates with their errors and tests, and what was found of the noise, as text."""
        check_is_fitted(self)
        fate = "left out" if self._trimmed else "kept in the fit"
        heading = (
            f"Rank regression, {self._scores} scores: {len(self.outliers_):,} rows, "
            f"{self.outliers_.sum():,} outliers {fate}"
        )
        lines = [f"tau {self.tau_:.6g}, dispersion {self.dispersion_:.6g}"]
        if self._rank:
            test = self._test(self._tested(None), self._null_dispersion, self._rank)
            lines.append(
                f"all coefficients zero: F{test.df} = {test.statistic:.5g}, p = {test.pvalue:.3g}"
            )
        noise = [f"Noise: {self.noise_}"] if self.noise_ else []
        return summary_of([heading, *noise], self._estimates_table(), lines, self._notes)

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
        across, label = (X[:, 0], self.coef_names_[0]) if X.shape[1] == 1 else (fitted, "fitted")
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

    @property
    def _rank(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.stderr_)))

    def _coef_names(self) -> list[str]:
        return [name for _, name in term_names(self._feature_names(), self._categories)]

    def _adopt(self, fit: dict[str, Any]) -> None:
        params, stderr = fit["params"], fit["stderr"]
        self.intercept_, self.coef_ = float(params[0]), params[1:]
        self.intercept_stderr_, self.stderr_ = float(stderr[0]), stderr[1:]
        self._correlation = fit["correlation"].reshape(len(params), len(params))
        self.tau_, self.df_resid_ = fit["tau"], fit["freedom"]
        self.dispersion_, self._null_dispersion = fit["dispersion"], fit["null_dispersion"]
        self.noise_: Noise | None = fit["noise"]
        self._notes, self._weights = fit["notes"], fit["weights"]
        self.outliers_ = fit["outliers"]

    def _terms(self) -> Terms:
        check_is_fitted(self)
        values = np.append(self.intercept_, self.coef_)
        stderr = np.append(self.intercept_stderr_, self.stderr_)
        names = ["intercept", *self.coef_names_]
        return Terms(names, values, stderr, self.df_resid_, np.zeros(len(values), dtype=bool))

    def _tested(self, columns: Any) -> Any:
        """Marks the coefficients that `columns` name."""
        names, terms = self._feature_names(), self.coef_names_
        tested = np.full(len(terms), columns is None)
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            columns = [] if columns is None else [columns]
        origins = np.array([j for j, _ in term_names(names, self._categories)])
        for column in columns:
            if not isinstance(column, str):
                place = whole_number(column, "a column's position", -len(names), len(names) - 1)
                tested |= origins == place % len(names)
            elif one_of(column, "a column's name", dict.fromkeys(names + terms)) in names:
                tested |= origins == names.index(column)
            else:
                tested[terms.index(column)] = True
        return tested

    def _test(self, tested: Any, reduced_dispersion: float, count: int) -> DropTest:
        """Of the `tested` coefficients, which add `count` dimensions to the fit."""
        from scipy.special import fdtrc

        if count < 1:
            raise ValueError("there is nothing to test: the other columns explain those named")
        drop = max(reduced_dispersion - self.dispersion_, 0.0)
        places = np.flatnonzero(tested & ~np.isnan(self.stderr_))
        # Where another column can take a tested one's place, zero is not what is tested.
        if self._trimmed and self.noise_ and len(places) == count and self.stderr_[places].all():
            with np.errstate(over="ignore"):
                t = self.coef_[places] / self.stderr_[places]
                values, axes = np.linalg.eigh(self._correlation[np.ix_(places + 1, places + 1)])
                statistic = float(np.mean((t @ axes) ** 2 / np.maximum(values, 1e-15)))
        elif drop <= 1e-12 * self._null_dispersion:
            statistic = 0.0
        else:
            statistic = 2 * drop / count / self.tau_ if self.tau_ else math.inf
        df = (count, self.df_resid_)
        return DropTest(statistic, float(fdtrc(*df, statistic)), df, drop)

    def _saved_settings(self) -> dict[str, Any]:
        fitted_with = {"scores": self._scores, "high_breakdown": self._trimmed}
        return super()._saved_settings() | fitted_with

    def _saved_fit(self) -> dict[str, Any]:
        terms = self._terms()
        return {
            "categories": [category._asdict() for category in self._categories],
            "freedom": self.df_resid_,
            "noise": self.noise_ and vars(self.noise_),
            "notes": self._notes,
            "weights": self._weights,
            "params": terms.values,
            "stderr": terms.stderr,
            "correlation": self._correlation,
            "tau": self.tau_,
            "dispersion": self.dispersion_,
            "null_dispersion": self._null_dispersion,
        }

    def _restore_fit(self, fitted: dict[str, Any]) -> None:
        self._read_settings()
        self._categories = restored_categories(fitted["categories"], self.n_features_in_)
        terms = self.n_features_in_ + sum(len(each.levels) - 2 for each in self._categories)
        if len(fitted["params"]) != terms + 1:
            raise ValueError("params needs one entry for the intercept and for each column")
        whole_number(fitted["freedom"], "freedom", 1, 2**63)
        if noise := fitted["noise"]:
            one_of(noise["kind"], "the kind of noise", Noise._KINDS)
            noise = Noise(**noise | {"varies_with": tuple(noise["varies_with"])})
        self.coef_names_ = self._coef_names()
        self._adopt(fitted | {"noise": noise})
