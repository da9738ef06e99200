"""Fit models to data with outliers, by evolution, at the speed of the hardware."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._core import __version__ as __version__

if TYPE_CHECKING:
    from ._files import load as load
    from ._norm import wilcoxon_norm as wilcoxon_norm
    from .identification import FIR as FIR
    from .identification import MLP as MLP
    from .identification import NARX as NARX
    from .identification import OE as OE
    from .identification import Chain as Chain
    from .identification import Fit as Fit
    from .identification import Model as Model
    from .identification import PiecewiseLinear as PiecewiseLinear
    from .identification import Polynomial as Polynomial
    from .identification import Tanh as Tanh
    from .identification import identify as identify
    from .intervals import EnvelopeRegressor as EnvelopeRegressor
    from .intervals import IntervalRegressor as IntervalRegressor
    from .optimize import DE as DE
    from .optimize import GA as GA
    from .optimize import Result as Result
    from .optimize import Run as Run
    from .optimize import differential_evolution as differential_evolution
    from .regression.curve import Curve as Curve
    from .regression.curve import fit_curve as fit_curve
    from .regression.rank import RankRegressor as RankRegressor
else:
    # Names load on first use, so that only those who use scikit-learn wait for it.
    _EXPORTS = {
        "._files": "load",
        "._norm": "wilcoxon_norm",
        ".identification": "identify Fit Model Chain "
        "FIR OE Tanh Polynomial PiecewiseLinear MLP NARX",
        ".intervals": "EnvelopeRegressor IntervalRegressor",
        ".optimize": "DE GA Result Run differential_evolution",
        ".regression.curve": "Curve fit_curve",
        ".regression.rank": "RankRegressor",
    }
    _HOMES = {name: home for home, names in _EXPORTS.items() for name in names.split()}
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'steadfit' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(_HOMES[name], __name__), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
