"""A trained model: its card, its file, and the `Predictor` that scores raw rows with it."""

from .format import Artifact, read_artifact, write_artifact

__all__ = ["Artifact", "read_artifact", "write_artifact"]
