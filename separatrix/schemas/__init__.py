"""The shapes of the service's replies. They are here since `Client` may not import `app`."""

from separatrix.models.artifact.effects import Effects
from separatrix.schemas.drift import DriftReport
from separatrix.schemas.records import (
    Dataset,
    DatasetId,
    Evaluation,
    Job,
    ModelDetail,
    ModelSummary,
    PastEvaluation,
    Released,
    Version,
)
from separatrix.schemas.replies import ComparisonReply, Parameters, PredictReply, ProbabilitiesReply

__all__ = [
    "ComparisonReply",
    "Dataset",
    "DatasetId",
    "DriftReport",
    "Effects",
    "Evaluation",
    "Job",
    "ModelDetail",
    "ModelSummary",
    "Parameters",
    "PastEvaluation",
    "PredictReply",
    "ProbabilitiesReply",
    "Released",
    "Version",
]
