from typing import Any, final

from .._arrays import Flags, Floats

__all__ = ["SCORES", "RankFit", "fit_curve", "fit_rank"]

SCORES: list[str]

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
def fit_curve(
    formula: object,
    y: Floats,
    x: Floats | None,
    settings: tuple[list[list[float]], list[float] | None, str, bool, int],
) -> dict[str, Any]: ...
