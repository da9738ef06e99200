from typing import Any

from .._arrays import Floats

__all__ = ["COSTS", "instruction_set", "is_plain_and_finite", "wilcoxon_norm"]

COSTS: dict[str, bool]

def instruction_set() -> str: ...
def is_plain_and_finite(values: object) -> bool: ...
def wilcoxon_norm(errors: Floats, threads: int | None) -> Any: ...
