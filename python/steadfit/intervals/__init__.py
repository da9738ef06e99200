"""Bands around data with outliers, as scikit-learn estimators."""

from .coverage import IntervalRegressor
from .envelope import EnvelopeRegressor

__all__ = ["EnvelopeRegressor", "IntervalRegressor"]
