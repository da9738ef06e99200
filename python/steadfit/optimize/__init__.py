"""The library's searches, on your own objective."""

from ._methods import DE, GA

__all__ = ["DE", "GA"]
