"""What the two searches share: their settings' behaviour, and the calls that run them."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypedDict, Unpack

import numpy as np

from .._arrays import Floats, as_floats
from .._core.search import Method, State
from .._settings import Seed, as_bounds, one_of, real_number, seed_from, whole_number
from ._result import Result
from ._run import Run
from ._stopping import Rules

MAX_EVALS = 10**15
MAX_GENERATIONS = 10**9
#: The budget for each variable of a run that states none.
EVALS_PER_VARIABLE = 10_000


class Options(TypedDict, total=False):
    """The further arguments of `minimize` and `maximize`."""

    bits: Any
    precision: float | None
    x0: Any
    integrality: Any
    target: float | None
    patience: int | None
    tol: float | None
    args: Any
    constraints: Any
    threads: int | None
    max_time: float | None
    progress: bool | None


_OF_START = ("bits", "precision", "x0", "integrality", "target", "patience", "tol")


def optional_count(value: Any, name: str, low: int, high: int) -> int | None:
    return None if value is None else whole_number(value, name, low, high)


def as_starts(x0: Any, limits: Floats) -> Floats:
    """One point or several as a matrix, each within the `(low, high)` rows of `limits`."""
    starts = np.atleast_2d(as_floats(x0, "x0"))
    if starts.shape == (len(limits), 1):
        starts = starts.T
    if starts.ndim != 2 or starts.shape[1] != len(limits):
        raise ValueError(f"x0 must hold {len(limits)} values a point; got shape {np.shape(x0)}")
    inside = (starts >= limits[:, 0]) & (starts <= limits[:, 1])
    if not inside.all():
        point, index = np.argwhere(~inside)[0]
        raise ValueError(
            f"x0 lies outside the bounds: variable {index} is {starts[point, index]}, "
            f"and its bounds are {tuple(limits[index].tolist())}"
        )
    return starts


def as_integrality(integrality: Any, count: int) -> list[bool]:
    """One flag a variable, or none at all."""
    if integrality is None:
        return []
    flags = as_floats(integrality, "integrality")
    if flags.shape not in ((), (1,), (count,)) or not ((flags == 0) | (flags == 1)).all():
        raise ValueError(f"integrality must be True or False, for all or for each of {count}")
    return list(map(bool, np.broadcast_to(flags, count)))


class Search:
    """The base of `DE` and `GA`."""

    population: int | None
    generations: int | None
    _method: Method

    def minimize(
        self,
        f: Any,
        bounds: Any = None,
        vectorized: bool = False,
        max_evals: int | None = None,
        workers: Any = 1,
        callback: Callable[[Result], Any] | None = None,
        rng: Seed = None,
        **options: Unpack[Options],
    ) -> Result:
        """Finds the point where `f` is lowest.

        Args:
            f: `f(x, *args)` gives a number. NaN and infinities rank last. It may be compiled:
                a `scipy.LowLevelCallable`, a Numba `cfunc` or a ctypes function, with the
                signature `double (int n, double *x)` or `double (int n, double *x, void *data)`.
            bounds: One `(low, high)` pair a variable.
            vectorized: Whether `f` and the constraints take a matrix with one candidate a row.
            max_evals: The budget of candidates. The default DE plans for it and spends it all.
                With none, the run ends when it converges, or after 10,000 for each variable.
            workers: Spreads a costly `f`: a number of processes (-1 for one a core), a map, a
                `concurrent.futures` executor or a Dask client. It does not change the result.
            callback: Gets the `Result` so far after each generation. A true return value, or
                `StopIteration`, stops the run.
            rng: A seed or a NumPy generator.
            **options: `bits`, `precision`, `x0`, `integrality`, `target`, `patience` and `tol`,
                as in `start`, and:

                - `args`: further arguments of `f`.
                - `constraints`: a function `g` for which feasible points have `g(x) <= 0`,
                  a SciPy constraint, or a list of these. `f` sees only feasible points.
                - `threads`: the threads of a compiled `f`. By default, one a core.
                - `max_time`: the most seconds to run for.
                - `progress`: whether to show a bar. By default, long runs in a terminal do.

        Returns:
            The best point ever seen.

        Raises:
            ValueError: if a setting is wrong, or `f` gave no finite value.
            KeyboardInterrupt: on Ctrl-C, with the best point so far as its `result`.

        >>> import steadfit as sf
        >>> sf.DE().minimize(lambda x: abs(x - 2).sum(), [(-5, 5)] * 3, rng=0).x.round(6)
        array([2., 2., 2.])
        """
        run, rest = self._start_with(bounds, False, max_evals, rng, options)
        return run.solve(f, vectorized=vectorized, workers=workers, callback=callback, **rest)

    def maximize(
        self,
        f: Any,
        bounds: Any = None,
        vectorized: bool = False,
        max_evals: int | None = None,
        workers: Any = 1,
        callback: Callable[[Result], Any] | None = None,
        rng: Seed = None,
        **options: Unpack[Options],
    ) -> Result:
        """Finds the point where `f` is highest. The arguments are those of `minimize`.

        >>> import steadfit as sf
        >>> sf.GA().maximize(lambda bits: bits.sum(), bits=100, rng=0).fun
        100.0
        """
        run, rest = self._start_with(bounds, True, max_evals, rng, options)
        return run.solve(f, vectorized=vectorized, workers=workers, callback=callback, **rest)

    def start(
        self,
        bounds: Any = None,
        *,
        bits: Any = None,
        precision: float | None = None,
        maximize: bool = False,
        x0: Any = None,
        integrality: Any = None,
        max_evals: int | None = None,
        target: float | None = None,
        patience: int | None = None,
        tol: float | None = None,
        rng: Seed = None,
    ) -> Run:
        """Begins a run, to be stepped with `ask` and `tell` or driven by `solve`.

        Args:
            bounds: One `(low, high)` pair a variable.
            bits: GA only, in place of `bounds`: the length of a bit string, or the lengths of
                its substrings, each of which has its own crossover point.
            precision: GA only: the widest step between a variable's values, such as `0.001`.
                By default each variable has 20 bits.
            maximize: Whether higher values are better.
            x0: A point to put in the first population, or several as rows.
            integrality: Which variables take whole numbers: one flag for all, or one for each.
            max_evals: The budget of candidates, as in `minimize`.
            target: Stop at a value as good as this.
            patience: Stop after this many generations without a better value.
            tol: DE only: stop when the members agree to this share of each variable's size.
                A run with no `max_evals`, `generations` or `target` uses 1e-9.
            rng: A seed or a NumPy generator.

        Returns:
            The run, with its first population ready to be asked for.

        Raises:
            ValueError: if a setting is wrong, or is one that this search would ignore.
        """
        rules = Rules(
            maximize=one_of(maximize, "maximize", (False, True)),
            max_evals=optional_count(max_evals, "max_evals", 1, MAX_EVALS),
            generations=self.generations,
            tolerance=None if tol is None else real_number(tol, "tol", 0, 1),
            target=None if target is None else real_number(target, "target"),
            patience=optional_count(patience, "patience", 1, MAX_GENERATIONS),
        )
        if bits is not None:
            if not (bounds is None and precision is None and integrality is None):
                raise ValueError("bits goes with none of bounds, precision and integrality")
            return Run(self._over_bits(bits, x0, rules, seed_from(rng)))
        if bounds is None:
            raise TypeError("give bounds, as (low, high) pairs, or give the GA bits")
        if x0 is not None and np.shape(bounds) == (2,):
            bounds = as_bounds(bounds, np.atleast_1d(as_floats(x0, "x0")).shape[-1])
        limits = as_bounds(bounds)
        starts = None if x0 is None else as_starts(x0, limits)
        integer = as_integrality(integrality, len(limits))
        rules = self._with_defaults(rules, len(limits), EVALS_PER_VARIABLE * len(limits))
        state = State.over_reals(
            self._method_for(precision), limits, integer, starts, rules, seed_from(rng)
        )
        return Run(state)

    def _start_with(
        self, bounds: Any, maximize: bool, max_evals: int | None, rng: Seed, options: Options
    ) -> tuple[Run, dict[str, Any]]:
        """A new run, and the options that are left for `solve`."""
        rest: dict[str, Any] = dict(options)
        if unknown := rest.keys() - Options.__optional_keys__:
            choices = ", ".join(
                ["vectorized, max_evals, workers, callback, rng", *Options.__annotations__]
            )
            raise TypeError(f"there is no option {min(unknown)!r}; the choices are {choices}")
        own = {name: rest.pop(name) for name in _OF_START if name in rest}
        return self.start(bounds, maximize=maximize, max_evals=max_evals, rng=rng, **own), rest

    def _with_defaults(self, rules: Rules, variables: int, budget: int) -> Rules:
        """`rules` with this search's defaults."""
        raise NotImplementedError

    def _method_for(self, precision: float | None) -> Method:
        if precision is not None:
            raise ValueError("the DE would ignore precision, which is for the GA")
        return self._method

    def _over_bits(self, bits: Any, x0: Any, rules: Rules, seed: int) -> State:
        raise ValueError("the DE does not search bits: use the GA, or bounds with integrality")

    def _set(self, **checked: Any) -> None:
        vars(self).update(checked)

    def _given(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        defaults = {field.name: field.default for field in fields(self)}  # type: ignore[arg-type]
        return {name: vars(self)[name] for name in defaults if vars(self)[name] != defaults[name]}

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self._given().items())
        return f"{type(self).__name__}({settings})"

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: vars(self)[field.name] for field in fields(self)}  # type: ignore[arg-type]

    def __setstate__(self, settings: dict[str, Any]) -> None:
        type(self).__init__(self, **settings)
