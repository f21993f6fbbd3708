"""Formats 1 and 2: what their models lack, and how it is made good when one is opened.

No other module knows an earlier format. Stored files and rows are never rewritten: a card is
brought up to date each time that it is read, from a model's file or from the database.

Format 1 has no basis, blend, text, date, sparse columns, score intervals or evidence. Format 2
adds those. Neither states its number in the card, and their learned values are valid as they are.
"""

import re
from typing import Any

import numpy as np

from separatrix.models.evaluation.intervals import wilson
from separatrix.models.evaluation.metrics import Metrics
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.pipeline import PARAMS
from separatrix.models.recipe import Recipe

Json = dict[str, Any]

# Format 1 says why a column was left out only in these words.
_ROLE_BY_REASON = {
    "a date": "unused",
    "free text": "unused",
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
            "features": [_feature(each, card.get("origin") or {}) for each in card["features"]],
            "ignored": [_ignored(column) for column in card.get("ignored", [])],
            "metrics": _metrics(card["metrics"]),
        }
    except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"not a card of format 1 or 2 ({error!r:.100})") from None


def _feature(feature: Json, origin: Json) -> Json:
    """Its unit and missing values were only in the origin, and a kind was only for a text or date.

    A duration in a typed file was learned as ticks of an unrecorded unit. It stays a plain number,
    which refuses a column of durations.
    """
    unit = origin.get("units", {}).get(feature["name"], "")
    kind = "sparse" if feature.get("columns") else feature.get("kind", feature["type"])
    return feature | {
        "kind": "duration" if (kind, unit) == ("number", "seconds") else kind,
        "unit": unit,
        "missing_values": origin.get("missing_values", []),
    }


def _ignored(column: Json) -> Json:
    return column | {"role": column.get("role") or _ROLE_BY_REASON.get(column["reason"])}


def _metrics(metrics: Json) -> Json:
    """Format 1 has no intervals, and only accuracy's can be found from what it has."""
    if "intervals" in metrics:
        return metrics
    return metrics | {"intervals": {"accuracy": wilson(metrics["accuracy"], metrics["rows"])}}


def recipe_of_format_1(card: Json, request: Json | None) -> Json:
    """Format 1 stored no recipe. The request of its job has it, or else the card has most of it."""
    found = request or _shown_by(card)
    found = found | {"missing_values": card["origin"]["missing_values"] or None}
    # Its jobs hold these defaults as if they had been given.
    defaults = {"scaling": "standard", "metric": "accuracy", "tune_seconds": 20, "seed": 0}
    return {
        name: value
        for name, value in found.items()
        if name in Recipe.model_fields and value not in (None, {}, defaults.get(name))
    }


def _shown_by(card: Json) -> Json:
    algorithm, asked = card["algorithm"], card["origin"]["algorithm"]
    defaults = PARAMS[algorithm](random_state=card["seed"]).model_dump(mode="json")
    tried = [entry["params"] for entry in card["leaderboard"] if entry["algorithm"] == algorithm]
    tuned = {name for name in ("C", "gamma") if len({str(each.get(name)) for each in tried}) > 1}
    holdout = re.fullmatch(r"holdout of (\d+)%", card["metrics"]["method"])
    return {name: card[name] for name in ("metric", "threshold", "scaling", "seed")} | {
        "algorithm": asked,
        "params": {
            k: v for k, v in card["params"].items() if v != defaults.get(k) and k not in tuned
        },
        "tune": None if bool(tuned) == (asked == "auto") else bool(tuned),
        "test_size": min(max(int(holdout[1]), 1), 99) / 100 if holdout else None,
    }


def reading_of_format_1(used: Json, warned: set[str]) -> Json:
    """Its uploads recorded the reading options that were used, and not which had been given.

    These are the ones that it never guessed, or guessed only with one of the warnings `warned`.
    """
    given = {name: used.get(name) for name in ("missing_values", "quote")}
    given["thousands"] = None if used.get("format") == "arff" else used.get("thousands")
    given["sheet"] = None if "sheet" in warned else used.get("sheet")
    given["header"] = None if "no_header" in warned or used.get("header") else used.get("header")
    if not re.match(r"(?i)utf|cp1252|ascii", used.get("encoding", "utf")):
        given["encoding"] = used["encoding"]
    return {name: value for name, value in given.items() if value is not None}


def outcome_from_curve(metrics: Metrics, positive: int) -> Outcome:
    """Format 1 stored no held-out rows, so these are made up to give its threshold curve.

    Each has the probability in the middle of its step of the curve.
    """
    support = [each.support for each in metrics.per_class.values()]
    hits, false_alarms = [support[positive]], [support[1 - positive]]
    for point in metrics.thresholds:
        hits.append(round(point.recall * support[positive]))
        # With no hits, the curve does not say how many rows were flagged.
        false_alarms.append(round(hits[-1] / point.precision) - hits[-1] if hits[-1] else 0)
    edges = np.array([0, *(point.threshold for point in metrics.thresholds), 1])
    counts = -np.diff([[*hits, 0], [*false_alarms, 0]])
    scores = np.tile((edges[:-1] + edges[1:]) / 2, 2).repeat(counts.ravel())
    y = np.array([positive, 1 - positive]).repeat(counts.sum(axis=1))
    probabilities = np.column_stack((1 - scores, scores) if positive else (scores, 1 - scores))
    return Outcome(y, probabilities.argmax(axis=1), probabilities, 2, positive)
