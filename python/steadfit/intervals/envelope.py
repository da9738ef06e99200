"""The envelope of Hu (2014)."""

import dataclasses
from typing import Any, Self

from .._core.interval import fit_envelope
from .._display import progress_bar
from .._settings import Seed, one_of, real_number, whole_number
from ..optimize import GA
from .base import BandEstimator


class EnvelopeRegressor(BandEstimator):
    """The narrowest band that holds the regular training rows, by the GA of Hu (2014).

    One network for each bound evolves together with an outlier bit for each row. The envelope
    describes the rows that it was given. For a stated coverage of new rows, or for more than a
    few features, use `IntervalRegressor`.

    Args:
        hidden: The sigmoid hidden nodes of each network.
        omega: The weight of a row inside a bound, from 0 to 1. More draws the band tighter.
        epsilon: The weight of a row beyond a bound whose outlier bit is set, from 0 to 1. With 1,
            the weighting is that of Ishibuchi and Tanaka, which does not resist outliers.
        cost_weight: The weight of the squared errors in the fitness.
        reward_weight: The weight of the share of rows inside the bound.
        restarts: Short runs that share the first half of the generations, and whose winners start
            the second half. With 0 there is one long run, as in the paper.
        search: A `steadfit.GA`. Where it leaves them open, it runs 3,000 generations, and flips
            a bit with a chance of 0.01, or less if the rows are many.
        random_state: A seed or a NumPy generator. A seed gives the same band for any `n_jobs`.
        n_jobs: The most threads to use. By default, all that the process may use.

    Attributes:
        outliers_: One boolean for each training row: whether it lies outside the band.
        feature_ranges_: The least and greatest training value of each feature, `(features, 2)`.

    Examples:
        >>> import numpy as np, steadfit as sf
        >>> X = np.linspace(0, 1, 51)[:, None]
        >>> y = np.sin(3 * X[:, 0]) + np.random.default_rng(0).uniform(-0.2, 0.2, 51)
        >>> y[[10, 30]] += 3
        >>> np.flatnonzero(sf.EnvelopeRegressor(random_state=0).fit(X, y).outliers_)
        array([10, 30])
    """

    _KIND = "EnvelopeRegressor"

    def __init__(
        self,
        hidden: int = 5,
        *,
        omega: float = 0.01,
        epsilon: float = 1e-8,
        cost_weight: float = 5.0,
        reward_weight: float = 1.0,
        restarts: int = 5,
        search: GA | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.hidden = hidden
        self.omega = omega
        self.epsilon = epsilon
        self.cost_weight = cost_weight
        self.reward_weight = reward_weight
        self.restarts = restarts
        self.search = search
        self.random_state = random_state
        self.n_jobs = n_jobs

    def set_params(self, **params: Any) -> Self:
        """Changes settings. Those of the search go by names such as `search__population`."""
        nested = [name for name in params if name.startswith("search__")]
        changes = {name.removeprefix("search__"): params.pop(name) for name in nested}
        if changes:
            # A GA is immutable, and may be shared with other estimators.
            search = params.get("search", self.search) or GA()
            for name in changes:
                one_of(name, "a setting of search", [f.name for f in dataclasses.fields(search)])
            params["search"] = dataclasses.replace(search, **changes)
        super().set_params(**params)
        return self

    def _checked_settings(self) -> tuple[int, float, float, float, float, int]:
        if not isinstance(self.search, GA | None):
            raise TypeError(f"search must be a steadfit.GA(...) or None; got {self.search!r}")
        return (
            whole_number(self.hidden, "hidden", 1, 1000),
            real_number(self.omega, "omega", 0, 1),
            real_number(self.epsilon, "epsilon", 0, 1),
            real_number(self.cost_weight, "cost_weight", 1e-100, 1e100),
            real_number(self.reward_weight, "reward_weight", 0, 1e100),
            whole_number(self.restarts, "restarts", 0, 1000),
        )

    def _fit(self, X: Any, y: Any) -> None:
        settings, search, threads = self._checked_settings(), self.search or GA(), self._threads()
        data = self._training_data(X, y)
        with progress_bar(type(self).__name__) as progress:
            band = fit_envelope(data, settings, search, self._seed(), threads, progress)
        self._adopt(band, band.outliers(*data[:2], threads), [])

    def _saved_settings(self) -> dict[str, Any]:
        self._checked_settings()
        search = self.search and dataclasses.asdict(self.search)
        return super()._saved_settings() | {"search": search}

    def _restore_fit(self, fitted: dict[str, Any]) -> None:
        saved: Any = self.search
        self.search = None if saved is None else GA(**saved)
        super()._restore_fit(fitted)
