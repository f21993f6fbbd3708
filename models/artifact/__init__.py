"""A trained model: its card, its file, and the `Predictor` that scores raw rows with it."""

from .format import Artifact, read_artifact, write_artifact
from .prediction import Prediction
from .predictor import Predictor

__all__ = ["Artifact", "Prediction", "Predictor", "read_artifact", "write_artifact"]
