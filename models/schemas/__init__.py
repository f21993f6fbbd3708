"""The shapes of the service's replies. They are here since `Client` may not import `app`."""

from ..artifact.effects import Effects
from .drift import DriftReport
from .records import (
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
from .replies import ComparisonReply, Parameters, PredictReply, ProbabilitiesReply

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
