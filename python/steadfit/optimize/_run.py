"""A search under way. Pickles name this module, so `Run` has to stay importable from it."""

import math
import time
import warnings
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.search import Function, State
from .._display import progress_bar
from .._settings import one_of, real_number
from ._constraints import as_constraints, violation
from ._objective import as_objective, read_values
from ._result import Result
from ._stopping import NOTHING_FINITE, asks_to_stop, keep_on_interrupt

#: The numbers that a version of the saved format can have.
_VERSIONS = range(1, 2**64)

_MESSAGES = {
    "target": "the target was reached",
    "converged": "the population converged",
    "stagnated": "the best value stopped improving",
    "generations": "all generations were run",
    "budget": "the budget of evaluations was spent",
    "time": "the time was up",
    "callback": "the callback asked to stop",
    "interrupt": "the run was interrupted",
    "paused": "in progress",
}


class Run:
    """A search under way, from `DE.start` or `GA.start`.

    Step it with `ask` and `tell`, or hand it a function with `solve`. It pickles at any point,
    and the copy goes on exactly as the original would. During `solve`, a signal handler or another
    thread may read it or pickle it.

    >>> import steadfit as sf
    >>> run = sf.DE().start([(-5, 5)] * 2, rng=0)
    >>> while not run.done:
    ...     run.tell(((run.ask() - 1) ** 2).sum(axis=1))
    >>> run.result.x.round(6)
    array([1., 1.])
    """

    def __init__(self, state: State) -> None:
        self._state = state
        #: The number of candidates that the caller holds and owes values for.
        self._asked: int | None = None
        self._constrained = False

    def ask(self) -> NDArray[Any]:
        """The candidates to score next, one a row. Their number changes as the run goes on.

        Asking again before `tell` gives the same ones. A run that is `done` can be taken further.
        """
        candidates = self._state.ask()
        self._asked = len(candidates)
        return candidates

    def tell(self, values: Any, violations: Any = None) -> None:
        """Takes the results for the candidates of `ask`.

        Args:
            values: One value a candidate, in their order. NaN and infinities rank last.
            violations: For each candidate, the total by which it misses your constraints.
                The value of a candidate whose violation is positive is not used.

        Raises:
            ValueError: if nothing was asked for, or the number of values is wrong.
        """
        if self._asked is None:
            raise ValueError("there are no candidates to take values for: call ask() first")
        if self._asked > 0:
            values = read_values(values, self._asked, "values")
            if violations is not None:
                violations = read_values(violations, self._asked, "violations")
            self._state.tell(values, violations)
        elif self.done:
            self._state.tell(np.empty(0), None)
        self._asked = None

    @property
    def done(self) -> bool:
        """Whether one of the run's rules for stopping holds."""
        return self._state.reason() is not None

    @property
    def result(self) -> Result:
        """The best point so far.

        Raises:
            ValueError: if no candidate has had a finite value yet.
        """
        return self._checked(self._result("paused"))

    def solve(
        self,
        f: Any,
        *,
        args: Any = (),
        vectorized: bool = False,
        constraints: Any = None,
        workers: Any = 1,
        threads: int | None = None,
        callback: Callable[[Result], Any] | None = None,
        max_time: float | None = None,
        progress: bool | None = None,
    ) -> Result:
        """Drives the run on `f` until it is done, or `callback` or `max_time` pauses it.

        The arguments are those of `DE.minimize`. A run does not hold its functions, so give the
        same `f` and `constraints` each time.

        Returns:
            The best point so far.

        Raises:
            ValueError: if the objective gave no finite value.
            KeyboardInterrupt: on Ctrl-C, with the best point so far as its `result`.
        """
        vectorized = one_of(vectorized, "vectorized", (False, True))
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be callable; got {callback!r}")
        if max_time is not None:
            max_time = time.monotonic() + real_number(max_time, "max_time", 0)
        limits = violation(as_constraints(constraints), vectorized)
        if self._constrained and limits is None:
            raise ValueError("this run began under constraints: give the same constraints again")
        objective, threads = as_objective(f, args, vectorized, workers, threads)
        self._state.check_idle()
        self._constrained, self._asked = limits is not None, None
        with (
            keep_on_interrupt(lambda: self._result("interrupt")),
            objective as function,
            progress_bar("searching", progress) as show,
        ):
            reason = self._drive(function, limits, threads, callback, max_time, show)
        result = self._checked(self._result(reason))
        if not result.success:
            warnings.warn(result.message, RuntimeWarning, stacklevel=2)
        return result

    def _drive(
        self,
        objective: Function,
        constraints: Function | None,
        threads: int | None,
        callback: Callable[[Result], Any] | None,
        deadline: float | None,
        show: Callable[[float], None] | None,
    ) -> str:
        pause = None if callback is None else "generation"
        seen = self._state.nit()
        while True:
            seconds = None if deadline is None else deadline - time.monotonic()
            reason = self._state.advance(objective, constraints, seconds, pause, threads, show)
            if show is not None:
                show(self._state.progress())
            if callback is not None and (result := self._result(reason)) and result.nit > seen:
                seen = result.nit
                if asks_to_stop(callback, result):
                    return "callback"
            if reason != "paused":
                return reason

    def _result(self, reason: str) -> Result | None:
        if (best := self._state.best()) is None:
            return None
        x, fun, missed, nfev, nit, ended = best
        message = _MESSAGES[ended or reason]
        if missed:
            message = f"no feasible point with a finite value was found ({message})"
        return Result(x, fun, nfev, nit, math.isfinite(fun), message, missed, self)

    @staticmethod
    def _checked(result: Result | None) -> Result:
        if result is None:
            raise ValueError("there is no result yet: no candidate has been scored")
        if not (result.success or result.violation):
            if result.nfev == 0:
                raise ValueError("the constraints gave no finite value at any point")
            raise ValueError(NOTHING_FINITE.format(result.nfev))
        return result

    def __repr__(self) -> str:
        best = self._state.best()
        found = "no values yet" if best is None else f"best {best[1]} after {best[3]:,} evaluations"
        return f"<Run: {found}>"

    def __getstate__(self) -> dict[str, Any]:
        # These keys are part of the format, and its version covers them.
        version, state = self._state.to_bytes()
        saved = {"version": version, "state": state, "checksum": zlib.crc32(state)}
        return saved | {"asked": self._asked, "constrained": self._constrained}

    def __setstate__(self, saved: Any) -> None:
        match saved:
            case {
                "version": int(version),
                "state": bytes(state),
                "checksum": int(checksum),
                "asked": int() | None as asked,
                "constrained": bool(constrained),
            } if version in _VERSIONS and zlib.crc32(state) == checksum:
                self._state = State.from_bytes(version, state)
                self._asked, self._constrained = asked, constrained
                return
            case {"version": int(version)} if version in _VERSIONS:
                # A newer format may have other keys, and the core says so if it is one.
                State.from_bytes(version, b"")
        raise ValueError("the saved run is damaged")
