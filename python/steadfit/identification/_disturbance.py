"""What disturbs a plant's output: the model that users ask for, and the one that a fit found."""

from dataclasses import dataclass
from typing import Any, Self

from .._settings import one_of, whole_number

_MAX_ORDER = 4


@dataclass(frozen=True)
class ARMA:
    """The orders of a disturbance: `(1 + a1 q^-1 + ...) v = (1 + c1 q^-1 + ...) e`, with white `e`.

    Args:
        ar: The number of poles, up to 4.
        ma: The number of zeros, up to 4.
        integrated: Whether `v` is the disturbance's change. `ARMA(0, 1, integrated=True)` is a
            random walk under white noise.
    """

    ar: int = 1
    ma: int = 1
    integrated: bool = False

    def __post_init__(self) -> None:
        for name in "ar", "ma":
            object.__setattr__(self, name, whole_number(getattr(self, name), name, 0, _MAX_ORDER))
        object.__setattr__(self, "integrated", one_of(self.integrated, "integrated", (True, False)))


@dataclass(frozen=True)
class Disturbance:
    """What a fit found in the errors of its free run. `str` gives it in words.

    Attributes:
        ar: The coefficients `a` of `ARMA`.
        ma: Its coefficients `c`.
        integrated: Whether it wanders.
        ramp: Whether it drifts along a straight line.
        scale: The standard deviation of `e`, which is the error of a prediction one sample ahead.
        is_used: Whether the plant was fitted under it. If not, it serves only to forecast.
        feedback: Whether the input answers it, as in a closed loop.
        steps: The samples at which it steps, counted through all recordings.
    """

    ar: tuple[float, ...]
    ma: tuple[float, ...]
    integrated: bool
    ramp: bool
    scale: float
    is_used: bool
    feedback: bool
    steps: tuple[int, ...]

    @classmethod
    def _found(cls, found: dict[str, Any]) -> Self:
        """From the core's description, or a file's, whose orders are checked."""
        parts: dict[str, Any] = {name: tuple(map(float, found[name])) for name in ("ar", "ma")}
        parts["steps"] = tuple(whole_number(step, "a step", 0, 2**63) for step in found["steps"])
        ARMA(len(parts["ar"]), len(parts["ma"]))
        return cls(**found | parts)

    @property
    def model(self) -> ARMA:
        """Its orders."""
        return ARMA(len(self.ar), len(self.ma), self.integrated)

    def __str__(self) -> str:
        kind = "wanders" if self.integrated else "has a memory"
        parts = [f"{kind}: {self.model!r}, with innovations of {self.scale:.4g}"]
        if self.model == ARMA(0, 0):
            parts = [f"white, standard deviation {self.scale:.4g}"]
        parts += ["it drifts along a straight line"] * self.ramp
        parts += [f"it steps {len(self.steps)} time(s)"] * bool(self.steps)
        parts += ["the input answers it, as in a closed loop"] * self.feedback
        parts += ["the plant was fitted as under white noise"] * (not self.is_used)
        return "; ".join(parts)
