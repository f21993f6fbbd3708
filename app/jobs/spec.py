"""A job as the queue stores it: requests with every default and inheritance settled."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from app.jobs.request import TrainRequest
from app.store.revision import Revision
from models.artifact.card import Card
from models.base.records import LazyModel, Notice
from models.features.roles import Roles


class Plan(LazyModel):
    name: str
    request: TrainRequest
    recipe: dict[str, Any] | None = None


class JobSpec(LazyModel):
    data: Revision
    roles: Roles
    plans: list[Plan]
    warnings: list[Notice]
    time_limit: float
    holdout: Revision | None = None
    parsed: str | None = None
    """Where the dry run saved its `TrainingData`, within the scratch folder."""


@dataclass(frozen=True)
class Trained:
    card: Card
    file: Path
