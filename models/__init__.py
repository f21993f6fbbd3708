"""The mathematics of Separatrix, in NumPy."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .estimators import SoftmaxClassifier, SVMClassifier

__all__ = ["SVMClassifier", "SoftmaxClassifier"]


def __getattr__(name: str) -> Any:
    # The estimators import scikit-learn, which costs a serving process a second and 90 MB.
    if name in __all__:
        from . import estimators

        return getattr(estimators, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
