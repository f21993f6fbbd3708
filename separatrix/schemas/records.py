"""Models, versions, data sets and jobs, as the store hands them out and the API returns them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from separatrix.models.artifact.card import Card
from separatrix.models.columns.survey import ColumnSummary
from separatrix.models.evaluation.metrics import Metrics
from separatrix.models.fields import Metric
from separatrix.models.messages import Notice, Remedy

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ReleaseReason = Literal[
    # It went live
    "first_version",
    "better",
    "not_worse",
    "intended_change",
    "forced",
    "not_recorded",
    # It was kept back
    "not_promoted",
    "live_changed",
    "below_min_score",
    "schema_changed",
    "out_of_range",
    "worse_than_live",
    "purpose_missed",
    "not_compared",
    "not_better",
]


class Release(BaseModel):
    """The gate's decision when a version was made. Later releases do not change it."""

    live: bool
    # Not validated, so that a client can read the codes of a newer service.
    reason: SkipValidation[ReleaseReason]
    message: str


class VersionId(BaseModel):
    """What a reader wants first, so it stands at the top of a reply."""

    name: str
    version: int
    live: bool = Field(description="Whether it is live now.")
    release: Release
    metric: Metric = "accuracy"
    score: float | None = Field(description="By `metric`, on held-out rows.")
    warnings: list[Notice]
    imported: bool = Field(description="If so, `created_at` is when it was imported.")
    created_at: datetime
    sha256: str = Field(description="Of the artifact file.")

    def in_a_line(self) -> str:
        score = "no score" if self.score is None else f"{self.metric} {self.score:.4f}"
        where = "put in service" if self.release.live else "kept out of service"
        codes = ", ".join(dict.fromkeys(each.code for each in self.warnings))
        warned = f"warnings: {codes}" if codes else "no warnings"
        return f"{self.name} version {self.version}: {score}, {where}, {warned}"


class Version(Card, VersionId):
    """One immutable result of training."""


class Canary(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    version: Annotated[int, Field(ge=1, lt=2**31)]
    percent: Annotated[float, Field(ge=0, le=100)]


class ModelSummary(BaseModel):
    name: str
    live_version: int | None
    canary: Canary | None
    rollback_version: int | None = Field(description="Where a rollback would go.")
    version_count: int
    algorithm: str = Field(description="Of the live version, or else of the newest.")
    blend: bool = Field(default=False, description="Whether that version blends both algorithms.")
    accuracy: float
    metric: Metric = Field(description="That version's own.")
    score: float | None = Field(description="By `metric`.")
    interval: list[float] | None = Field(description="The 95% interval of `score`.")
    serious_warnings: list[Notice] = Field(
        default=[], description="That version's warnings that put its score or its use in doubt."
    )


class ModelDetail(ModelSummary):
    versions: list[Version] = Field(description="One page of the newest, oldest first.")


class _Differences(BaseModel):
    warnings: list[Notice] = Field(description="How the release differs from what was live.")


class Released(ModelDetail, _Differences):
    """A model after a release. Its warnings come first, since its versions are long."""


class Evaluation(BaseModel):
    model: str
    version: int
    warnings: list[Notice]
    metrics: Metrics
    source: str | None = Field(default=None, description="The file's name, or the data set's.")


class PastEvaluation(Evaluation):
    number: int = Field(description="Within its model. A number is never used again.")
    created_at: datetime


class TableSummary(BaseModel):
    rows: int
    columns: list[ColumnSummary]
    target: str | None = Field(description="What training predicts if it is given no target.")
    target_candidates: list[str]
    reading: dict[str, Any] = Field(description="How it was read. Each key is an upload option.")
    options: dict[str, Any] | None = Field(
        default=None, description="Those that the upload gave, and were not guessed."
    )
    sheets: list[str] = Field(default=[], description="A workbook's choices for `sheet`.")
    warnings: list[Notice]


class DatasetId(BaseModel):
    name: str
    revision: int
    sha256: str
    size: int
    rows: int
    created_at: datetime


class Dataset(TableSummary, DatasetId):
    """One revision of an uploaded table."""


class JobProgress(BaseModel):
    phase: str
    fraction: float


class Job(BaseModel):
    id: str
    status: JobStatus
    summary: list[str] = Field(
        default=[], description="A line for each of `models`: its score, release and warnings."
    )
    models: list[Version]
    names: list[str] = Field(description="The models that it trains.")
    progress: JobProgress
    error: str | None
    code: str | None = Field(description="The error's code.")
    cause: str | None = Field(default=None, description="`error` without its remedies, if any.")
    remedies: list[Remedy] = []
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def finished(self) -> bool:
        return self.status not in ("queued", "running")
