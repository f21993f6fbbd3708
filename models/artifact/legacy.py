"""Formats 1 and 2: what their models lack, and how it is made good when one is opened.

No other module knows an earlier format. Stored files and rows are never rewritten: a card is
brought up to date each time that it is read, from a model's file or from the database.

Format 1 has no basis, blend, text, date, sparse columns, score intervals or evidence. Format 2
adds those. Neither states its number in the card, and their learned values are valid as they are.
"""

from typing import Any

from separatrix.models.evaluation.intervals import wilson

Json = dict[str, Any]

# Format 1 says why a column was left out only in these words.
_ROLE_BY_REASON = {
    "an identifier": "identifier",
    "a row number or identifier": "row_number",
    "a mix of numbers and words": "mixed",
    "mostly empty, with values that seldom repeat": "sparse",
    "constant": "constant",
    "empty": "empty",
}


def upgrade_card(card: Json) -> Json:
    """A stored card of any format, with today's fields. Raises `ValueError` if it is malformed."""
    if "format" in card:
        return card
    try:
        return card | {
            "format": 2,
            "features": [_feature(feature) for feature in card["features"]],
            "ignored": [_ignored(column) for column in card.get("ignored", [])],
            "metrics": _metrics(card["metrics"]),
        }
    except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"not a card of format 1 or 2 ({error!r:.100})") from None


def _feature(feature: Json) -> Json:
    return {"kind": feature["type"]} | feature


def _ignored(column: Json) -> Json:
    return column | {"role": column.get("role") or _ROLE_BY_REASON.get(column["reason"])}


def _metrics(metrics: Json) -> Json:
    """Format 1 has no intervals, and only accuracy's can be found from what it has."""
    if "intervals" in metrics:
        return metrics
    return metrics | {"intervals": {"accuracy": wilson(metrics["accuracy"], metrics["rows"])}}
