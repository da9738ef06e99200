"""Opens a model file as the class that wrote it."""

import os
from importlib import import_module
from typing import Any

from ._format import document

#: Where each kind's class is. It has the class method `_from_saved(content)`. Only the one that a
#: file names is imported, so that a `Fit` opens without scikit-learn.
_HOMES = {
    "Fit": ".identification",
    "IntervalRegressor": ".intervals",
    "EnvelopeRegressor": ".intervals",
    "RankRegressor": ".regression.rank",
}


def load(path: str | os.PathLike[str]) -> Any:
    """Reads back what a `save` method wrote. Loading runs no code from the file.

    Raises:
        ValueError: if the file is damaged, is not a model file, or comes from a newer release.
    """
    kind, content = document.read(path)
    owner = getattr(import_module(_HOMES[kind], __package__), kind)
    with document.blaming(path):
        return owner._from_saved(content)
