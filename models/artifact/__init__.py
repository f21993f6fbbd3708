"""A trained model: its card, its file, and the `Predictor` that scores raw rows with it."""

from separatrix.models.artifact.format import Artifact, read_artifact, write_artifact
from separatrix.models.artifact.prediction import Prediction
from separatrix.models.artifact.predictor import Predictor

__all__ = ["Artifact", "Prediction", "Predictor", "read_artifact", "write_artifact"]
