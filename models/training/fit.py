"""From labelled rows and a goal to a fitted model and its held-out score."""

from dataclasses import replace
from functools import partial

import numpy as np

from separatrix.models.arrays import Floats
from separatrix.models.artifact.card import FORMAT, BlendMember, Card
from separatrix.models.artifact.evidence import Evidence
from separatrix.models.artifact.format import Artifact
from separatrix.models.evaluation.diagnostics import check_params, check_score, check_table
from separatrix.models.evaluation.importance import permutation_importance
from separatrix.models.evaluation.metrics import Metrics, measure
from separatrix.models.evaluation.thresholds import Thresholded
from separatrix.models.features.fingerprints import fingerprints
from separatrix.models.features.samples import Samples
from separatrix.models.messages import Notice
from separatrix.models.parallel.threads import one_blas_thread
from separatrix.models.pipeline import Configuration, Pipeline, fit_pipeline
from separatrix.models.progress import Progress
from separatrix.models.splits import choose_validation
from separatrix.models.training.keys import Keys
from separatrix.models.training.validation import (
    HeldOut,
    hardest_split,
    outcome_after,
    outcome_in_parts,
    validate,
)
from separatrix.models.tuning import Choice, RunTasks, choose, run_here
from separatrix.models.tuning.goal import Goal

LOSS_CURVE_POINTS = 500


def train(
    samples: Samples,
    goal: Goal,
    progress: Progress | None = None,
    run: RunTasks = run_here,
    suspects: Keys | None = None,
) -> Artifact:
    """Search for the best model, score it on held-out rows, and fit it on all the rows.

    `run` carries out the search's tasks, and by default does so on this machine. `suspects` are
    other ways to split the rows, which are warned of if they give a clearly lower score.
    """
    validation = choose_validation(samples.y, goal.seed, goal.test_size, goal.splitter)
    searches = goal.tune or len(goal.params) > 1 or goal.basis == "auto"
    costs = {"checking": 0.3, "tuning": 4.0 * searches, "validating": 0.7 * len(validation.splits)}
    phases = (progress or Progress()).phases(costs | {"fitting": 1, "explaining": 0.3})

    phases["checking"](0)
    warnings = check_table(samples, goal.seed, phases["checking"], goal.splitter)
    choice = choose(samples, goal, validation, phases["tuning"], run)
    folds = list(zip(validation.splits, choice.blind_recipes, strict=True))
    validating = phases["validating"].part(0, 0.5 if suspects else 1)
    outcome, validated = validate(samples, folds, goal.splitter, validating)
    recipe, cutoff = choice.recipe, goal.cutoff
    usual = HeldOut(validation, goal.splitter, outcome, validated)
    held, about_splits = hardest_split(
        samples, goal, recipe, usual, suspects or {}, phases["validating"].part(0.5, 1)
    )
    warnings += about_splits
    outcome = held.outcome
    if cutoff and goal.threshold_rule:
        chosen = Thresholded.of(outcome, goal.threshold_rule)
        cutoff, outcome = replace(cutoff, threshold=chosen.threshold), chosen.outcome
        recipe = replace(recipe, cutoff=cutoff)
        warnings += chosen.warnings
    metrics = _measured(samples, choice, replace(held, outcome=outcome), validating)
    pipeline = fit_pipeline(samples, recipe, phases["fitting"], goal.splitter)

    held_out = [(p, split.test) for p, split in zip(validated, validation.splits, strict=True)]
    explaining = phases["explaining"]
    # These products are small, so on a busy machine BLAS's threads would slow them down.
    with one_blas_thread():
        importance = permutation_importance(samples, held_out, goal.metric, goal.seed, explaining)
    favours_rare = recipe.params.class_weight is not None or goal.moves_threshold
    favours_rare |= goal.metric != "accuracy" or goal.threshold_rule is not None
    warnings += choice.warnings
    warnings += _check_convergence(pipeline, validated)
    warnings += check_score(metrics, recipe.params, favours_rare=favours_rare)
    for params in goal.params.values():
        warnings += check_params(params)
    card = Card(
        format=FORMAT,
        algorithm=recipe.algorithm,
        params=recipe.params.model_dump(mode="json"),
        scaling=recipe.scaling,
        basis=recipe.basis,
        blend=_blend_members(recipe),
        classes=samples.classes,
        positive=samples.classes[cutoff.positive] if cutoff else None,
        threshold=cutoff.threshold if cutoff else None,
        features=samples.profiled_features(),
        rows=len(samples),
        class_counts=samples.class_counts().tolist(),
        seed=goal.seed,
        converged=pipeline.converged,
        loss_curve=_downsampled(pipeline.classifier.loss_curve),
        metric=goal.metric,
        metrics=metrics,
        held_out_by={held.found_key.option: held.found_key.column} if held.found_key else {},
        leaderboard=choice.leaderboard,
        importance=importance,
        warnings=warnings,
    )
    explaining(1)
    held_out_rows = np.concatenate([split.test for split in held.validation.splits])
    evidence = Evidence(np.sort(fingerprints(samples.raw, samples.bags)), outcome, held_out_rows)
    if held.splitter.times is not None and held.splitter.groups is None:
        blind = replace(choice.blind_recipes[0], cutoff=cutoff)
        refitted = partial(outcome_after, samples, blind, held.splitter, held_out_rows)
        evidence = replace(evidence, refitted=refitted)
    return Artifact(card, pipeline, evidence)


def _measured(samples: Samples, choice: Choice, held: HeldOut, progress: Progress) -> Metrics:
    splits, method, train_accuracy = held.validation.splits, held.validation.method, None
    if len(splits) == 1:
        training = samples.take(splits[0].train)
        train_accuracy = outcome_in_parts(held.pipelines[0], training, progress).score("accuracy")
    if choice.leaderboard and "cross-validation" in method and not held.found_key:
        method = f"nested {method}"
    metrics = measure(held.outcome, samples.classes, method)
    return metrics.model_copy(update={"train_accuracy": train_accuracy})


def _blend_members(recipe: Configuration) -> list[BlendMember]:
    if recipe.partner is None:
        return []
    return [
        BlendMember(
            algorithm=member.algorithm,
            params=member.params.model_dump(mode="json"),
            basis=member.basis,
            weight=weight,
        )
        for member, weight in (
            (recipe, recipe.weight),
            (recipe.partner, round(1 - recipe.weight, 2)),
        )
    ]


def _check_convergence(served: Pipeline, validated: list[Pipeline]) -> list[Notice]:
    if all(pipeline.converged for pipeline in (served, *validated)):
        return []
    where = " in a validation fold" if served.converged else ""
    message = (
        f"the solver stopped short of the optimum{where}; "
        "raise max_iter, lower C, or use scaling=standard"
    )
    return [Notice(code="not_converged", message=message)]


def _downsampled(curve: Floats) -> list[float]:
    points = np.linspace(0, len(curve) - 1, min(len(curve), LOSS_CURVE_POINTS)).round()
    return [float(loss) for loss in curve[points.astype(np.intp)]]
