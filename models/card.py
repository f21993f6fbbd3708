"""The model card: all that is said about a trained model, apart from its learned values."""

from pydantic import Field, JsonValue

from models.metrics import Metric, Metrics
from models.origin import Origin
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


class LeaderboardEntry(Record):
    algorithm: Algorithm
    params: dict[str, JsonValue]
    score: float | None = Field(description="By `metric`, in the search; the best are optimistic.")
    rows: int = Field(description="In each of its last fits. Scores compare at equal rows.")
    note: str | None = Field(default=None, description="Why it was dropped.")


class Importance(Record):
    feature: str
    importance: float = Field(description="How much worse `metric` gets when it is shuffled.")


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
