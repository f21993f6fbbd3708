"""Warnings about a table, its parameters and the resulting model. Each names a remedy."""

import math
from collections.abc import Sequence

import numpy as np

from separatrix.models.arrays import Floats, Indices
from separatrix.models.columns.leaks import allowed_errors
from separatrix.models.evaluation.metrics import Metrics
from separatrix.models.features.feature import Feature
from separatrix.models.features.samples import Samples, fingerprints
from separatrix.models.learning.params import Params
from separatrix.models.messages import Notice, Remedy, setting
from separatrix.models.progress import Progress
from separatrix.models.splits import FOLDS, RANDOM, Split, Splitter, stratified_sample

MANY_REPEATS = 0.05
# A class is rare if it has under this fraction of an equal share of the rows.
RARE_CLASS = 0.6
# A lead over the baseline of fewer standard errors than this may be luck.
MIN_STANDARD_ERRORS = 2

_MIN_LEAK_ROWS = 10
_LEAK_ROWS = (1000, 20_000)
_LEAK_CELLS = 2_000_000
_MAX_LEAKS = 20
_MAX_NAMED = 10


def check_table(
    samples: Samples, seed: int, progress: Progress, splitter: Splitter = RANDOM
) -> list[Notice]:
    return [
        *_leaks(samples, seed, progress, splitter),
        *_small_classes(samples),
        *_repeats(samples),
    ]


def check_params(params: Params) -> list[Notice]:
    """Warn of each parameter that was given and has no effect."""
    fields, given = type(params).model_fields, params.model_fields_set
    if (
        given == params.model_dump().keys()
    ):  # A card's or a leaderboard's params, passed back whole.
        given = {name for name in given if getattr(params, name) != fields[name].default}
    return [
        Notice.of("unused_parameter", f"{name} has no effect without {needed}", parameter=name)
        for name, needed in params.requirements().items()
        if name in given
    ]


def check_score(metrics: Metrics, params: Params, *, favours_rare: bool) -> list[Notice]:
    """Warn of a model no better than the baseline: by balanced accuracy, if it `favours_rare`."""
    rows = metrics.effective_rows or metrics.rows
    shares = {label: share for label, share in metrics.class_shares().items() if share}
    if favours_rare:
        name, score, baseline = "balanced accuracy", metrics.balanced_accuracy, 1 / len(shares)
        counts = [metrics.per_class[label].support for label in shares]
        rows *= len(counts) ** 2 / sum(metrics.rows / count for count in counts)
    else:
        name, score, baseline = "accuracy", metrics.accuracy, metrics.baseline_accuracy
    if score > baseline + MIN_STANDARD_ERRORS * math.sqrt(score * (1 - score) / rows):
        return []
    cause = (
        f"its {name} of {score:.3f} is not clearly better than the {baseline:.3f} of always "
        f"answering {max(shares, key=shares.__getitem__)}"
    )
    about = {"metric": name, "score": score, "baseline": baseline}
    has_rare = min(shares.values()) * len(shares) < RARE_CLASS
    if has_rare and params.class_weight is None and not params.advice():
        remedies = _for_rare_classes(len(metrics.per_class), "to find a rare class")
        return [Notice.of("no_better_than_baseline", cause, *remedies, **about)]
    advice = params.advice() or "check the target, and add rows or columns that bear on it"
    return [Notice.of("no_better_than_baseline", f"{cause}; {advice}", **about)]


def _for_rare_classes(n_classes: int, purpose: str) -> list[Remedy]:
    lower = [setting("threshold", purpose="lower")] if n_classes == 2 else []
    return [setting("class_weight", "balanced", purpose), *lower]


def _small_classes(samples: Samples) -> list[Notice]:
    small = [
        f"{label} ({count} row{'s' * (count != 1)})"
        for label, count in zip(samples.classes, samples.class_counts().tolist(), strict=True)
        if count < FOLDS
    ]
    if not small:
        return []
    more = f" and {len(small) - _MAX_NAMED} more" if len(small) > _MAX_NAMED else ""
    message = (
        f"classes of under {FOLDS} rows are trained on, but are too small to validate: "
        f"{', '.join(small[:_MAX_NAMED])}{more}; add rows of them, or merge them with others"
    )
    remedies = _for_rare_classes(len(samples.classes), "to have them predicted more often")
    return [Notice.of("small_classes", message, *remedies, classes=len(small))]


