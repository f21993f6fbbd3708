"""The same fit with another threshold."""

from dataclasses import replace
from typing import Any

from separatrix.models.artifact.format import Artifact
from separatrix.models.artifact.predictor import Predictor
from separatrix.models.errors import InvalidInputError
from separatrix.models.evaluation.diagnostics import check_score
from separatrix.models.evaluation.metrics import measure
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.evaluation.thresholds import Thresholded, outcome_from_curve
from separatrix.models.pipeline import PARAMS, Cutoff
from separatrix.models.recipe import ThresholdOptions

# These metrics do not depend on the threshold.
_UNCHANGED = ("log_loss", "roc_auc")
_OUTDATED_WARNINGS = (
    *("threshold_not_reached", "no_better_than_baseline"),
    *("similar_model", "not_inherited", "fewer_rows", "older_revision"),
)


def held_out_outcome(model: Predictor) -> Outcome:
    """The validation's predictions of a two-class model that has probabilities."""
    if model.pipeline.cutoff is None:
        message = f"a threshold is for two classes, and {model.title} has {len(model.card.classes)}"
        raise InvalidInputError.at(["threshold"], message)
    model.require_probabilities()
    positive = model.pipeline.cutoff.positive
    outcome = model.evidence.held_out or outcome_from_curve(model.card.metrics, positive)
    predicted = model.pipeline.cutoff.apply((outcome.predicted, outcome.probabilities))[0]
    return replace(outcome, predicted=predicted)


def with_threshold(model: Predictor, options: ThresholdOptions, recipe: dict[str, Any]) -> Artifact:
    """`recipe` is the model's, in which `options` replace what set its threshold."""
    if (option := options.threshold_option()) is None:
        message = "give threshold, min_recall, min_precision or costs"
        raise InvalidInputError.at(["threshold"], message)
    card, before = model.card, model.card.metrics
    chosen = Thresholded.of(outcome := held_out_outcome(model), options)
    metrics = measure(chosen.outcome, card.classes, before.method)
    intervals = {name: each for name, each in metrics.intervals.items() if name not in _UNCHANGED}
    intervals |= {name: each for name, each in before.intervals.items() if name in _UNCHANGED}
    kept = {name: getattr(before, name) for name in (*_UNCHANGED, "thresholds", "calibration")}
    recipe = {k: v for k, v in recipe.items() if k not in ThresholdOptions.model_fields}
    recipe |= options.model_dump(mode="json", include={option})
    params = PARAMS[card.algorithm].model_validate(card.params, strict=False)
    changes = {
        "threshold": chosen.threshold,
        "metrics": metrics.model_copy(update=kept | {"intervals": intervals}),
        "warnings": [w for w in card.warnings if w.code not in _OUTDATED_WARNINGS]
        + chosen.warnings
        + check_score(metrics, params, favours_rare=True),
        "origin": model.origin.model_copy(update={"recipe": recipe}),
        "comparison": None,
    }
    assert outcome.positive is not None
    pipeline = replace(model.pipeline, cutoff=Cutoff(outcome.positive, chosen.threshold))
    return Artifact(card.model_copy(update=changes), pipeline, model.evidence)
