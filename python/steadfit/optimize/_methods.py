"""The settings of the two searches."""

from dataclasses import dataclass, fields
from typing import Any

from .._core.search import Method
from .._settings import one_of, real_number, whole_number

MAX_POPULATION = 1_000_000
MAX_GENERATIONS = 10**9
#: The fewest members that each mutant can be made from.
_MUTANTS = {"best1": 3, "best2": 5, "currenttobest1": 3, "rand1": 4, "rand2": 6, "randtobest1": 4}
CLASSIC = {name + kind: least for name, least in _MUTANTS.items() for kind in ("bin", "exp")}


class _Search:
    """What the settings of both searches share."""

    _method: Method

    def _set(self, **checked: Any) -> None:
        vars(self).update(checked)

    def _given(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        pairs = ((field, getattr(self, field.name)) for field in fields(self))  # type: ignore[arg-type]
        return {field.name: value for field, value in pairs if value != field.default}

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._given().items())
        return f"{type(self).__name__}({settings})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_method"}

    def __setstate__(self, settings: dict[str, Any]) -> None:
        type(self).__init__(self, **settings)


def _count(value: Any, name: str, low: int, high: int) -> int | None:
    return None if value is None else whole_number(value, name, low, high)


def _scale_factor(mutation: Any) -> float | tuple[float, float]:
    if not hasattr(mutation, "__len__"):
        return real_number(mutation, "mutation", 0, 2)
    if len(mutation) != 2:
        raise ValueError(f"mutation must be a number or a (low, high) pair; got {mutation!r}")
    low, high = sorted(real_number(end, "mutation", 0, 2) for end in mutation)
    return low, high


@dataclass(frozen=True, repr=False)
class DE(_Search):
    """Differential evolution."""

    strategy: str = "adaptive"
    population: int | None = None
    generations: int | None = None
    mutation: float | tuple[float, float] | None = None
    recombination: float | None = None
    updating: str = "deferred"

    def __post_init__(self) -> None:
        strategy = one_of(self.strategy, "strategy", ("adaptive", *CLASSIC))
        updating = one_of(self.updating, "updating", ("deferred", "immediate"))
        population = _count(self.population, "population", CLASSIC.get(strategy, 4), MAX_POPULATION)
        generations = _count(self.generations, "generations", 0, MAX_GENERATIONS)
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
        scale = (0.5, 1.0) if self.mutation is None else self.mutation
        scales = scale if isinstance(scale, tuple) else (scale, scale)
        rate = 0.7 if self.recombination is None else self.recombination
        immediate = updating == "immediate"
        self._set(
            _method=Method.classic(population, generations, strategy, scales, rate, immediate)
        )


@dataclass(frozen=True, repr=False)
class GA(_Search):
    """A genetic algorithm on bit strings."""

    population: int = 50
    generations: int | None = None
    crossover: float = 0.9
    mutation: float | None = None
    elites: int | None = None

    def __post_init__(self) -> None:
        population = whole_number(self.population, "population", 2, MAX_POPULATION)
        self._set(
            population=population,
            generations=_count(self.generations, "generations", 0, MAX_GENERATIONS),
            crossover=real_number(self.crossover, "crossover", 0, 1),
            elites=_count(self.elites, "elites", 0, population - 1),
        )
        if self.mutation is not None:
            self._set(mutation=real_number(self.mutation, "mutation", 0, 1))
        self._set(_method=self._converted(None))

    def _converted(self, precision: float | None) -> Method:
        elites = min(2, self.population - 1) if self.elites is None else self.elites
        return Method.genetic(
            self.population, self.generations, self.crossover, self.mutation, elites, precision
        )
