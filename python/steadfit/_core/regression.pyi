from typing import Any

from .._arrays import Flags, Floats

__all__ = ["NOISES", "SCORES", "dispersion", "fit_curve", "fit_rank", "relative_scales"]

NOISES: list[str]
SCORES: list[str]

def fit_rank(
    x: Floats,
    y: Floats,
    weights: Floats | None,
    scores: str,
    high_breakdown: int | None,
    threads: int | None,
) -> dict[str, Any]: ...
def dispersion(
    residuals: Floats, weights: Floats | None, left_out: Flags, scores: str
) -> float: ...
def fit_curve(
    formula: object,
    y: Floats,
    is_complex: bool,
    sigma: Floats | None,
    predictors: list[Floats],
    settings: tuple[list[list[float]], list[float] | None, str, bool, str, int],
) -> dict[str, Any]: ...
def relative_scales(variation: dict[str, Any], sources: list[Floats]) -> Floats: ...
