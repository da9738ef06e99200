"""Objectives that run without the interpreter."""

import sys
import threading
from typing import Any

from .._core.search import Function

#: The largest stack that Python gives a thread of its own accord, which is on macOS.
_PYTHON_STACK = 16 << 20
#: Stands for `ulimit -s unlimited`. Only the pages that are touched take memory.
_UNLIMITED_STACK = 256 << 20


def as_compiled(f: Any) -> Function | None:
    """`f` for the core, if it is a `LowLevelCallable`, a ctypes function or a Numba `cfunc`."""
    if type(f).__module__.startswith("numba.") and hasattr(f, "ctypes"):
        f = f.ctypes
    is_ctypes = "ctypes" in sys.modules and isinstance(f, sys.modules["ctypes"]._CFuncPtr)
    if not (is_ctypes or (isinstance(f, tuple) and hasattr(f, "signature"))):
        return None
    if is_ctypes and f.argtypes is None:
        raise TypeError("a ctypes objective needs its argtypes and restype set")
    from scipy import LowLevelCallable

    return Function.compiled(LowLevelCallable(f) if is_ctypes else f, _stack_bytes())


def _stack_bytes() -> int:
    """The most stack that a thread of Python's could have, the main one included."""
    chosen = threading.stack_size()
    threading.stack_size(chosen)  # To ask is also to reset it.
    if sys.platform == "win32":
        return max(chosen, _PYTHON_STACK)
    import resource

    limit = resource.getrlimit(resource.RLIMIT_STACK)[0]
    return max(
        chosen, _PYTHON_STACK, _UNLIMITED_STACK if limit == resource.RLIM_INFINITY else limit
    )
