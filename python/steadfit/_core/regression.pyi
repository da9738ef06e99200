from collections.abc import Callable
from typing import final

from .._arrays import Flags, Floats

__all__ = ["MAX_ROWS", "CurveTask", "RankFit", "fit_rank"]

MAX_ROWS: int

@final
class RankFit:
    @property
    def params(self) -> Floats: ...
    @property
    def stderr(self) -> Floats: ...
    @property
    def correlation(self) -> Floats: ...
    @property
    def aliased(self) -> list[int]: ...
    @property
    def tau(self) -> float: ...
    @property
    def dispersion(self) -> float: ...
    @property
    def null_dispersion(self) -> float: ...
    @property
    def outliers(self) -> Flags: ...

def fit_rank(
    x: Floats, y: Floats, scores: str, high_breakdown: int | None, threads: int | None
) -> RankFit: ...

@final
class CurveTask:
    def __new__(
        cls,
        samples: int,
        bounds: list[list[float]],
        guess: list[float] | None,
        cost: str,
        reject_outliers: bool,
        seed: int,
    ) -> CurveTask: ...
    def search(
        self, function: Callable[[Floats], Floats], y: Floats, x: Floats | None
    ) -> list[float]: ...
    def finish(
        self, function: Callable[[Floats], Floats], y: Floats, x: Floats | None
    ) -> tuple[Floats, Floats, Floats, Flags, float]: ...
