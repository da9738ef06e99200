"""The settings of the two searches. Pickles name this module, so they have to stay in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import as_floats
from .._core.search import Method, State, classic_strategies
from .._settings import one_of, real_number, whole_number
from ._search import EVALS_PER_VARIABLE, MAX_GENERATIONS, Search, as_starts, optional_count
from ._stopping import Rules

MAX_POPULATION = 1_000_000
#: The most bits in all the strings of a population together.
MAX_BITS = 10**9
#: How closely the members of a DE agree when it stops by default.
TOLERANCE = 1e-9
#: The fewest generations without progress after which the GA stops by default.
_PATIENCE = 200
#: The budget for each bit of a run that states none.
_EVALS_PER_BIT = 1_000
#: The fewest generations that a DE's default budget allows, however large its population.
_MIN_GENERATIONS = 100
#: A classic strategy's scale factor and crossover rate by default, which are SciPy's.
_MUTATION, _RECOMBINATION = (0.5, 1.0), 0.7
#: The strings that the GA keeps by default.
_ELITES = 2
#: The fewest members for each classic strategy, and for the adaptive one.
CLASSIC, _ADAPTIVE = classic_strategies(), 4


def _scale_factor(mutation: Any) -> float | tuple[float, float]:
    if not hasattr(mutation, "__len__"):
        return real_number(mutation, "mutation", 0, 2)
    if len(mutation) != 2:
        raise ValueError(f"mutation must be a number or a (low, high) pair; got {mutation!r}")
    low, high = sorted(real_number(end, "mutation", 0, 2) for end in mutation)
    return low, high


@dataclass(frozen=True, repr=False)
class DE(Search):
    """Differential evolution. With no settings it adapts itself to the problem and the budget.

    Args:
        strategy: `"adaptive"`, or a classic one under its SciPy name: `best1`, `best2`, `rand1`,
            `rand2`, `currenttobest1` or `randtobest1`, followed by `bin` or `exp`.
        population: The number of members. The adaptive strategy starts with this many and
            shrinks, unless `generations` is given. A classic one has 15 a variable by default.
        generations: Run exactly this many after the first population.
        mutation: Classic only: the scale factor F, or a range from which to draw it for each
            generation. By default `(0.5, 1)`.
        recombination: Classic only: the crossover rate CR. By default 0.7.
        updating: Classic only: `"immediate"` lets each trial build on the one before it, and
            so scores one candidate at a time.

    Raises:
        ValueError: if a setting is out of range, or the strategy would ignore it.

    >>> import steadfit as sf
    >>> sf.DE("rand1bin", population=30, generations=100).minimize(sum, [(0, 1)] * 3).nfev
    3030
    """

    strategy: str = "adaptive"
    population: int | None = None
    generations: int | None = None
    mutation: float | tuple[float, float] | None = None
    recombination: float | None = None
    updating: str = "deferred"

    def __post_init__(self) -> None:
        strategy = one_of(self.strategy, "strategy", ("adaptive", *CLASSIC))
        updating = one_of(self.updating, "updating", ("deferred", "immediate"))
        population = optional_count(
            self.population, "population", CLASSIC.get(strategy, _ADAPTIVE), MAX_POPULATION
        )
        generations = optional_count(self.generations, "generations", 0, MAX_GENERATIONS)
        self._set(strategy=strategy, updating=updating)
        self._set(population=population, generations=generations)
        if self.mutation is not None:
            self._set(mutation=_scale_factor(self.mutation))
        if self.recombination is not None:
            self._set(recombination=real_number(self.recombination, "recombination", 0, 1))
        if strategy == "adaptive":
            if unused := sorted(self._given().keys() - {"population", "generations"}):
                raise ValueError(
                    f"the adaptive strategy would ignore {' and '.join(unused)}: "
                    "leave that out, or name a classic strategy, such as strategy='rand1bin'"
                )
            self._set(_method=Method.adaptive(population, generations))
            return
        scale = _MUTATION if self.mutation is None else self.mutation
        scales = scale if isinstance(scale, tuple) else (scale, scale)
        rate = _RECOMBINATION if self.recombination is None else self.recombination
        immediate = updating == "immediate"
        self._set(
            _method=Method.classic(population, generations, strategy, scales, rate, immediate)
        )

    def _with_defaults(self, rules: Rules, variables: int, budget: int) -> Rules:
        if rules.max_evals is not None or rules.generations is not None:
            return rules
        # A run that has a target to reach starts afresh when it converges short of it.
        if rules.tolerance is None and rules.target is None:
            rules = rules._replace(tolerance=TOLERANCE)
        return rules._replace(max_evals=max(budget, _MIN_GENERATIONS * (self.population or 0)))


@dataclass(frozen=True, repr=False)
class GA(Search):
    """A genetic algorithm on bit strings, or on reals that are coded as substrings.

    It has binary tournaments, one crossover point in each substring, mutation bit by bit, and
    elites. A child that equals a parent keeps that parent's value, and is not scored again.

    Args:
        population: The number of strings.
        generations: Run exactly this many after the first population.
        crossover: The chance that a pair of parents is crossed.
        mutation: The chance that a bit flips. By default, half a bit a string does.
        elites: How many of the best strings pass unchanged to the next generation. By default 2.

    Raises:
        ValueError: if a setting is out of range.
    """

    population: int = 50
    generations: int | None = None
    crossover: float = 0.9
    mutation: float | None = None
    elites: int | None = None

    def __post_init__(self) -> None:
        population = whole_number(self.population, "population", 2, MAX_POPULATION)
        self._set(
            population=population,
            generations=optional_count(self.generations, "generations", 0, MAX_GENERATIONS),
            crossover=real_number(self.crossover, "crossover", 0, 1),
            elites=optional_count(self.elites, "elites", 0, population - 1),
        )
        if self.mutation is not None:
            self._set(mutation=real_number(self.mutation, "mutation", 0, 1))
        self._set(_method=self._method_for(None))

    def _with_defaults(self, rules: Rules, variables: int, budget: int) -> Rules:
        if rules.tolerance is not None:
            raise ValueError("the GA would ignore tol: stop it by patience, target or max_evals")
        if rules.max_evals is not None or rules.generations is not None:
            return rules
        if rules.patience is None and rules.target is None:
            rules = rules._replace(patience=max(_PATIENCE, variables))
        return rules._replace(max_evals=max(budget, _PATIENCE * self.population))

    def _over_bits(self, bits: Any, x0: Any, rules: Rules, seed: int) -> State:
        most = MAX_BITS // self.population
        lengths = bits if isinstance(bits, Iterable) else [bits]
        widths = [whole_number(length, "bits", 1, most) for length in lengths]
        total = whole_number(sum(widths), "bits", 1, most)
        starts = None
        if x0 is not None:
            values = as_floats(x0, "x0")
            if not ((values == 0) | (values == 1)).all():
                raise ValueError("x0 must hold bits: True and False, or 1 and 0")
            starts = as_starts(values, np.broadcast_to([0.0, 1.0], (total, 2))) == 1
        rules = self._with_defaults(rules, total, max(_EVALS_PER_BIT * total, EVALS_PER_VARIABLE))
        return State.over_bits(self._method, np.array(widths, np.uintp), starts, rules, seed)

    def _method_for(self, precision: float | None) -> Method:
        if precision is not None:
            is_ambiguous = isinstance(precision, int | np.integer)
            precision = real_number(precision, "precision", 0)
            if is_ambiguous or precision == 0:
                raise ValueError(
                    "precision is a positive step, given as a float: 0.001 for three decimal "
                    "places, or 2.0 for steps of at most two"
                )
        elites = min(_ELITES, self.population - 1) if self.elites is None else self.elites
        return Method.genetic(
            self.population, self.generations, self.crossover, self.mutation, elites, precision
        )
