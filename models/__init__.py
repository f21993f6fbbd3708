"""The library: a table in, predictions out. `import separatrix` is the usual way in.

Its modules import each other relatively, since in a project that has a `models` of its own it is
loaded under another name.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .base.moved import MovedModules

if TYPE_CHECKING:
    from .api.model import Model, load, train
    from .artifact import Prediction, Predictor
    from .errors import InvalidInputError, SeparatrixError, SeparatrixWarning, TooLargeError
    from .estimators import SoftmaxClassifier, SVMClassifier
    from .training import train_model

__all__ = [
    "InvalidInputError",
    "Model",
    "Prediction",
    "Predictor",
    "SVMClassifier",
    "SeparatrixError",
    "SeparatrixWarning",
    "SoftmaxClassifier",
    "TooLargeError",
    "load",
    "train",
    "train_model",
]

if __name__ == "models":
    sys.meta_path.append(MovedModules())


def __getattr__(name: str) -> Any:
    # Imported on first use. The estimators come last, as scikit-learn costs a second and 90 MB.
    for part in (
        ("errors", "artifact", "api.model", "training", "estimators") if name in __all__ else ()
    ):
        if hasattr(module := import_module(f".{part}", __name__), name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
