"""Separatrix: a table in, a classifier out.

>>> import separatrix
>>> model = separatrix.train("churn.csv", target="Churn")
>>> model.predict("new.csv")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from separatrix.version import __version__ as __version__

__all__ = [
    "BusyError",
    "Client",
    "ConflictError",
    "ForbiddenError",
    "InvalidInputError",
    "Limits",
    "Model",
    "NotFoundError",
    "Prediction",
    "Predictor",
    "ReadOptions",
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
    "checksum",
    "load",
    "read_arrow",
    "read_table",
    "schemas",
    "train",
    "train_model",
]

if TYPE_CHECKING:
    from separatrix import schemas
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
    from separatrix.model.model import Model, checksum, load, train
    from separatrix.models.artifact import Prediction, Predictor
    from separatrix.models.errors import (
        InvalidInputError,
        SeparatrixError,
        SeparatrixWarning,
        TooLargeError,
    )
    from separatrix.models.estimators import SoftmaxClassifier, SVMClassifier
    from separatrix.models.tables.formats.parquet import read_arrow
    from separatrix.models.tables.limits import Limits
    from separatrix.models.tables.options import ReadOptions
    from separatrix.models.tables.read import read_table
    from separatrix.models.training.model import train_model
else:  # Hidden from type checkers, which would otherwise accept any misspelt name.
    _HOMES = {
        "models.errors": "InvalidInputError SeparatrixError SeparatrixWarning TooLargeError",
        "models.artifact": "Prediction Predictor",
        "models.estimators": "SVMClassifier SoftmaxClassifier",
        "models.tables.formats.parquet": "read_arrow",
        "models.tables.limits": "Limits",
        "models.tables.options": "ReadOptions",
        "models.tables.read": "read_table",
        "models.training.model": "train_model",
        "model.model": "Model checksum load train",
    }

    def __getattr__(name: str) -> Any:
        # Imported on first use, so that `import separatrix` is instant.
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "schemas":
            return import_module(".schemas", __name__)
        home = next((home for home, names in _HOMES.items() if name in names.split()), "client")
        globals()[name] = value = getattr(import_module(f".{home}", __name__), name)
        return value

    def __dir__() -> list[str]:
        return __all__
