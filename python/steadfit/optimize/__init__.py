"""The library's searches, on your own objective."""

from ._methods import DE, GA
from ._result import Result
from ._run import Run
from ._scipy import differential_evolution

__all__ = ["DE", "GA", "Result", "Run", "differential_evolution"]
