"""Fit models to data with outliers, by evolution, at the speed of the hardware."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._core import __version__ as __version__

if TYPE_CHECKING:
    from ._estimates import Band as Band
    from ._load import load as load
    from ._noise import Noise as Noise
    from ._norm import wilcoxon_norm as wilcoxon_norm
    from ._report import FitWarning as FitWarning
    from .identification import *  # noqa: F403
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
        "._estimates": "Band",
        "._load": "load",
        "._noise": "Noise",
        "._norm": "wilcoxon_norm",
        "._report": "FitWarning",
        ".intervals": "EnvelopeRegressor IntervalRegressor",
        ".optimize": "DE GA Result Run differential_evolution",
        ".regression.curve": "Curve fit_curve",
        ".regression.rank": "RankRegressor",
    }
    _HOMES = {name: home for home, names in _EXPORTS.items() for name in names.split()}

    def _identification() -> dict[str, object]:
        """These are not listed above, so that a new block needs no entry here."""
        names = vars(import_module(".identification", __name__))
        return {name: value for name, value in names.items() if not name.startswith("_")}

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            value = getattr(import_module(_HOMES[name], __name__), name)
        elif name == "__all__":
            value = sorted([*_HOMES, *_identification()])
        elif not name.startswith("_") and name in _identification():
            value = _identification()[name]
        else:
            raise AttributeError(f"module 'steadfit' has no attribute {name!r}")
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
