from . import identify, interval, kernels, regression, search

__all__ = ["__version__", "identify", "interval", "kernels", "regression", "search"]
__version__: str
