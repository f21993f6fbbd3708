"""The base of everything that is stored as JSON, and the warning that any step may give."""

from pydantic import BaseModel, ConfigDict

Label = int | str


class Record(BaseModel):
    """Data that is stored as JSON and shown to users."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Notice(Record):
    """A warning: a stable code for programs, and a sentence for people."""

    code: str
    message: str
