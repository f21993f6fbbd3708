"""Scoring a model on a labelled table."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from separatrix.models.arrays import Indices
from separatrix.models.artifact.prediction import ScoringOptions
from separatrix.models.artifact.predictor import Predictor
from separatrix.models.columns.origin import Origin
from separatrix.models.columns.roles import columns_meant
from separatrix.models.columns.segmenting import group_codes, segmentations
from separatrix.models.columns.weights import read_weights, with_mean
from separatrix.models.errors import InvalidInputError
from separatrix.models.evaluation.metrics import Metrics, measure
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.evaluation.segments import break_down
from separatrix.models.features.matching import (
    canonical,
    column_matcher,
    find_column,
    label_matcher,
)
from separatrix.models.features.samples import Fingerprints, fingerprints, were_seen
from separatrix.models.fields import Columns
from separatrix.models.messages import Notice, WarningCode, setting
from separatrix.models.tables.table import Column, Table
from separatrix.models.wording import count_rows, listed, quoted

# Below this share, training rows in a table flatter a score too little to mention.
MIN_SEEN_SHARE = 0.05


class LabelledOptions(ScoringOptions):
    target: str | int | None = Field(default=None, description="Default: as in training.")
    weight: str | int | None = Field(
        default=None,
        description="The rows' weights. Default: as in training. A lone comma is for none.",
    )


class EvaluationOptions(LabelledOptions):
    segments: Columns | None = Field(
        default=None,
        description="Columns by whose values the scores are broken down. Default: as in training.",
    )


@dataclass(frozen=True)
class ScoredTable:
    """The outcome of every row of a table. That of a row that is not `usable` means nothing."""

    outcome: Outcome
    usable: NDArray[np.bool_]
    fingerprints: Fingerprints
    warnings: list[Notice]
    wild: dict[str, Indices]
    """By feature, the rows that are far outside its training range."""
    weight: str | None = None
    """The column that the outcome's weights are from."""

    def unseen(self, trained: Fingerprints) -> NDArray[np.bool_]:
        """Whether each row is usable, and not among the training rows."""
        return self.usable & ~were_seen(self.fingerprints, trained)

    def check_seen(self, title: str, trained: Fingerprints | None) -> list[Notice]:
        """Warn of training rows, if there are more than would match by chance."""
        if trained is None:
            return []
        seen = were_seen(self.fingerprints[self.usable], trained)
        # A new row equals a training row about as often as a training row equals another.
        counts = np.unique_counts(trained).counts
        chance = counts[counts > 1].sum() / len(trained)
        error = np.sqrt(chance * (1 - chance) / len(seen))
        is_whole = len(seen) == len(trained) and seen.all()
        if not is_whole and seen.mean() < chance + max(MIN_SEEN_SHARE, 3 * error):
            return []
        message = (
            f"{title} was trained on {seen.sum():,} of these {len(seen):,} rows, so its score "
            "here is too high; use rows that it has not seen"
        )
        return [Notice.of("training_rows", message, rows=int(seen.sum()))]


def evaluate_table(
    model: Predictor, table: Table, options: EvaluationOptions, trained: Fingerprints | None
) -> tuple[Metrics, list[Notice]]:
    """`trained` has the model's training rows, if they are known."""
    card, columns = model.card, model.table_encoder(table).columns
    by, skipped = _chosen(columns, "segments", options.segments, model.origin.segments)
    scored = score_table(model, table, options)
    outcome = scored.outcome.take(rows := np.flatnonzero(scored.usable))
    if group := _present(columns, model.origin.group or card.held_out_by.get("group")):
        groups = np.unique_inverse(group_codes(columns[group])[rows])[1]
        # The rows of a single group can only speak for that group.
        outcome = replace(outcome, groups=groups if groups.any() else None)
    by_name = {name: columns[name] for name in by}
    segments = segmentations(table, by_name, rows, card.features, model.origin)
    metrics = measure(outcome, card.classes, "the given table", scored.weight)
    metrics = metrics.model_copy(update={"segments": break_down(outcome, segments, card.metric)})
    return metrics, scored.warnings + skipped + scored.check_seen(model.title, trained)


