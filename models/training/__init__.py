"""From a table to a model that can be saved and served."""

from .model import fit_model, train_model
from .options import TrainOptions

__all__ = ["TrainOptions", "fit_model", "train_model"]
