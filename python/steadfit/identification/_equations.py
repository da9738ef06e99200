"""The pieces that blocks write their equations with."""

from collections.abc import Iterable


def lagged(name: str, lag: int) -> str:
    return f"{name}[k-{lag}]" if lag else f"{name}[k]"


def weighted_sum(coefficients: Iterable[float], terms: Iterable[str]) -> str:
    """Leaves out the terms whose coefficient is zero. The term "1" is the constant."""
    pairs = [
        (c, "" if term == "1" else f" {term}")
        for c, term in zip(coefficients, terms, strict=True)
        if c
    ]
    text = " ".join(f"{'-' if c < 0 else '+'} {abs(c):.6g}{term}" for c, term in pairs)
    return (text[2:] if text.startswith("+") else "-" + text[2:]) if text else "0"


def shifted(term: str, constant: float) -> str:
    return f"{term} {'-' if constant < 0 else '+'} {abs(constant):.9g}"


def suffixes(variables: list[str]) -> list[str]:
    """What tells apart the names of the parameters that each variable has of its own."""
    return [f"_{name}" for name in variables] if len(variables) > 1 else [""]
