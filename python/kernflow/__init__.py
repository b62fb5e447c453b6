"""Locally weighted regression, least squares, kernel PCA and fault monitoring, as scikit-learn estimators."""

import importlib
from typing import TYPE_CHECKING

from ._child import KernflowError, KernflowWarning

if TYPE_CHECKING:
    from ._estimators import KPCA, Monitor, load
    from ._functions import ask, lowess
    from ._regression import LWLR, OLS, LWLRClassifier

__all__ = [
    "KPCA",
    "LWLR",
    "OLS",
    "KernflowError",
    "KernflowWarning",
    "LWLRClassifier",
    "Monitor",
    "ask",
    "load",
    "lowess",
]


def __getattr__(name: str) -> object:
    # scikit-learn takes a second to import, which the command must not pay.
    if name not in __all__:
        raise AttributeError(f"module 'kernflow' has no attribute {name!r}")
    return getattr(
        importlib.import_module("._functions" if name in ("ask", "lowess") else "._estimators", __name__), name
    )


def __dir__() -> list[str]:
    return __all__
