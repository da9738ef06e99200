"""What a fit found out about the noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self


@dataclass(frozen=True)
class Noise:
    """The noise of the regular samples. `str` gives it in words.

    Attributes:
        kind: `"constant"`; `"relative"`, in proportion to the level; `"poisson"`, in proportion
            to its root; `"varying"`, in another way; or `"stated"`, by `sigma`.
        scale: Its standard deviation at a typical sample, or the factor by which it exceeds a
            stated `sigma`.
        varies_with: What its size follows: `"level"` for the fitted value, or predictors.
        step: The step that the response is recorded in, if that is coarse beside the noise.
        pile: A value, such as zero or a sensor's limit, that many regular samples share.
        correlation: That of neighbouring samples, or zero if they show none.
        misfit: Whether the residuals have a pattern where they are large. The samples there then
            keep their full weight, since it is the model that errs.
    """

    _KINDS: ClassVar[dict[str, str]] = {
        "constant": "constant, standard deviation {size}",
        "relative": "in proportion to the level, typically {size}",
        "poisson": "as of counts, growing with the root of the level, typically {size}",
        "varying": "varies with {sources}, typically {size}",
        "stated": "{size} times sigma",
    }

    kind: str
    scale: float
    varies_with: tuple[str, ...] = ()
    step: float | None = None
    pile: float | None = None
    correlation: float = 0.0
    misfit: bool = False

    @classmethod
    def _found(cls, found: dict[str, Any], predictors: Sequence[str], stated: bool = False) -> Self:
        """From the core's description."""
        law, terms = found["variation"]["law"], found["variation"]["terms"]
        kind = "stated" if stated else "varying" if len(terms) > (law != "constant") else law
        names = ["level", *predictors] if terms else []
        sources = tuple(dict.fromkeys(names[term["source"]] for term in terms))
        rest = (found[key] for key in ("step", "pile", "correlation", "misfit"))
        return cls(kind, found["scale"], sources, *rest)

    def __str__(self) -> str:
        size, sources = f"{self.scale:.4g}", ", ".join(self.varies_with)
        parts = [self._KINDS[self.kind].format(size=size, sources=sources)]
        if self.step is not None:
            parts.append(f"recorded in steps of {self.step:.4g}")
        if self.pile is not None:
            parts.append(f"many samples tie at {self.pile:g}")
        if self.correlation:
            parts.append(f"neighbours correlate by {self.correlation:.2f}")
        if self.misfit:
            parts.append("the residuals have a pattern that the model lacks")
        return "; ".join(parts)
