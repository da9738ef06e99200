from collections.abc import Callable
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from .._arrays import Flags, Floats

__all__ = ["Band", "fit_coverage", "fit_envelope"]

@final
class Band:
    def __new__(cls, json: str) -> Self: ...
    def __getnewargs__(self) -> tuple[str]: ...
    def to_json(self) -> str: ...
    @property
    def ranges(self) -> list[list[float]]: ...
    def describe(self) -> dict[str, Any] | None: ...
    def require_bounds(self) -> None: ...
    def predict(self, x: object, coverage: float | None, threads: int | None) -> Floats: ...
    def outliers(self, x: object, y: Floats, threads: int | None) -> Flags: ...

def fit_coverage(
    data: tuple[object, Floats, list[int]],
    weights: Floats | None,
    groups: NDArray[np.uintp] | None,
    settings: tuple[float, bool, tuple[float, float], list[int]],
    seed: int,
    threads: int | None,
    progress: Callable[[float], None] | None,
) -> tuple[Band, bool]: ...
def fit_envelope(
    data: tuple[object, Floats, list[int]],
    settings: tuple[int, float, float, float, float, int],
    search: object,
    seed: int,
    threads: int | None,
    progress: Callable[[float], None] | None,
) -> Band: ...
