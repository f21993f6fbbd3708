"""The model card: all that is said about a trained model, apart from its learned values."""

from pydantic import Field, JsonValue

from ..base.records import Label, Notice, Record
from ..evaluation.importance import Importance
from ..evaluation.metrics import Metric, Metrics
from ..features.encoder import Scaling
from ..features.origin import Origin
from ..features.profile import FeatureProfile
from ..pipeline.pipeline import Algorithm
from ..tuning.halving import LeaderboardEntry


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
    metric: Metric = "accuracy"
    metrics: Metrics
    leaderboard: list[LeaderboardEntry] = Field(default=[], description="The winner is first.")
    importance: list[Importance] = Field(default=[], description="The most important is first.")
    warnings: list[Notice]
    origin: Origin | None = Field(default=None, description="The data and options it came from.")
