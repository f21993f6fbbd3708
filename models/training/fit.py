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
from separatrix.models.features.samples import Samples, fingerprints
from separatrix.models.messages import Notice, setting
from separatrix.models.parallel.threads import one_blas_thread
from separatrix.models.pipeline import Configuration, Pipeline
from separatrix.models.progress import Progress
from separatrix.models.training.constraints import check_directions
from separatrix.models.training.keys import Keys, copies_key
from separatrix.models.training.validation import (
    HeldOut,
    hardest_split,
    outcome_after,
    outcome_in_parts,
    validate,
)
from separatrix.models.tuning.goal import Goal
from separatrix.models.tuning.search import Search
from separatrix.models.tuning.tasks import RunTasks, run_here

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
    search = Search(samples, goal, run)
    validation, cutoff = search.validation, goal.cutoff
    costs = {"checking": 0.3, "tuning": 3.0 * search.has_choice}
    costs |= {"validating": 0.7 * len(validation.splits), "fitting": 1, "explaining": 0.3}
    phases = (progress or Progress()).phases(costs)

    phases["checking"](0)
    warnings = check_table(samples, goal.seed, phases["checking"], goal.splitter)
    suspects = (suspects or {}) | (copies_key(samples) if goal.splitter.is_random else {})
    search.screen(phases["tuning"])
    validating = phases["validating"].part(0, 0.5 if suspects else 1)
    if search.has_finals:
        outcome, validated = search.cross_validate(validating)
    else:
        folds = list(zip(validation.splits, search.blind_configurations, strict=True))
        outcome, validated = validate(samples, folds, goal.splitter, validating)
    configuration = search.fold_configuration
    usual = HeldOut(validation, goal.splitter, outcome, validated)
    held, about_splits = hardest_split(
        samples, goal, configuration, usual, suspects, phases["validating"].part(0.5, 1)
    )
    # A warning with both scores replaces one that only suspected the rows.
    measured = {warning.code for warning in about_splits}
    warnings = [warning for warning in warnings if warning.code not in measured] + about_splits
    outcome = held.outcome
    if cutoff and goal.threshold_rule:
        chosen = Thresholded.of(outcome, goal.threshold_rule)
        cutoff, outcome = replace(cutoff, threshold=chosen.threshold), chosen.outcome
        configuration = replace(configuration, cutoff=cutoff)
        warnings += chosen.warnings
    metrics = _measured(samples, search, replace(held, outcome=outcome), validating)
    pipeline = replace(search.fit(phases["fitting"]), cutoff=cutoff)

    held_out = [(p, split.test) for p, split in zip(validated, validation.splits, strict=True)]
    explaining = phases["explaining"]
    # These products are small, so on a busy machine BLAS's threads would slow them down.
    with one_blas_thread():
        importance = permutation_importance(samples, held_out, goal.metric, goal.seed, explaining)
        warnings += check_directions(samples, goal, held_out, explaining.part(1, 1))
    favours_rare = configuration.params.class_weight is not None or goal.moves_threshold
    favours_rare |= goal.metric != "accuracy" or goal.threshold_rule is not None
    warnings += search.warnings
    warnings += _check_convergence(pipeline, validated)
    warnings += check_score(metrics, configuration.params, favours_rare=favours_rare)
    for params in goal.params.values():
        warnings += check_params(params)
    card = Card(
        format=FORMAT,
        algorithm=configuration.algorithm,
        params=configuration.params.model_dump(mode="json"),
        scaling=configuration.scaling,
        basis=configuration.basis,
        blend=_blend_members(configuration),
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
        leaderboard=search.leaderboard(),
        importance=importance,
        warnings=warnings,
    )
    explaining(1)
    held_out_rows = np.concatenate([split.test for split in held.validation.splits])
    evidence = Evidence(np.sort(fingerprints(samples.raw, samples.bags)), outcome, held_out_rows)
    if held.splitter.times is not None and held.splitter.groups is None:
        blind = replace(search.blind_configurations[0], cutoff=cutoff)
        refitted = partial(outcome_after, samples, blind, held.splitter, held_out_rows)
        evidence = replace(evidence, refitted=refitted)
    return Artifact(card, pipeline, evidence)


def _measured(samples: Samples, search: Search, held: HeldOut, progress: Progress) -> Metrics:
    splits, method, train_accuracy = held.validation.splits, held.validation.method, None
    if len(splits) == 1:
        training = samples.take(splits[0].train)
        train_accuracy = outcome_in_parts(held.pipelines[0], training, progress).score("accuracy")
    if search.has_choice and "cross-validation" in method and not held.found_key:
        method = f"nested {method}"
    metrics = measure(held.outcome, samples.classes, method)
    return metrics.model_copy(update={"train_accuracy": train_accuracy})


def _blend_members(configuration: Configuration) -> list[BlendMember]:
    if configuration.partner is None:
        return []
    return [
        BlendMember(
            algorithm=member.algorithm,
            params=member.params.model_dump(mode="json"),
            basis=member.basis,
            weight=weight,
        )
        for member, weight in (
            (configuration, configuration.weight),
            (configuration.partner, round(1 - configuration.weight, 2)),
        )
    ]


def _check_convergence(served: Pipeline, validated: list[Pipeline]) -> list[Notice]:
    if all(pipeline.converged for pipeline in (served, *validated)):
        return []
    where = " in a validation fold" if served.converged else ""
    cause = f"the solver stopped short of the optimum{where}"
    remedies = (
        setting("params", None, "with a higher max_iter or a lower C"),
        setting("scaling", "standard"),
    )
    return [Notice.of("not_converged", cause, *remedies)]


def _downsampled(curve: Floats) -> list[float]:
    points = np.linspace(0, len(curve) - 1, min(len(curve), LOSS_CURVE_POINTS)).round()
    return [float(loss) for loss in curve[points.astype(np.intp)]]
