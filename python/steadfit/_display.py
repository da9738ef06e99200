"""Progress bars and matplotlib, which load only when they are needed."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

#: A run that ends sooner than this shows no bar.
_QUIET_SECONDS = 1.0


def _someone_watches() -> bool:
    try:
        return "ipykernel" in sys.modules or sys.stderr.isatty()
    except (AttributeError, ValueError):
        # It may be None, closed, or a logger's stand-in with little more than `write`.
        return False


def progress_bar(
    title: str, show: bool | None = None
) -> AbstractContextManager[Callable[[float], None] | None]:
    """Gives a function that takes the share done, or `None` if no bar is wanted.

    With `show=None`, a long run gets a bar in a terminal or a notebook, and nowhere else.
    """
    if not (_someone_watches() if show is None else show):
        return nullcontext()
    return _bar(title, time.monotonic() + (0.0 if show else _QUIET_SECONDS))


@contextmanager
def _bar(title: str, due: float) -> Iterator[Callable[[float], None]]:
    bar: Any = None

    def update(share: float) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= due:
            from tqdm.auto import tqdm

            layout = "{l_bar}{bar}| {elapsed}<{remaining}"
            bar = tqdm(desc=title, total=100, leave=False, bar_format=layout)
        if bar is not None:
            bar.update(max(int(100 * min(share, 1.0)) - bar.n, 0))

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()


def pyplot() -> Any:
    """`matplotlib.pyplot`, or an error that says how to get it."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("plots need matplotlib: pip install matplotlib") from error
    return plt
