"""The bases of our Pydantic models, and the warning that any step may give."""

from pydantic import BaseModel, ConfigDict

Label = int | str


class LazyModel(BaseModel, defer_build=True):
    """Builds its validator on first use. A process uses few of them, so it starts sooner."""


class Record(LazyModel):
    """Data that is stored as JSON and shown to users."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Notice(Record):
    """A warning: a stable code for programs, and a sentence for people."""

    code: str
    message: str