def _repeats(samples: Samples) -> list[Notice]:
    hashes = fingerprints(samples.raw, samples.bags) + samples.y.astype(np.uint64)
    if samples.weights is not None:  # Rows that differ in their weight are no copies.
        hashes += fingerprints(samples.weights[:, None], {})
    hashes = np.sort(hashes)
    repeats = np.count_nonzero(hashes[1:] == hashes[:-1])
    if repeats < MANY_REPEATS * len(samples):
        return []
    message = (
        f"{repeats:,} of the {len(samples):,} rows repeat another in every feature and the label; "
        "if they are copies rather than separate cases, the score is too high, so remove them"
    )
    return [Notice.of("repeated_rows", message, rows=int(repeats))]


def _leaks(samples: Samples, seed: int, progress: Progress, splitter: Splitter) -> list[Notice]:
    size = int(np.clip(_LEAK_CELLS // len(samples.features), *_LEAK_ROWS))
    sample = samples.take(stratified_sample(samples.y, np.arange(len(samples)), size, seed))
    folds = splitter(sample.rows, sample.y, seed)
    held = sum(len(fold.test) for fold in folds)
    if held < _MIN_LEAK_ROWS:
        return []
    allowed = allowed_errors(np.concatenate([sample.y[fold.test] for fold in folds]))
    notices: list[Notice] = []
    for index, feature in enumerate(sample.features):
        progress(index / len(sample.features))
        if feature.has_bag:
            continue
        errors = _single_feature_errors(feature, sample.raw[:, index], sample.y, folds, allowed)
        if errors <= allowed and allowed and len(notices) < _MAX_LEAKS:
            message = (
                f"{feature.name} alone predicts {1 - errors / held:.1%} of held-out rows, so it "
                "may give the target away"
            )
            remedy = setting("ignore", [feature.name], "if it is not known when predicting")
            notices.append(Notice.of("possible_leak", message, remedy, column=feature.name))
    return notices


def _single_feature_errors(
    feature: Feature, column: Floats, y: Indices, folds: Sequence[Split], allowed: float
) -> int:
    """The held-out errors of a model of one column, counted until they pass `allowed`."""
    column = np.where(np.isnan(column), np.inf, column)
    errors = 0
    for fold in folds:
        values, labels, counts = _majority_labels(column[fold.train], y[fold.train])
        held_out = column[fold.test]
        if feature.is_ordered:
            # Treat a single row as noise if the values on both sides of it have the same label.
            lone = 1 + np.flatnonzero((labels[:-2] == labels[2:]) & (counts[1:-1] == 1))
            labels[lone] = labels[lone - 1]
            finite = np.minimum(values, np.finfo(np.float64).max)
            predicted = labels[np.searchsorted(finite[:-1] / 2 + finite[1:] / 2, held_out)]
        else:
            nearest = np.minimum(np.searchsorted(values, held_out), len(values) - 1)
            predicted = np.where(
                values[nearest] == held_out, labels[nearest], np.bincount(y).argmax()
            )
        errors += int(np.count_nonzero(predicted != y[fold.test]))
        if errors > allowed:
            break
    return errors


def _majority_labels(column: Floats, y: Indices) -> tuple[Floats, Indices, Indices]:
    """The distinct values in order, the commonest label of each, and the rows that have both."""
    values, codes = np.unique(column, return_inverse=True)
    n_classes = y.max() + 1
    cells, counts = np.unique(codes * n_classes + y, return_counts=True)
    codes, labels = np.divmod(cells, n_classes)
    best = np.lexsort((-counts, codes))[np.searchsorted(codes, np.arange(len(values)))]
    return values, labels[best], counts[best]
