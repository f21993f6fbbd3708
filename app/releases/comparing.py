"""Gathering the evidence on a new version: how it does beside the live one, and on new rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from separatrix.app.releases.changes import VersionChanges, split_by
from separatrix.app.releases.objections import (
    missed_accuracy,
    missed_purpose,
    out_of_range,
    spoilt_rows,
)
from separatrix.models.artifact import Predictor
from separatrix.models.artifact.evaluate import LabelledOptions, ScoredTable, score_table
from separatrix.models.artifact.threshold import held_out_outcome
from separatrix.models.errors import SeparatrixError
from separatrix.models.evaluation.comparison import (
    MIN_COMPARED_ROWS,
    VersionComparison,
    compare_outcomes,
    compare_reported,
    deciding,
)
from separatrix.models.evaluation.metrics import Metrics, measure
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.features.samples import Fingerprints
from separatrix.models.messages import Notice, setting
from separatrix.models.tables.table import Table
from separatrix.models.training.keys import in_groups_of

NEW = "new"
"""Stands for a version in its own comparison, until it has a number."""

_LENIENT = LabelledOptions(missing="fill", on_error="report")

ReadTable = Callable[[], Table]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Rival:
    """The live version, with what is still known of the rows that it was trained on."""

    version: int
    model: Predictor
    trained: Fingerprints | None
    table: ReadTable | None = None


@dataclass(frozen=True)
class Findings:
    """What the gate needs that takes too long to find out while it holds the database."""

    against: int | None = None
    comparison: VersionComparison | None = None
    objections: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)


def examine(
    new: Predictor,
    live: Rival,
    table: ReadTable | None = None,
    holdout: ReadTable | None = None,
    imported: bool = False,
) -> Findings:
    """Compare on the best rows there are. `table` is that of a version that was just trained."""
    changes = VersionChanges(live.model.card, new.card, imported)
    if not changes.same_task:
        return Findings(live.version)
    trial = _Trial(new, live, changes)
    # Each gives None if it has too few rows. New rows are checked even if a holdout decides.
    on_holdout = trial.on_holdout(holdout) if holdout else None
    on_new_rows = trial.on_new_rows(table) if table else None
    comparison = on_holdout or on_new_rows or trial.on_same_rows() or trial.on_live_table()
    return Findings(live.version, comparison or trial.reported(), trial.objections, trial.warnings)


def compare_cards(
    changes: VersionChanges, live: int, metrics: Metrics, why: str
) -> VersionComparison | None:
    """The live version's reported scores against `metrics`, if the two are comparable."""
    reported = {str(live): changes.live.metrics, NEW: metrics}
    comparison = deciding([compare_reported(reported, metric, why) for metric in changes.metrics])
    if metrics.weight != changes.live.metrics.weight and not changes.imported:
        return None
    # An easier split flatters, so to be worse even on that still counts.
    counts = changes.same_split or (comparison.verdict == "worse" and not changes.stricter_split)
    return comparison if counts else None


