"""Comparing a newly trained version with the live one, on rows that neither was fitted on."""

from dataclasses import replace

import numpy as np

from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.evaluating import VersionAndData, read_stored, training_fingerprints
from separatrix.app.releases.gate import AT_BASELINE, NEW, is_at_baseline
from separatrix.app.settings import Settings
from separatrix.app.store.revision import Revision
from separatrix.models.artifact import Artifact, Predictor
from separatrix.models.artifact.card import Card
from separatrix.models.artifact.evaluate import score_table
from separatrix.models.artifact.prediction import ScoringOptions
from separatrix.models.errors import SeparatrixError
from separatrix.models.evaluation.comparison import (
    MIN_COMPARED_ROWS,
    compare_outcomes,
    compare_reported,
    fell_to_chance,
)
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.messages import Notice
from separatrix.models.recipe import ThresholdOptions
from separatrix.models.training.keys import in_groups_of

_LENIENT = ScoringOptions(missing="fill", on_error="report")


def with_comparison(
    new: Artifact,
    live: VersionAndData,
    data: Revision,
    holdout: Revision | None,
    settings: Settings,
) -> Card:
    """The new version's card. It has no comparison if the two do not predict the same thing, if
    the live one cannot be loaded, or if they cannot be scored on the holdout.
    """
    try:
        old = model_cache(settings).load(live.version)
    except SeparatrixError:
        return new.card
    candidate, number, card = Predictor(new), str(old.version), new.card
    targets = {model.origin.target.casefold() for model in (old, candidate)}
    if old.card.classes != card.classes or len(targets) > 1:
        return card
    metric = card.metric
    if metric != "log_loss" and _threshold_rule(old) != _threshold_rule(candidate):
        metric = "roc_auc"  # The other metrics would judge the threshold that was asked for.
    try:
        theirs, ours = _unseen_outcomes(old, candidate, live, data, holdout, settings)
    except SeparatrixError as error:
        why = f"they cannot be scored on the same rows ({error})"
        if holdout:
            return _warned(card, "holdout_unusable", f"with holdout={holdout.name}, {why}")
    else:
        if (count := len(ours.y)) >= MIN_COMPARED_ROWS:
            rows = f"rows of {holdout.name}" if holdout else "held-out rows"
            outcomes = {number: replace(theirs, positive=ours.positive), NEW: ours}
            comparison = compare_outcomes(
                outcomes, metric, f"{count:,} {rows} that are new to both"
            )
            if not is_at_baseline(card) and fell_to_chance(ours, old.card.metrics):
                message = f"on the {count:,} new rows it does no better than chance; check them"
                card = _warned(card, AT_BASELINE, message)
            return card.model_copy(update={"comparison": comparison})
        why = f"too few rows ({count}) are new to both"
        if holdout:
            message = f"holdout={holdout.name} was not used, since {why}; never train on it"
            card = _warned(card, "holdout_too_small", message)
    comparison = compare_reported({number: old.card.metrics, NEW: card.metrics}, metric, why)
    return card.model_copy(update={"comparison": comparison})


def _warned(card: Card, code: str, message: str) -> Card:
    return card.model_copy(
        update={"warnings": [*card.warnings, Notice(code=code, message=message)]}
    )


def _threshold_rule(model: Predictor) -> object:
    recipe = model.origin.recipe or {}
    rule = {name: recipe.get(name) for name in ThresholdOptions.model_fields if name != "threshold"}
    return rule if any(rule.values()) else model.card.threshold


def _unseen_outcomes(
    old: Predictor,
    new: Predictor,
    live: VersionAndData,
    data: Revision,
    holdout: Revision | None,
    settings: Settings,
) -> tuple[Outcome, Outcome]:
    trained, evidence = training_fingerprints(old, live.data, settings), new.evidence
    group = None if holdout else new.origin.group
    if not holdout and (trained is None or (group and not live.data)):
        raise SeparatrixError("the live version's training table is not stored")
    table = read_stored(holdout or data, settings)
    theirs = score_table(old, table, None, _LENIENT)
    usable = theirs.usable if trained is None else theirs.unseen(trained)
    if holdout:
        assert evidence.fingerprints is not None
        ours = score_table(new, table, None, _LENIENT)
        rows = np.flatnonzero(usable & ours.unseen(evidence.fingerprints))
        return theirs.outcome.take(rows), ours.outcome.take(rows)
    if group and live.data:
        usable &= ~in_groups_of(read_stored(live.data, settings), table, group)
    assert evidence.held_out
    assert evidence.held_out_rows is not None
    kept = np.flatnonzero(usable[evidence.held_out_rows])
    before = theirs.outcome.take(evidence.held_out_rows[kept])
    # Otherwise the live version would have been fitted on later rows than the new one.
    if evidence.refitted and MIN_COMPARED_ROWS <= len(kept) < len(evidence.held_out_rows):
        return before, evidence.refitted(kept)
    return before, evidence.held_out.take(kept)
