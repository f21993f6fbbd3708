"""Where a model came from: enough to read new tables the same way, and to train it again."""

from typing import Literal

from pydantic import Field, JsonValue

from separatrix.models.records import Record


class Checksum(Record):
    sha256: str
    of: Literal["file", "cells"] = Field(
        description="A frame has no file, so its cells are hashed."
    )


class Origin(Record):
    dataset: str
    revision: int
    sha256: str = Field(description="Of that revision, as it was uploaded.")
    checksum: Checksum | None = Field(
        default=None, description="In its place, of a table that was given in Python."
    )
    algorithm: Literal["softmax", "svm", "auto"] = Field(description="As requested.")
    metric: str | None = Field(default=None, description="As requested.")
    target: str
    columns: list[str] = Field(description="All of the table's, in order.")
    id_columns: list[str] = Field(description="Those that predictions come back with.")
    ignore: list[str]
    keep: list[str]
    categorical: list[str]
    numeric: list[str] = []
    ids: list[str] = []
    text: list[str] = []
    dates: list[str] = []
    day_first: bool | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    increasing: list[str] = []
    decreasing: list[str] = []
    segments: list[str] = []
    recipe: dict[str, JsonValue] | None = Field(
        default=None, description="The other options that were given, which a retraining repeats."
    )
    missing_values: list[str]
    units: dict[str, str] = Field(description="For the columns whose cells had one, such as kg.")
    encoding: str | None = None
    separator: str | None
    decimal: Literal[".", ","] | None
    zero_based: bool | None = Field(description="Whether LIBSVM indices started at 0.")