class _Trial:
    def __init__(self, new: Predictor, live: Rival, changes: VersionChanges) -> None:
        self._new, self._live, self._changes = new, live, changes
        self._shared = np.array([new.card.classes.index(c) for c in changes.live.classes])
        self._why_reported = "no rows are known to be new to both"
        self.objections: list[Notice] = []
        self.warnings: list[Notice] = []

    def on_holdout(self, read: ReadTable) -> VersionComparison | None:
        try:
            table = read()
            theirs, ours = (
                _score(model, table, self._new) for model in (self._live.model, self._new)
            )
        except SeparatrixError as error:
            cause = f"the two versions cannot be scored on the holdout ({error})"
            self.warnings.append(Notice.of("holdout_unusable", cause))
            self.objections.append(Notice.of("not_compared", cause))
            return None
        unseen = _unseen(theirs, self._live.trained) & _unseen(
            ours, self._new.evidence.fingerprints
        )
        if len(rows := np.flatnonzero(unseen)) < MIN_COMPARED_ROWS:
            cause = f"the holdout was not used, since too few rows ({len(rows)}) are new to both"
            remedy = setting("holdout", None, "to a table that is never trained on")
            self.warnings.append(Notice.of("holdout_too_small", cause, remedy))
            return None
        outcome, which = ours.outcome.take(rows), f"{len(rows):,} rows of the holdout"
        self._check_purpose(outcome, f"on {which}")
        return self._paired(theirs.outcome.take(rows), outcome, f"{which} that are new to both")

    def on_new_rows(self, read: ReadTable) -> VersionComparison | None:
        try:
            theirs, is_new, is_stranger = self._new_rows(read)
        except SeparatrixError as error:
            self._why_reported = f"they cannot be scored on the same rows ({error})"
            return None
        self._object(out_of_range(theirs, is_new, self._new.card))
        evidence, is_new = self._new.evidence, is_new & is_stranger
        assert evidence.held_out
        assert evidence.held_out_rows is not None
        kept = np.flatnonzero(is_new[evidence.held_out_rows])
        if len(kept) < MIN_COMPARED_ROWS:
            self._why_reported = f"too few rows ({len(kept)}) are new to both"
            return None
        # By time, the held-out rows are the latest. The new version must learn from the earlier
        # new rows, or it would only repeat the live one.
        later = max(MIN_COMPARED_ROWS, int(is_new.sum()) // 2)
        if evidence.refitted and (later < len(kept) or len(kept) < len(evidence.held_out_rows)):
            kept, ours = evidence.refitted(kept, later)
        else:
            ours = evidence.held_out.take(kept)
        before, which = theirs.outcome.take(evidence.held_out_rows[kept]), f"{len(kept):,}"
        shared = self._as_live_classes(ours)
        self._object(spoilt_rows(self._changes, before, shared))
        self._check_purpose(ours, f"on {which} new rows")
        return self._paired(before, ours, f"{which} held-out rows that are new to both")

    def on_same_rows(self) -> VersionComparison | None:
        """Two fits to one table, whose held-out predictions a two-class model keeps."""
        models = self._live.model, self._new
        theirs, ours = (model.evidence for model in models)
        if not (theirs.held_out and ours.held_out and ours.held_out.n_classes == 2):
            return None
        if not (
            self._changes.same_split
            and ours.held_out.probabilities is not None
            and np.array_equal(theirs.held_out.y, ours.held_out.y)
            and np.array_equal(np.asarray(theirs.fingerprints), np.asarray(ours.fingerprints))
        ):
            return None
        before, after = map(held_out_outcome, models)
        return self._paired(before, after, f"the {len(after.y):,} held-out rows of their one table")

    def on_live_table(self) -> VersionComparison | None:
        """An import's own score may be of any rows, so it is tried on the live version's."""
        trained = self._new.evidence.fingerprints
        if not (self._changes.imported and self._live.table and trained is not None):
            return None
        try:
            ours = _score(self._new, self._live.table(), self._live.model)
        except SeparatrixError:
            return None
        if len(rows := np.flatnonzero(ours.unseen(trained))) < MIN_COMPARED_ROWS:
            return None
        metrics = self._measure_shared(ours.outcome.take(rows), ours.weight)
        comparison = compare_cards(self._changes, self._live.version, metrics, "")
        method = f"version {self._live.version}'s own table, where {len(rows):,} rows are new to it"
        return comparison and comparison.model_copy(update={"method": method})

    def reported(self) -> VersionComparison | None:
        metrics, held_out = self._new.card.metrics, self._new.evidence.held_out
        if len(self._shared) < len(self._new.card.classes):
            if not (held_out and np.isin(held_out.y, self._shared).any()):
                return None
            metrics = self._measure_shared(held_out, metrics.weight)
        return compare_cards(self._changes, self._live.version, metrics, self._why_reported)

    def _new_rows(self, read: ReadTable) -> tuple[ScoredTable, Mask, Mask]:
        """The live version's answers, whether each row is new to it, and whether its group is."""
        live, group = self._live, split_by(self._new.card, "group")
        if live.trained is None or (group and not live.table):
            raise SeparatrixError("the live version's training table is not stored")
        theirs = _score(live.model, table := read(), self._new)
        is_stranger = theirs.usable
        if group and live.table:
            is_stranger = ~in_groups_of(live.table(), table, group)
        return theirs, theirs.unseen(live.trained), is_stranger

    def _paired(self, theirs: Outcome, ours: Outcome, method: str) -> VersionComparison:
        ours = self._as_live_classes(ours)
        theirs = replace(theirs, positive=ours.positive, weights=ours.weights)
        outcomes = {str(self._live.version): theirs, NEW: ours}
        if len(self._shared) < len(self._new.card.classes):
            method += ", among the classes that they share"
        compare = partial(compare_outcomes, outcomes, method=method)
        return deciding([compare(metric) for metric in self._changes.metrics])

    def _as_live_classes(self, outcome: Outcome) -> Outcome:
        if self._new.card.classes == self._changes.live.classes:
            return outcome
        return outcome.among(self._shared)

    def _check_purpose(self, outcome: Outcome, where: str) -> None:
        card = self._new.card
        self._object(missed_purpose(card, measure(outcome, card.classes, ""), where))
        self._object(missed_accuracy(card, outcome, where))

    def _measure_shared(self, outcome: Outcome, weight: str | None) -> Metrics:
        return measure(self._as_live_classes(outcome), self._changes.live.classes, "", weight)

    def _object(self, objection: Notice | None) -> None:
        if objection:
            self.objections.append(objection)


def _score(model: Predictor, table: Table, weighed_as: Predictor) -> ScoredTable:
    return score_table(model, table, _LENIENT, "skip", weighed_as.origin)


def _unseen(scored: ScoredTable, trained: Fingerprints | None) -> Mask:
    return scored.usable if trained is None else scored.unseen(trained)
