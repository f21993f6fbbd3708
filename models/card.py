"""The model card: all that is said about a trained model, apart from its learned values."""

from typing import Any

from pydantic import Field, JsonValue

from models.metrics import Metrics
from models.pipeline import Algorithm
from models.preprocessing import Scaling
from models.profile import FeatureProfile
from models.samples import Label, Record


class Notice(Record):
    """A warning: a stable code for programs, and a sentence for people."""

    code: str
    message: str


class IgnoredColumn(Record):
    name: str
    reason: str


class Card(Record):
    algorithm: Algorithm
    params: dict[str, JsonValue]
    scaling: Scaling
    classes: list[Label]
    positive: Label | None = Field(description="With two classes, the class of interest.")
    threshold: float | None = Field(
        ge=0, le=1, description="The probability from which `positive` is predicted."
    )
    features: list[FeatureProfile]
    ignored: list[IgnoredColumn] = []
    rows: int
    class_counts: list[int]
    seed: int
    converged: bool
    loss_curve: list[float]
    metrics: Metrics
    warnings: list[Notice]
    origin: dict[str, Any] = Field(default={}, description="The data and options it came from.")
