"""Separatrix: a table in, a classifier out.

>>> import separatrix
>>> model = separatrix.train("churn.csv", target="Churn")
>>> model.predict("new.csv")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from separatrix import _library

__all__ = [
    "BusyError",
    "Client",
    "ConflictError",
    "ForbiddenError",
    "InvalidInputError",
    "Model",
    "NotFoundError",
    "Prediction",
    "Predictor",
    "SVMClassifier",
    "SeparatrixError",
    "SeparatrixWarning",
    "ServiceError",
    "SoftmaxClassifier",
    "TooLargeError",
    "TrainingError",
    "UnauthorizedError",
    "UnavailableError",
    "UnreachableError",
    "load",
    "schemas",
    "train",
    "train_model",
]

if TYPE_CHECKING:
    # By name, so that where a project's own `models` hides ours, they are untyped and not absent.
    from models import (
        InvalidInputError,
        Model,
        Prediction,
        Predictor,
        SeparatrixError,
        SeparatrixWarning,
        SoftmaxClassifier,
        SVMClassifier,
        TooLargeError,
        load,
        schemas,
        train,
        train_model,
    )
    from separatrix.client import (
        BusyError,
        Client,
        ConflictError,
        ForbiddenError,
        NotFoundError,
        ServiceError,
        TrainingError,
        UnauthorizedError,
        UnavailableError,
        UnreachableError,
    )
else:  # Hidden from type checkers, which would otherwise accept any misspelt name.

    def __getattr__(name: str) -> Any:
        # Imported on first use, so that `import separatrix` is instant.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "schemas":
            home = _library
        elif name not in (home := _library.package()).__all__:
            home = import_module("separatrix.client")
        globals()[name] = value = getattr(home, name)
        return value

    def __dir__() -> list[str]:
        return __all__
