"""Tells the errors by which `math` reports what NumPy reports as NaN from all others."""

import math
import opcode
from functools import cache
from itertools import product

#: Between them, these lie outside the domain of every function of `math` that has one.
_PROBES = (-2.0, 0.0, 0.5, 2.0, math.inf)


def _gist(error: Exception) -> str:
    return str(error).partition(", got ")[0]


@cache
def _messages() -> frozenset[str]:
    """How this Python words them, which differs between releases and between functions."""
    messages = set()
    calls = [*product(_PROBES), *product(_PROBES, repeat=2)]
    for function, arguments in product(filter(callable, vars(math).values()), calls):
        try:
            function(*arguments)
        except ValueError as error:
            messages.add(_gist(error))
        except (TypeError, ArithmeticError):
            pass
    return frozenset(messages)


def is_domain_error(error: ValueError) -> bool:
    """A `raise` statement is the user's own, whatever its words: `math` has none."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    if trace and trace.tb_frame.f_code.co_code[trace.tb_lasti] == opcode.opmap["RAISE_VARARGS"]:
        return False
    return _gist(error) in _messages()
