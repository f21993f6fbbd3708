"""From a table to a model that can be saved and served."""

from typing import TYPE_CHECKING

from separatrix.models.lazy import lazy_names

if TYPE_CHECKING:
    from separatrix.models.training.model import fit_model, train_model
else:
    __getattr__ = lazy_names(__name__, fit_model=".model", train_model=".model")

__all__ = ["fit_model", "train_model"]