def score_table(
    model: Predictor,
    table: Table,
    options: LabelledOptions,
    other_labels: Literal["refuse", "skip"] = "refuse",
    weighed_as: Origin | None = None,
) -> ScoredTable:
    """Where models are compared, all take the `weight` of one, whose origin is `weighed_as`."""
    encoder, target = model.table_encoder(table), options.target
    names = list(encoder.columns)
    name = names[find_column(names, model.origin.target if target is None else target, "target")]
    y, warnings = _true_classes(model, table, encoder.columns[name], other_labels == "refuse")
    batch = encoder.encode(missing=options.missing)
    prediction, usable = model.score(batch, options), y >= 0
    left_out: list[tuple[WarningCode, str, Indices]] = [
        ("unlabelled_rows", "no label", np.flatnonzero(y < 0)),
        ("bad_rows", "a bad value", np.array(sorted(batch.errors), dtype=np.intp)),
    ]
    weight, skipped = _weight_column(encoder.columns, options, weighed_as or model.origin)
    weights = None
    if weight is not None:
        weights, labelled = np.zeros(len(y)), np.setdiff1d(np.flatnonzero(usable), [*batch.errors])
        weights[labelled] = read_weights(table, encoder.columns[weight], labelled)
        if len(labelled) and not weights.any():
            raise InvalidInputError.at(["weight"], f"weight: {quoted(weight)} is 0 in every row")
        left_out.append(("weightless_rows", "a weight of 0", labelled[weights[labelled] == 0]))
    for code, what, rows in left_out:
        usable[rows] = False
        if len(rows):
            cause = f"{count_rows(rows)} with {what} left out"
            warnings.append(Notice.of(code, cause, rows=len(rows)))
    if not usable.any():
        raise InvalidInputError.at(["target"], f"no usable row has a label in {quoted(name)}")
    cutoff, n_classes = model.pipeline.cutoff, len(model.card.classes)
    positive = cutoff.positive if cutoff else None
    outcome = Outcome(y, prediction.indices, prediction.probabilities, n_classes, positive)
    if weights is not None:
        outcome = replace(outcome, weights=with_mean(weights, 1))
    hashes = fingerprints(batch.raw, batch.bags)
    wild = {w.column: w.rows for w in prediction.row_warnings if w.code == "out_of_range"}
    return ScoredTable(
        outcome, usable, hashes, [*prediction.warnings, *warnings, *skipped], wild, weight
    )


def _weight_column(
    columns: dict[str, Column], options: LabelledOptions, origin: Origin
) -> tuple[str | None, list[Notice]]:
    given = None if options.weight is None else [options.weight]
    found, skipped = _chosen(columns, "weight", given, [origin.weight] if origin.weight else [])
    if len(found) > 1:
        raise InvalidInputError.at(["weight"], "weight must be one column")
    return next(iter(found), None), skipped


def _chosen(
    columns: dict[str, Column], option: str, given: list[str | int] | None, inherited: list[str]
) -> tuple[list[str], list[Notice]]:
    """The columns of an option. Those of training that the table lacks are only warned of."""
    if given is not None:
        return columns_meant(list(columns), given, option), []
    found = {name: _present(columns, name) for name in inherited}
    warnings = []
    if absent := [name for name in inherited if found[name] is None]:
        cause = f"the table has no {listed(absent, 5)}, so {option} goes without it"
        remedy = setting(option, None, "to another column")
        warnings.append(Notice.of("option_skipped", cause, remedy, option=option, columns=absent))
    return [name for name in found.values() if name is not None], warnings


def _present(columns: dict[str, Column], name: str | None) -> str | None:
    """The table's own spelling of a training column."""
    index = column_matcher(columns).find(name) if name else None
    return None if index is None else list(columns)[index]


def _true_classes(
    model: Predictor, table: Table, column: Column, refuses: bool
) -> tuple[Indices, list[Notice]]:
    classes, text = model.card.classes, column.text()
    matcher = label_matcher(classes)
    indices, respelt = [], []
    for code, label in enumerate(text.values):
        index = matcher.find(label)
        if refuses and index is None and label not in text.missing:
            where = table.locate(int(np.argmax(text.codes == code)))
            message = f"{where}: {quoted(label)} is not a class of {model.title}: {listed(classes)}"
            raise InvalidInputError.at(["target"], message)
        if index is not None and canonical(label) != canonical(str(classes[index])):
            respelt.append(f"{quoted(label)} as {quoted(classes[index])}")
        indices.append(-1 if index is None else index)
    cause = f"labels were read: {listed(respelt, 5)}"
    notice = Notice.of("labels_matched", cause, column=column.name)
    return np.array([*indices, -1])[text.codes], [notice] if respelt else []
