"""A request for predictions, whichever protocol brought it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, Field
from starlette.responses import Response

from separatrix.app.inference.model import ServedModel
from separatrix.app.store.snapshot import LogRule
from separatrix.models.artifact.prediction import ExplainOptions, Prediction, ScoringOptions
from separatrix.models.rows.batch import Batch
from separatrix.models.rows.from_values import Row


class _VersionChoice(BaseModel):
    model: str | None = Field(
        default=None, description="The model's name. Default: the service's default one."
    )
    version: Annotated[int, Field(ge=1, lt=2**31)] | None = Field(
        default=None, description="Default: the live one."
    )


class PredictOptions(ScoringOptions, _VersionChoice):
    track: bool = Field(
        default=True, description="`false` keeps made-up rows out of drift and the log."
    )


@dataclass(slots=True)
class InferenceRequest:
    """What a protocol makes of a body before any version is chosen."""

    options: PredictOptions
    probabilities: bool
    encode: Callable[[ServedModel], Batch]
    """Validates the rows against the chosen version."""
    write: Callable[[ServedModel, Prediction], Response]
    most_rows: int | None = None
    """An upper bound on its rows, if the protocol can tell without knowing the version."""
    first_row: Row | None = None
    """To find the model that was meant, if none was named and the default one refuses."""
    explain: ExplainOptions | None = None
    """Which reasons each row is to get, if any."""
    top_k: int | None = None
    log: LogRule | None = None
    """Set once the model is known, if the rows are to be logged."""
