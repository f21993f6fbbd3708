"""The base of our stored Pydantic models."""

from pydantic import BaseModel, ConfigDict

Label = int | str


class Record(BaseModel):
    """Data that is stored as JSON and shown to users."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
