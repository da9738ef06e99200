"""A user's function in the form that the core calls: plain, vectorized, spread or compiled."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Floats, as_floats
from .._core.search import Function
from .._settings import thread_count
from ._compiled import as_compiled

Reader = Callable[[Any, int], Floats]
Mapper = Callable[[Callable[[Any], Any], Any], Iterable[Any]]

#: A vectorized batch is cut into this many parts for workers whose number we cannot know.
_PARTS = 16


def read_values(returned: Any, count: int, name: str = "the objective's result") -> Floats:
    """`count` values as a flat array. A row or a column of them will do."""
    if returned is None:
        raise TypeError(f"{name} is None: is a return statement missing?")
    values = as_floats(returned, name)
    if values.size != count or max(values.shape, default=1) != count:
        wanted = "one number" if count == 1 else f"one number for each of the {count} rows"
        raise ValueError(f"{name} must be {wanted}; got shape {values.shape}")
    return values.reshape(count)


@dataclass(frozen=True)
class _WithArguments:
    """Unlike a closure, this can be pickled for any pool of processes."""

    f: Callable[..., Any]
    args: tuple[Any, ...]

    def __call__(self, x: Any) -> Any:
        return self.f(x, *self.args)


def with_arguments(f: Any, args: Any) -> Callable[[Any], Any]:
    """`f` as a function of `x` alone."""
    if not callable(f):
        raise TypeError(f"the objective must be callable; got {f!r}")
    args = tuple(args) if isinstance(args, tuple | list) else (args,)
    function: Callable[[Any], Any] = _WithArguments(f, args) if args else f
    return function


def is_serial(workers: Any) -> bool:
    return isinstance(workers, int | np.integer) and workers == 1


@contextmanager
def _mapper(workers: Any) -> Iterator[tuple[Mapper, int]]:
    """A map that runs on `workers`, and the number of parts to cut a vectorized batch into."""
    if hasattr(workers, "get_executor"):  # A Dask client, whose own map gives futures.
        workers = workers.get_executor(pure=False)
    if callable(mapper := getattr(workers, "map", workers)):
        yield mapper, _PARTS
        return
    if not isinstance(workers, int | np.integer):
        raise TypeError(f"workers must be a count, a map or an executor; got {workers!r}")
    import joblib

    count = thread_count(workers, "workers") or joblib.cpu_count()
    with joblib.Parallel(count, max_nbytes=None) as parallel:
        yield (lambda f, items: parallel(joblib.delayed(f)(item) for item in items)), count


def evaluator(
    f: Callable[[Any], Any], vectorized: bool, workers: Any, read: Reader = read_values
) -> AbstractContextManager[Function]:
    """A Python function for the core, with its workers kept for as long as the context lasts."""
    if is_serial(workers):
        return nullcontext(Function(f, "vectorized" if vectorized else "scalar", read))
    return _on_workers(f, vectorized, workers, read)


@contextmanager
def _on_workers(
    f: Callable[[Any], Any], vectorized: bool, workers: Any, read: Reader
) -> Iterator[Function]:
    with _mapper(workers) as (spread, most_parts):

        def by_rows(rows: Floats) -> Iterable[Any]:
            return spread(f, list(rows))

        def by_parts(rows: Floats) -> Floats:
            parts = np.array_split(rows, min(most_parts, len(rows)))
            pairs = zip(spread(f, parts), parts, strict=True)
            return np.concatenate([read(values, len(part)) for values, part in pairs])

        yield Function(*((by_parts, "vectorized") if vectorized else (by_rows, "mapped")), read)


def as_objective(
    f: Any, args: Any, vectorized: bool, workers: Any, threads: int | None
) -> tuple[AbstractContextManager[Function], int | None]:
    """The objective in the core's form, and the threads that it may use."""
    threads = thread_count(threads)
    if (compiled := as_compiled(f)) is None:
        if threads not in (None, 1):
            raise ValueError("threads is for compiled objectives: give a Python one workers")
        return evaluator(with_arguments(f, args), vectorized, workers), 1
    if vectorized or not (isinstance(args, tuple) and args == ()):
        raise ValueError("a compiled objective takes neither vectorized nor args")
    if not is_serial(workers):
        if threads is not None or not isinstance(workers, int | np.integer):
            raise ValueError("a compiled objective runs on threads: give threads, not workers")
        threads = thread_count(workers, "workers")
    return nullcontext(compiled), threads
