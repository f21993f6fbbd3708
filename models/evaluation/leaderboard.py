"""How a candidate did in the search, as a model's card tells it."""

from pydantic import Field, JsonValue

from separatrix.models.fields import BasisName
from separatrix.models.learning.params import Algorithm
from separatrix.models.records import Record


class LeaderboardEntry(Record):
    algorithm: Algorithm
    params: dict[str, JsonValue]
    basis: BasisName = "none"
    score: float | None = Field(description="By `metric`, in the search; the best are optimistic.")
    log_loss: float | None = Field(
        default=None, description="The search ranks by it, unless a `metric` is named."
    )
    rows: int = Field(description="In each of its last fits. Scores compare at equal rows.")
    note: str | None = Field(default=None, description="Why it was dropped, or blended.")
