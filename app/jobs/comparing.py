"""Comparing a newly trained version with the live one, on rows that neither was fitted on."""

from dataclasses import replace

import numpy as np

from app.inference.cache import model_cache
from app.inference.evaluating import VersionAndData, read_stored, training_fingerprints
from app.jobs.spec import JobSpec
from app.settings import Settings
from app.store.promotion import NEW
from models.artifact import Artifact, Predictor
from models.artifact.evaluate import score_table
from models.artifact.prediction import ScoringOptions
from models.errors import SeparatrixError
from models.evaluation.comparison import VersionComparison, compare_outcomes, compare_reported
from models.evaluation.outcome import Outcome

MIN_COMPARED_ROWS = 50
_LENIENT = ScoringOptions(missing="fill", on_error="report")


def compare_with_live(
    new: Artifact, live: VersionAndData, spec: JobSpec, settings: Settings
) -> VersionComparison | None:
    """None if the two do not predict the same thing, or the live one cannot be loaded."""
    try:
        old = model_cache(settings).load(live.version)
    except SeparatrixError:
        return None
    candidate, number, metric = Predictor(new), str(old.version), new.card.metric
    targets = {model.origin.target.casefold() for model in (old, candidate)}
    if old.card.classes != new.card.classes or len(targets) > 1:
        return None
    try:
        theirs, ours = _unseen_outcomes(old, candidate, live, spec, settings)
    except SeparatrixError as error:
        why = f"they cannot be scored on the same rows ({error})"
    else:
        if (count := len(ours.y)) >= MIN_COMPARED_ROWS:
            rows = f"rows of {spec.holdout.name}" if spec.holdout else "held-out rows"
            outcomes = {number: replace(theirs, positive=ours.positive), NEW: ours}
            return compare_outcomes(outcomes, metric, f"{count:,} {rows} that are new to both")
        why = f"only {count} rows are new to both"
    return compare_reported({number: old.card.metrics, NEW: new.card.metrics}, metric, why)


def _unseen_outcomes(
    old: Predictor, new: Predictor, live: VersionAndData, spec: JobSpec, settings: Settings
) -> tuple[Outcome, Outcome]:
    trained, evidence = training_fingerprints(old, live.data, settings), new.evidence
    if trained is None and not spec.holdout:
        raise SeparatrixError("the live version's training table is not stored")
    table = read_stored(spec.holdout or spec.data, settings)
    theirs = score_table(old, table, None, _LENIENT)
    usable = theirs.usable if trained is None else theirs.unseen(trained)
    if spec.holdout:
        assert evidence.fingerprints is not None
        ours = score_table(new, table, None, _LENIENT)
        rows = np.flatnonzero(usable & ours.unseen(evidence.fingerprints))
        return theirs.outcome.take(rows), ours.outcome.take(rows)
    assert evidence.held_out
    assert evidence.held_out_rows is not None
    kept = np.flatnonzero(usable[evidence.held_out_rows])
    return theirs.outcome.take(evidence.held_out_rows[kept]), evidence.held_out.take(kept)
