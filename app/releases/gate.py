"""The gate: whether a new version goes live by itself, however it was made."""

from dataclasses import dataclass, field

from separatrix.app.releases.changes import VersionChanges
from separatrix.app.releases.comparing import Findings, compare_cards
from separatrix.app.releases.objections import (
    at_chance,
    below_min_score,
    missed_purpose,
    unasked_change,
    unreachable_purpose,
)
from separatrix.models.artifact.card import Card
from separatrix.models.evaluation.comparison import VersionComparison
from separatrix.models.messages import Notice
from separatrix.models.wording import listed
from separatrix.schemas.records import Release, ReleaseReason
from separatrix.schemas.requests import Promote

KEPT_OUT = "kept out of service: "
# The share of the live version's loss that a new constraint may cost if it goes against the data.
# It is less than the usual allowance, since other columns make up for most of a reversed one.
ALLOWED_CONSTRAINT_COST = 0.01


@dataclass(frozen=True)
class Proposal:
    """A new version, and what its request asks of the gate. `promote` None is `unless_worse`."""

    card: Card
    promote: Promote = None
    min_score: float | None = None
    expected_version: int | None = None
    findings: Findings = field(default_factory=Findings)
    imported: bool = False


@dataclass(frozen=True)
class Live:
    version: int
    card: Card


@dataclass(frozen=True)
class Decision:
    release: Release
    comparison: VersionComparison | None = None
    objections: list[Notice] = field(default_factory=list)
    """What the gate holds against the version, even where `promote` settled the matter."""


def decide(new: Proposal, live: Live | None) -> Decision:
    """It is quick, since it runs in the transaction that adds the version."""
    comparison, objection, reason, why = None, None, "first_version", "no other version was live"
    if live:
        comparison, objection, reason, why = _judge(new, live)
    binding = _unexpected(new, live) or below_min_score(
        new.card.metrics, new.card.metric, new.min_score
    )
    objections = [each for each in (binding, objection) if each]
    if objections and comparison and comparison.verdict == "better":
        comparison = None  # It would invite the release that the objection warns of.

    if binding or (objection and not isinstance(new.promote, bool)):
        release = _release(False, objections[0].code, objections[0].cause)
    elif new.promote is False:
        besides = f"; besides, {objection.cause}" if objection else f"; {why}" if live else ""
        release = _release(False, "not_promoted", f"that was asked for{besides}")
    elif objection:
        release = _release(True, "forced", f"that was asked for, although {objection.cause}")
    else:
        release = _release(True, reason, why)
    return Decision(release, comparison, objections)


def _judge(
    new: Proposal, live: Live
) -> tuple[VersionComparison | None, Notice | None, ReleaseReason, str]:
    """The comparison, the first objection, and the reason to go live if there is no objection."""
    changes = VersionChanges(live.card, new.card, new.imported)
    comparison, stale = _comparison(new.findings, changes, live.version)
    is_worse = comparison is not None and comparison.verdict == "worse"
    if comparison and changes.newly_fought and comparison.is_worse_by(ALLOWED_CONSTRAINT_COST):
        comparison, is_worse = comparison.model_copy(update={"verdict": "worse"}), True
    elif is_worse and (changes.given_up or changes.newly_constrained):
        comparison, is_worse = None, False
    reason, why = _case_for(comparison, changes, live.version)
    if is_worse and changes.newly_fought:
        why += f"; the data go against the new constraint on {listed(changes.newly_fought, 5)}"
    objections = [
        unasked_change(changes, live.version),
        *new.findings.objections,
        at_chance(changes),
        Notice.of("worse_than_live", why) if is_worse else None,
        unreachable_purpose(changes),
        missed_purpose(new.card, new.card.metrics, "on its held-out rows"),
        stale,
        Notice.of("not_better", why) if new.promote == "if_better" and reason != "better" else None,
    ]
    return comparison, next(filter(None, objections), None), reason, why


def _comparison(
    findings: Findings, changes: VersionChanges, live: int
) -> tuple[VersionComparison | None, Notice | None]:
    if findings.against == live:
        return findings.comparison, None
    if findings.comparison and (findings.comparison.rows or findings.comparison.verdict == "worse"):
        cause = f"it was compared with version {findings.against}, and version {live} is live now"
        return None, Notice.of("not_compared", cause)
    if changes.same_task and changes.live.classes == changes.new.classes:
        why = f"version {live} could not be tried on the same rows"
        return compare_cards(changes, live, changes.new.metrics, why), None
    return None, None


def _case_for(
    comparison: VersionComparison | None, changes: VersionChanges, live: int
) -> tuple[ReleaseReason, str]:
    if comparison:
        verdict = comparison.verdict
        words = "neither clearly better nor worse" if verdict == "undecided" else verdict
        reason: ReleaseReason = "better" if verdict == "better" else "not_worse"
        return reason, f"it is {words}: {comparison.describe()}"
    how = "has other classes"
    if changes.given_up:
        how = f"leaves out {listed(changes.given_up, 5)}"
    elif changes.newly_constrained:
        how = f"constrains {listed(changes.newly_constrained, 5)}"
    elif not changes.same_split:
        how = "is scored on another kind of split"
    elif changes.live.metrics.weight != changes.new.metrics.weight:
        how = "weighs its rows in another way"
    return "intended_change", f"it {how}, so version {live}'s score is no measure for it"


def _unexpected(new: Proposal, live: Live | None) -> Notice | None:
    if new.expected_version in (None, live.version if live else 0):
        return None
    cause = f"there was a release after expected_version={new.expected_version} was checked"
    return Notice.of("live_changed", cause)


def _release(live: bool, reason: str, why: str) -> Release:
    message = f"put in service: {why}" if live else KEPT_OUT + why
    return Release.model_validate({"live": live, "reason": reason, "message": message})
