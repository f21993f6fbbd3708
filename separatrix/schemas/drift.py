"""How recent input compares with the training data."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

FEWEST_ROWS = 100


class Comparison(BaseModel):
    name: str
    drifted: bool
    psi: float = Field(description="Population stability index; 0 is no difference.")
    p_value: float
    bins: list[str]
    training: list[int]
    recent: list[int]


class Drift(BaseModel):
    rows: int
    status: Literal["insufficient_data", "ok", "drift"]
    message: str
    drifted: list[str] = Field(description="The features that have moved, the furthest first.")
    features: list[Comparison]
    predictions: Comparison


class BatchDrift(Drift):
    received_at: datetime


class DriftReport(Drift):
    model: str
    version: int
    minutes: int
    latest_batch: BatchDrift | None = Field(
        description=f"The last request of {FEWEST_ROWS} rows or more alone, however long ago."
    )
