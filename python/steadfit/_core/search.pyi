from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = ["Function", "Method", "State", "check_size", "classic_strategies"]

_Floats: TypeAlias = NDArray[np.float64]
_Best: TypeAlias = tuple[NDArray[Any], float, float, int, int, str | None]

def check_size(population: int, width: int) -> None: ...
def classic_strategies() -> dict[str, int]: ...

@final
class Function:
    def __new__(cls, callable: Any, form: str, read: Callable[[Any, int], _Floats]) -> Function: ...
    @staticmethod
    def compiled(callable: Any, stack_bytes: int) -> Function: ...

@final
class State:
    @staticmethod
    def over_reals(
        method: Method,
        bounds: _Floats,
        integer: list[bool],
        starts: _Floats | None,
        rules: NamedTuple,
        seed: int,
    ) -> State: ...
    @staticmethod
    def over_bits(
        method: Method,
        widths: NDArray[np.uintp],
        starts: NDArray[np.bool_] | None,
        rules: NamedTuple,
        seed: int,
    ) -> State: ...
    @staticmethod
    def from_bytes(version: int, bytes: bytes) -> State: ...
    def to_bytes(self) -> tuple[int, bytes]: ...
    def ask(self) -> NDArray[Any]: ...
    def tell(self, values: _Floats, violations: _Floats | None) -> None: ...
    def advance(
        self,
        objective: Function,
        constraints: Function | None,
        seconds: float | None,
        pause: str | None,
        threads: int | None,
        progress: Callable[[float], None] | None,
    ) -> str: ...
    def propose(self, trials: _Floats) -> None: ...
    def check_idle(self) -> None: ...
    def reason(self) -> str | None: ...
    def progress(self) -> float: ...
    def nit(self) -> int: ...
    def best(self) -> _Best | None: ...
    def history(self) -> tuple[_Floats, NDArray[np.int64]]: ...
    def population(self) -> tuple[NDArray[Any], _Floats, int]: ...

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
