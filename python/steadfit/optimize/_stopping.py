"""What ends a run: its rules, a callback or Ctrl-C."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

NOTHING_FINITE = "the objective gave no finite value at any of the {:,} points that were tried"


class Rules(NamedTuple):
    """What ends a run, as the core takes it."""

    maximize: bool = False
    max_evals: int | None = None
    generations: int | None = None
    tolerance: float | None = None
    level: tuple[float, int] | None = None
    deviation: tuple[float, float] | None = None
    target: float | None = None
    patience: int | None = None


def asks_to_stop(callback: Callable[..., Any], *args: Any, **keywords: Any) -> bool:
    try:
        return bool(callback(*args, **keywords))
    except StopIteration:
        return True


@contextmanager
def keep_on_interrupt(best_so_far: Callable[[], Any]) -> Iterator[None]:
    """Lets Ctrl-C through, with the result so far on the exception."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["result"] = best = best_so_far()
        if best is not None:
            interrupt.add_note(
                f"The best value so far is {best.fun}, at x = {best.x}. This exception holds "
                "it as .result (at a prompt: sys.last_value.result)."
            )
        raise
