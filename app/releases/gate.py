"""Whether a new version goes live by itself."""

from dataclasses import dataclass

from separatrix.app.store.blobs import Blob
from separatrix.models.artifact.card import Card
from separatrix.models.artifact.contract import contract_changes
from separatrix.models.messages import Notice
from separatrix.schemas.requests import Promote

AT_BASELINE = "no_better_than_baseline"
NEW = "new"
"""Stands for a version in its own comparison, until it has a number."""


@dataclass(frozen=True)
class NewVersion:
    """`promote` is None to go live only if callers of the live version would not break."""

    name: str
    card: Card
    blob: Blob
    promote: Promote = None
    held_back: Notice | None = None


def reason_to_hold(new: NewVersion, live_number: int | None, live: Card | None) -> Notice | None:
    def held(code: str, why: str, remedy: str = "to serve it all the same,") -> Notice:
        message = f"kept out of service: {why}; {remedy} PUT /models/{new.name}/live"
        return Notice(code=code, message=message)

    if new.promote is False:
        return held("not_promoted", "promote=false asked for that", "to serve it,")
    if new.promote is True or live is None:
        return None
    if changes := contract_changes(live, new.card):
        why = f"beside live version {live_number}, {', and '.join(changes)}"
        return held("schema_changed", why, "send promote=true, or")
    if new.promote is None:
        return None
    comparison = new.card.comparison
    if comparison is None or next(iter(comparison.scores)) != str(live_number):
        why = f"it has not been compared with version {live_number}, which is live now"
        return held("not_compared", why, f"POST /models/{new.name}/compare, and then")
    if comparison.verdict == "worse":
        return held("worse_than_live", f"it is worse: {comparison.describe()}")
    # A broken file fools the comparison, since the live version fails on it too.
    if is_at_baseline(new.card) and not is_at_baseline(live):
        why = "it does no better than always answering the commonest class, unlike the live one"
        return held("worse_than_live", f"{why}, so check the file; {comparison.describe()}")
    if new.promote == "if_better" and comparison.verdict != "better":
        return held("not_better", f"it is not clearly better: {comparison.describe()}")
    return None


def is_at_baseline(card: Card) -> bool:
    return any(warning.code == AT_BASELINE for warning in card.warnings)


def release_warnings(old_number: int, old: Card, new_number: int, new: Card) -> list[Notice]:
    if not (changes := contract_changes(old, new)):
        return []
    message = (
        f"callers of version {old_number} may break on version {new_number}: "
        f"{', and '.join(changes)}"
    )
    return [Notice(code="callers_affected", message=message)]


def below_min_score(name: str, card: Card, minimum: float | None) -> Notice | None:
    score = getattr(card.metrics, card.metric)
    if minimum is None or (
        score is not None and (score <= minimum if card.metric == "log_loss" else score >= minimum)
    ):
        return None
    result = (
        "could not be measured" if score is None else f"of {score:.4f} misses min_score={minimum:g}"
    )
    message = (
        f"kept out of service: its {card.metric} {result}; to serve it all the same, "
        f"PUT /models/{name}/live"
    )
    return Notice(code="below_min_score", message=message)
