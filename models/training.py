"""From labelled rows and a recipe to a served model with an honest score."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from models.artifact import Artifact
from models.card import Card, Notice
from models.classifier import Floats
from models.errors import NumericalError
from models.metrics import Metric, Metrics, Outcome, measure
from models.pipeline import Algorithm, AnyParams, Cutoff, Pipeline, Recipe, fit_pipeline
from models.preprocessing import Scaling
from models.profile import profile_features
from models.samples import Samples
from models.splits import Validation, choose_validation

Report = Callable[[str, float], None]
"""Told the current phase and the fraction of it that is done."""

LOSS_CURVE_POINTS = 500


@dataclass(frozen=True)
class Goal:
    params: Mapping[Algorithm, AnyParams]
    tune: bool = False
    metric: Metric = "accuracy"
    tune_seconds: float = 20
    time_limit: float = 3600
    scaling: Scaling = "standard"
    cutoff: Cutoff | None = None
    test_size: float | None = None
    seed: int = 0


def train(samples: Samples, goal: Goal, report: Report) -> Artifact:
    recipe = Recipe(next(iter(goal.params.values())), goal.scaling, goal.cutoff)
    seed, test_size = goal.seed, goal.test_size
    validation = choose_validation(samples.y, seed, test_size)
    metrics, folds_converged = _validate(samples, recipe, validation, report)
    pipeline = fit_pipeline(samples, recipe, partial(report, "fitting"))
    classifier, cutoff = pipeline.classifier, recipe.cutoff
    warnings = []
    if not (classifier.converged and folds_converged):
        where = " in a validation fold" if classifier.converged else ""
        message = (
            f"the solver stopped short of the optimum{where}; "
            "raise max_iter, lower C, or use scaling=standard"
        )
        warnings.append(Notice(code="not_converged", message=message))
    card = Card(
        algorithm=recipe.algorithm,
        params=recipe.params.model_dump(mode="json"),
        scaling=recipe.scaling,
        classes=samples.classes,
        positive=samples.classes[cutoff.positive] if cutoff else None,
        threshold=cutoff.threshold if cutoff else None,
        features=profile_features(samples),
        rows=len(samples),
        class_counts=samples.class_counts().tolist(),
        seed=seed,
        converged=classifier.converged,
        loss_curve=_thinned(classifier.loss_curve),
        metric=goal.metric,
        metrics=metrics,
        warnings=warnings,
    )
    return Artifact(card, pipeline)


def outcome_of(pipeline: Pipeline, samples: Samples) -> Outcome:
    predicted, probabilities = pipeline.classify(samples.raw)
    if (predicted < 0).any():
        raise NumericalError("a row is so far from the others that its result overflows")
    positive = pipeline.cutoff.positive if pipeline.cutoff else None
    return Outcome(samples.y, predicted, probabilities, len(samples.classes), positive)


def _validate(
    samples: Samples, recipe: Recipe, validation: Validation, report: Report
) -> tuple[Metrics, bool]:
    splits = validation.splits
    outcomes, converged, train_accuracy = [], True, None
    for done, split in enumerate(splits):

        def progress(fraction: float, done: int = done) -> None:
            report("validating", (done + fraction) / len(splits))

        training = samples.take(split.train)
        pipeline = fit_pipeline(training, recipe, progress)
        converged &= pipeline.classifier.converged
        outcomes.append(outcome_of(pipeline, samples.take(split.test)))
        if len(splits) == 1:
            train_accuracy = outcome_of(pipeline, training).score("accuracy")
    metrics = measure(_pooled(outcomes), samples.classes, validation.method)
    return metrics.model_copy(update={"train_accuracy": train_accuracy}), converged


def _pooled(outcomes: list[Outcome]) -> Outcome:
    probabilities = [o.probabilities for o in outcomes if o.probabilities is not None]
    return Outcome(
        np.concatenate([o.y for o in outcomes]),
        np.concatenate([o.predicted for o in outcomes]),
        np.concatenate(probabilities) if probabilities else None,
        outcomes[0].n_classes,
        outcomes[0].positive,
    )


def _thinned(curve: Floats) -> list[float]:
    points = np.linspace(0, len(curve) - 1, min(len(curve), LOSS_CURVE_POINTS)).round()
    return [float(loss) for loss in curve[points.astype(np.intp)]]
