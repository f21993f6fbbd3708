"""The model card: all that is said about a trained model, and what its callers depend on."""

from typing import Any, Self

from pydantic import Field, JsonValue, model_validator

from separatrix.models.artifact.legacy import upgrade_card
from separatrix.models.columns.origin import Origin
from separatrix.models.columns.recognition import LEFT_OUT, Role
from separatrix.models.columns.roles import Previous
from separatrix.models.evaluation.comparison import VersionComparison
from separatrix.models.evaluation.confidence import Confidence
from separatrix.models.evaluation.importance import Importance
from separatrix.models.evaluation.leaderboard import LeaderboardEntry
from separatrix.models.evaluation.main_words import MainWords
from separatrix.models.evaluation.metrics import Metrics
from separatrix.models.features.encoder import Embedding, Encoder
from separatrix.models.features.types import StoredFeature
from separatrix.models.fields import BasisName, Metric, Scaling
from separatrix.models.messages import Notice
from separatrix.models.pipeline import Algorithm
from separatrix.models.records import Label, Record
from separatrix.models.wording import listed

FORMAT = 3


class IgnoredColumn(Record):
    name: str
    reason: str
    role: Role | None = Field(default=None, description="Null if an option left it out.")


class BlendMember(Record):
    algorithm: Algorithm
    params: dict[str, JsonValue]
    basis: BasisName
    weight: float = Field(gt=0, lt=1, description="Of its log-probabilities.")


class Card(Record):
    format: int = Field(description="The stored format it was trained in; 2 stands for 1 too.")
    algorithm: Algorithm
    params: dict[str, JsonValue]
    scaling: Scaling
    basis: BasisName = Field(default="none", description="What the classifier sees of the columns.")
    blend: list[BlendMember] = Field(
        default=[], max_length=2, description="If it is one; the heavier member is first."
    )
    classes: list[Label]
    positive: Label | None = Field(description="With two classes, the class of interest.")
    threshold: float | None = Field(
        ge=0, le=1, description="The probability from which `positive` is predicted."
    )
    confidence: Confidence | None = Field(default=None, description="With `target_accuracy`.")
    features: list[StoredFeature]
    ignored: list[IgnoredColumn] = []
    rows: int
    class_counts: list[int]
    seed: int
    converged: bool
    loss_curve: list[float]
    metric: Metric = "accuracy"
    metrics: Metrics
    held_out_by: dict[str, str] = Field(
        default={},
        description="The `group` or `time` column that `metrics` are split by though no option "
        "named it, because that split scored clearly lower. With `copies`, a row and its copies "
        "were held out together.",
    )
    leaderboard: list[LeaderboardEntry] = Field(default=[], description="The winner is first.")
    importance: list[Importance] = Field(default=[], description="The most important is first.")
    main_words: list[MainWords] = Field(default=[], description="For each text.")
    embedding: Embedding | None = Field(default=None, description="The encoder of its texts.")
    warnings: list[Notice]
    origin: Origin | None = Field(default=None, description="The data and options it came from.")
    software: dict[str, str] = Field(default={}, description="The versions that trained it.")
    comparison: VersionComparison | None = Field(
        default=None, description="With the version that was live when it was made, if asked for."
    )

    @model_validator(mode="before")
    @classmethod
    def _up_to_date(cls, values: Any) -> Any:
        return upgrade_card(values) if isinstance(values, dict) else values

    @property
    def encoder(self) -> Encoder | None:
        """Of a model in memory. A description from the database has only `embedding`."""
        return next((feature.encoder for feature in self.features if feature.encoder), None)

    @property
    def fought_constraints(self) -> list[str]:
        """The columns whose direction the held-out rows clearly go against."""
        fights = (each for each in self.warnings if each.code == "constraint_fights_data")
        return [str(each.context.get("column")) for each in fights]

    def with_encoder(self, encoder: Encoder) -> Self:
        features = [f.changed(encoder=encoder) if f.embedding else f for f in self.features]
        embedding = next((f.embedding for f in features if f.embedding), None)
        return self.model_copy(update={"features": features, "embedding": embedding})

    def as_previous(self) -> Previous | None:
        """What the next training of this model inherits."""
        roles: dict[str, Role] = {f.name: f.role for f in self.features if f.role != "sparse"}
        for column in self.ignored:
            # Dates are left out only until an option says how to read them.
            if column.role not in (None, "date"):
                roles[column.name] = column.role if column.role in LEFT_OUT else "unused"
        formats = {f.name: f.date_format for f in self.features if f.date_format}
        orders = {name: each.order for name, each in formats.items() if each.order}
        return Previous(self.origin, roles, orders, self.classes) if self.origin else None


def contract_changes(old: Card, new: Card) -> list[str]:
    """Each way in which `new` may fail a caller of `old`."""
    changes = []
    if (before := _required(old)) != (after := _required(new)):
        had, has = dict(before), dict(after)
        parts = {
            "adds": [name for name in has if name not in had],
            "lacks": [name for name in had if name not in has],
            "changes the type of": [name for name in has if had.get(name, has[name]) != has[name]],
        }
        how = [f"{verb} {listed(which, 5)}" for verb, which in parts.items() if which]
        changes.append(f"its input columns differ (it {' and '.join(how) or 'reorders them'})")
    if old.classes != new.classes:
        changes.append(f"its classes are {listed(new.classes, 5)} and not {listed(old.classes, 5)}")
    if old.origin and new.origin and old.origin.target.casefold() != new.origin.target.casefold():
        changes.append(f"its target is {new.origin.target} and not {old.origin.target}")
    return changes


def takes_same_rows(old: Card, new: Card) -> bool:
    """Whether `new` takes every row that `old` does, as a canary must."""
    return _required(old) == _required(new)


def _required(card: Card) -> list[tuple[str, str]]:
    # Sparse columns that a model does not know are ignored, so their number may change.
    return [("the sparse columns" if f.columns else f.name, f.type) for f in card.features]
