from typing import Any

from .._arrays import Floats

__all__ = ["filter_if_clean", "instruction_set", "wilcoxon_norm"]

def filter_if_clean(
    params: object, u: object, taps: int, delay: int, most_outputs: int, threads: int | None
) -> Floats | None: ...
def instruction_set() -> str: ...
def wilcoxon_norm(errors: Floats, threads: int | None) -> Any: ...
