"""Warnings and errors as data: a code, a cause, and what would remedy it."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field, JsonValue, SkipValidation, model_validator

from separatrix.models.records import Record

WarningCode = Literal[
    # Reading a file
    "decimal_guessed",
    "encoding",
    "no_header",
    "number_format",
    "quote",
    "renamed_columns",
    "row_names",
    "separator",
    "shared_gaps",
    "sheet",
    "skipped_columns",
    "skipped_keys",
    "skipped_rows",
    "unknown_zone",
    "zero_based",
    # Columns and labels
    "ambiguous_dates",
    "iris_used",
    "mixed_column",
    "possible_code",
    "role_kept",
    "row_order",
    "rows_without_time",
    "similar_categories",
    "similar_labels",
    "target_guessed",
    "uneven_weights",
    "unlabelled_rows",
    "weightless_rows",
    "words_as_gaps",
    # The fit and its score
    "accuracy_not_reached",
    "constraint_fights_data",
    "few_texts",
    "needs_group",
    "needs_time",
    "no_better_than_baseline",
    "not_converged",
    "possible_leak",
    "repeated_rows",
    "search_cut_short",
    "small_classes",
    "threshold_not_reached",
    "unused_parameter",
    # Versions
    "already_appended",
    "below_min_score",
    "callers_affected",
    "canary_ended",
    "few_rows",
    "fewer_rows",
    "holdout_too_small",
    "holdout_unusable",
    "live_changed",
    "not_better",
    "not_compared",
    "not_inherited",
    "not_promoted",
    "older_revision",
    "other_metric",
    "purpose_missed",
    "repeated_identifiers",
    "rows_replaced",
    "schema_changed",
    "similar_model",
    "worse_than_live",
    # Predicting and evaluating
    "bad_rows",
    "date_order",
    "extra_columns",
    "labels_matched",
    "missing_filled",
    "option_skipped",
    "out_of_range",
    "training_rows",
    "unit_mismatch",
    "unseen_category",
    # The log
    "new_class",
    "unmatched_outcomes",
]

_SERIOUS: set[WarningCode] = {
    "accuracy_not_reached",
    "needs_group",
    "needs_time",
    "no_better_than_baseline",
    "not_converged",
    "possible_leak",
    "repeated_rows",
    "row_order",
    "threshold_not_reached",
}

ErrorCode = Literal[
    "busy",
    "conflict",
    "damaged",
    "forbidden",
    "internal_error",
    "invalid_input",
    "method_not_allowed",
    "not_found",
    "request_timeout",
    "storage_full",
    "too_large",
    "training_failed",
    "unauthorized",
    "unavailable",
    "unreachable",
]


class Remedy(Record):
    """An option to send or a route to call, which a client can offer in its own words."""

    option: str | None = None
    value: JsonValue = Field(default=None, description="Null if only the user can know it.")
    route: str | None = Field(
        default=None, description="A method and a path, with a space between."
    )
    purpose: str = Field(default="", description='Ends the sentence: "if they are codes".')

    def __str__(self) -> str:
        if self.route:
            action = f"call {self.route}"
        elif self.value is None:
            action = f"set {self.option}"
        else:
            action = f"set {self.option}={_as_typed(self.value)}"
        return f"{action} {self.purpose}".rstrip()


def setting(option: str, value: JsonValue = None, purpose: str = "") -> Remedy:
    """The remedy of sending an option. For a list of columns, `value` has those to add."""
    return Remedy(option=option, value=value, purpose=purpose)


def calling(route: str, purpose: str = "") -> Remedy:
    return Remedy(route=route, purpose=purpose)


def sentence(cause: str, remedies: Iterable[Remedy]) -> str:
    advice = ", or ".join(map(str, remedies))
    return f"{cause}; {advice}" if advice else cause


def _as_typed(value: JsonValue) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_typed, value[:5])) + (",..." if len(value) > 5 else "")
    return str(value).lower() if isinstance(value, bool) else str(value)


class Notice(Record):
    """A warning."""

    # Not validated, so that a client can read the codes of a newer service.
    code: SkipValidation[WarningCode]
    message: str = Field(description="The cause and the remedies, in the words of the HTTP API.")
    cause: str = Field(default="", description="The message without its remedies.")
    context: dict[str, JsonValue] = Field(default={}, description="Such as the `column`.")
    remedies: list[Remedy] = []

    @classmethod
    def of(cls, code: WarningCode, cause: str, /, *remedies: Remedy, **context: Any) -> Self:
        """`cause` names no option or route: those go in `remedies`."""
        message = sentence(cause, remedies)
        return cls(code=code, message=message, cause=cause, context=context, remedies=[*remedies])

    @property
    def is_serious(self) -> bool:
        """Whether it puts a version's score or its use in doubt."""
        # A leak that could be put back with `keep` has been left out, and so does no harm.
        if self.code == "possible_leak" and any(r.option == "keep" for r in self.remedies):
            return False
        return self.code in _SERIOUS

    @model_validator(mode="before")
    @classmethod
    def _cause_defaults_to_message(cls, fields: Any) -> Any:
        return {"cause": fields.get("message"), **fields} if isinstance(fields, dict) else fields

    def __hash__(self) -> int:
        return hash(self.message)
