from typing import Any

from .._arrays import Floats

__all__ = ["instruction_set", "wilcoxon_norm"]

def instruction_set() -> str: ...
def wilcoxon_norm(errors: Floats, threads: int | None) -> Any: ...
