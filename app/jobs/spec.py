"""A job as the queue stores it: requests with every default and inheritance settled."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from separatrix.app.releases.gate import Proposal
from separatrix.app.store.revision import Revision
from separatrix.models.columns.roles import Roles
from separatrix.models.messages import Notice
from separatrix.schemas.requests import TrainRequest


class ModelPlan(BaseModel):
    name: str
    request: TrainRequest
    recipe: dict[str, Any] | None = None


class JobSpec(BaseModel):
    data: Revision
    roles: Roles
    plans: list[ModelPlan]
    warnings: list[Notice]
    time_limit: float
    holdout: Revision | None = None
    parsed: str | None = None
    """Where the dry run saved its `TrainingData`, within the scratch folder."""
    appends: bool = False
    """Whether `data` is a revision that was made for this job, by appending."""
    builds_on: str | None = None
    """The SHA-256 of the model's table, if the job starts from it and so it must not change."""
    outcomes_at: float | None = None
    """When it took the outcomes of the model's log, if it did."""


@dataclass(frozen=True)
class Trained:
    proposal: Proposal
    file: Path
