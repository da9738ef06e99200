from collections.abc import Callable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from .._arrays import Flags, Floats
from ..optimize._run import Rules

__all__ = ["Function", "Method", "State", "check_size"]

def check_size(population: int, width: int) -> None: ...

@final
class Function:
    def __new__(cls, callable: Any, form: str, read: Callable[[Any, int], Floats]) -> Function: ...

@final
class State:
    @staticmethod
    def over_reals(
        method: Method,
        bounds: Floats,
        integer: list[bool],
        starts: Floats | None,
        rules: Rules,
        seed: int,
    ) -> State: ...
    @staticmethod
    def over_bits(
        method: Method, widths: list[int], starts: Flags | None, rules: Rules, seed: int
    ) -> State: ...
    @staticmethod
    def from_bytes(bytes: bytes) -> State: ...
    def to_bytes(self) -> bytes: ...
    def ask(self) -> NDArray[Any]: ...
    def tell(self, values: Floats, violations: Floats | None) -> None: ...
    def advance(
        self,
        objective: Function,
        constraints: Function | None,
        seconds: float | None,
        pause: str | None,
        threads: int | None,
        progress: Callable[[float], None] | None,
    ) -> str: ...
    def propose(self, trials: Floats) -> None: ...
    def reason(self) -> str | None: ...
    def progress(self) -> float: ...
    def nit(self) -> int: ...
    def best(self) -> tuple[NDArray[Any], float, float, int] | None: ...
    def history(self) -> tuple[Floats, NDArray[np.int64]]: ...
    def population(self) -> tuple[NDArray[Any], Floats, int]: ...

@final
class Method:
    @staticmethod
    def adaptive(population: int | None, generations: int | None) -> Method: ...
    @staticmethod
    def classic(
        population: int | None,
        generations: int | None,
        strategy: str,
        mutation: tuple[float, float],
        recombination: float,
        immediate: bool,
    ) -> Method: ...
    @staticmethod
    def genetic(
        population: int,
        generations: int | None,
        crossover: float,
        mutation: float | None,
        elites: int,
        precision: float | None,
    ) -> Method: ...
