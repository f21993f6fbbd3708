"""The same fit with another threshold, or another `target_accuracy`."""

from dataclasses import replace
from typing import Any

from separatrix.models.artifact.format import Artifact
from separatrix.models.artifact.held_out import held_out_answers
from separatrix.models.artifact.legacy import outcome_from_curve
from separatrix.models.artifact.predictor import Predictor
from separatrix.models.errors import InvalidInputError
from separatrix.models.evaluation.confidence import Confidence
from separatrix.models.evaluation.diagnostics import check_score
from separatrix.models.evaluation.metrics import measure
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.evaluation.segments import break_down
from separatrix.models.evaluation.thresholds import Thresholded
from separatrix.models.messages import Notice, setting
from separatrix.models.pipeline import PARAMS, Cutoff
from separatrix.models.recipe import CutOptions, ThresholdOptions

# These metrics do not depend on the threshold.
_UNCHANGED = ("log_loss", "roc_auc")
_ABOUT_THE_THRESHOLD = ("threshold_not_reached", "no_better_than_baseline")
_OUTDATED_WARNINGS = (
    *("accuracy_not_reached", "similar_model"),
    *("not_inherited", "fewer_rows", "older_revision"),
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


def with_threshold(model: Predictor, options: CutOptions, recipe: dict[str, Any]) -> Artifact:
    """`recipe` is the model's, in which `options` replace what set its threshold or its target."""
    if not ((option := options.threshold_option()) or options.target_accuracy):
        message = "give threshold, min_recall, min_precision, costs or target_accuracy"
        raise InvalidInputError.at(["threshold"], message)
    model.require_probabilities()
    artifact = Artifact(model.card, model.pipeline, model.evidence)
    if option:
        artifact = _with_cutoff(model, options)
        recipe = {k: v for k, v in recipe.items() if k not in ThresholdOptions.model_fields}
    given = options.model_dump(mode="json", include={*CutOptions.model_fields}, exclude_none=True)
    recipe = recipe | given
    changes = {
        "warnings": [w for w in artifact.card.warnings if w.code not in _OUTDATED_WARNINGS],
        "origin": model.origin.model_copy(update={"recipe": recipe}),
        "comparison": None,
    }
    artifact = replace(artifact, card=artifact.card.model_copy(update=changes))
    # Another threshold gives other answers, so an earlier target needs its cut chosen again.
    return with_confidence(artifact, recipe.get("target_accuracy"))


def with_confidence(artifact: Artifact, target: float | None) -> Artifact:
    """With the cut that meets `target_accuracy`, or a warning that none does."""
    if target is None:
        return artifact
    if (answers := held_out_answers(artifact)) is None:
        cause = "target_accuracy needs held-out predictions, and this model has none"
        raise InvalidInputError.at(["target_accuracy"], f"{cause}; train it again, on enough rows")
    confidence, warnings = Confidence.of(answers, target), list(artifact.card.warnings)
    if confidence.threshold is None:
        best = confidence.attainable
        cause = (
            f"an accuracy of {target:g} cannot be promised from {len(answers.y):,} held-out rows, "
            f"so no prediction is confident; the most that can is {best:g}"
        )
        remedies = [setting("target_accuracy", best, "until there are more rows")] if best else []
        warnings.append(Notice.of("accuracy_not_reached", cause, *remedies, attainable=best))
    card = artifact.card.model_copy(update={"confidence": confidence, "warnings": warnings})
    return replace(artifact, card=card)


def _with_cutoff(model: Predictor, options: ThresholdOptions) -> Artifact:
    card, before = model.card, model.card.metrics
    chosen = Thresholded.of(outcome := held_out_outcome(model), options)
    metrics = measure(chosen.outcome, card.classes, before.method, before.weight)
    intervals = {name: each for name, each in metrics.intervals.items() if name not in _UNCHANGED}
    intervals |= {name: each for name, each in before.intervals.items() if name in _UNCHANGED}
    kept = {name: getattr(before, name) for name in (*_UNCHANGED, "thresholds", "calibration")}
    segments = break_down(chosen.outcome, model.evidence.segments, card.metric)
    params = PARAMS[card.algorithm].model_validate(card.params, strict=False)
    changes = {
        "threshold": chosen.threshold,
        "metrics": metrics.model_copy(update=kept | {"intervals": intervals, "segments": segments}),
        "warnings": [w for w in card.warnings if w.code not in _ABOUT_THE_THRESHOLD]
        + chosen.warnings
        + check_score(metrics, params, favours_rare=True),
    }
    assert outcome.positive is not None
    pipeline = replace(model.pipeline, cutoff=Cutoff(outcome.positive, chosen.threshold))
    return Artifact(card.model_copy(update=changes), pipeline, model.evidence)
