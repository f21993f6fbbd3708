"""The options that override a reader's guesses."""

import codecs
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

Format = Literal["csv", "xlsx", "xls", "json", "jsonl", "arff", "libsvm", "parquet"]
Mark = Literal[".", ","]

CHARACTERS = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "pipe": "|",
    "space": " ",
    "point": ".",
    "dot": ".",
    "apostrophe": "'",
}
NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")
FORMAT_ALIASES = {"tsv": "csv", "ndjson": "jsonl", "svmlight": "libsvm"}


class ReadOptions(BaseModel):
    """How to read a table. Whatever is left out is worked out from the content."""

    model_config = ConfigDict(extra="forbid", strict=True)

    format: Format | None = Field(None, description="The file's format; TSV counts as csv.")
    encoding: str | None = Field(None, description="Text encoding, such as cp1251 or shift_jis.")
    separator: str | None = Field(
        None, description="One character, or comma, semicolon, tab, pipe or space (any run)."
    )
    quote: Literal['"', "'", "none"] | None = Field(
        None, description="The mark around fields; none if quotes are ordinary text."
    )
    header: bool | None = Field(None, description="Whether the table starts with column names.")
    skip_rows: int | None = Field(None, ge=0, description="Lines to skip above the table.")
    units_row: bool | None = Field(None, description="Whether to skip the row below the header.")
    skip_footer: int | None = Field(
        None, ge=0, le=100_000, description="Rows to skip at the end, not counting empty ones."
    )
    decimal: Mark | None = Field(None, description="The decimal mark: point or comma.")
    thousands: Literal[",", ".", " ", "'", "none"] | None = Field(
        None, description="The thousands mark: comma, point, space, apostrophe or none."
    )
    sheet: str | None = Field(None, description="A workbook's sheet, by name or number from 1.")
    missing_values: list[str] | None = Field(
        None, description="What means missing, instead of the usual spellings; comma-separated."
    )
    zero_based: bool | None = Field(None, description="Whether LIBSVM indices start at 0.")

    @field_validator("format", mode="before")
    @classmethod
    def _format_by_any_name(cls, value: Any) -> Any:
        return FORMAT_ALIASES.get(value.lower(), value.lower()) if isinstance(value, str) else value

    @field_validator("separator", "quote", "decimal", "thousands", mode="before")
    @classmethod
    def _character_by_name(cls, value: Any) -> Any:
        return CHARACTERS.get(value.lower(), value) if isinstance(value, str) else value

    @field_validator("sheet", mode="before")
    @classmethod
    def _sheet_by_number(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value

    @field_validator("missing_values", mode="before")
    @classmethod
    def _comma_separated(cls, value: Any) -> Any:
        return [part.strip() for part in value.split(",")] if isinstance(value, str) else value

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is not None and (len(value) != 1 or value in "\"'\r\n\0"):
            raise ValueError("give one character, or comma, semicolon, tab, pipe or space")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            if value is not None and codecs.lookup(value).name in NOT_FOR_FILES:
                raise LookupError
            "a".encode(value or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("unknown encoding; try utf-8, utf-16, cp1252 or shift_jis") from None
        return value

    def reading_given(self) -> dict[str, Any]:
        """The reading options that are set, without the other fields of a subclass."""
        return self.model_dump(mode="json", include={*ReadOptions.model_fields}, exclude_none=True)

    def using(self, **found: Any) -> Self:
        return self.model_copy(update=found)
