from collections.abc import Callable
from typing import Self, final

from .._arrays import Flags, Floats

__all__ = ["Band", "fit_coverage", "fit_envelope"]

@final
class Band:
    def __new__(cls, json: str) -> Self: ...
    def __getnewargs__(self) -> tuple[str]: ...
    def to_json(self) -> str: ...
    @property
    def ranges(self) -> list[list[float]]: ...
    @property
    def coverage(self) -> float | None: ...
    def require_bounds(self) -> None: ...
    def predict(self, x: Floats, coverage: float | None, threads: int | None) -> Floats: ...
    def outliers(self, x: Floats, y: Floats, threads: int | None) -> Flags: ...

def fit_coverage(
    x: Floats,
    y: Floats,
    coverage: float,
    seed: int,
    threads: int | None,
    progress: Callable[[float], None] | None,
) -> Band: ...
def fit_envelope(
    x: Floats,
    y: Floats,
    settings: tuple[int, float, float, float, float, int],
    search: object,
    seed: int,
    threads: int | None,
    progress: Callable[[float], None] | None,
) -> Band: ...
