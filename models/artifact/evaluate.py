"""Scoring a model on a labelled table."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Indices
from separatrix.models.artifact.prediction import ScoringOptions
from separatrix.models.artifact.predictor import Predictor
from separatrix.models.errors import InvalidInputError
from separatrix.models.evaluation.outcome import Outcome
from separatrix.models.features.matching import canonical, find_column, label_matcher
from separatrix.models.features.samples import Fingerprints, fingerprints, were_seen
from separatrix.models.messages import Notice, WarningCode
from separatrix.models.tables.table import Column, Table
from separatrix.models.wording import count_rows, listed, quoted

# Below this share, training rows in a table flatter a score too little to mention.
MIN_SEEN_SHARE = 0.05


@dataclass(frozen=True)
class ScoredTable:
    """The outcome of every row of a table. That of a row that is not `usable` means nothing."""

    outcome: Outcome
    usable: NDArray[np.bool_]
    fingerprints: Fingerprints
    warnings: list[Notice]
    wild: dict[str, Indices]
    """By feature, the rows that are far outside its training range."""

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


def score_table(
    model: Predictor,
    table: Table,
    target: str | int | None,
    options: ScoringOptions,
    other_labels: Literal["refuse", "skip"] = "refuse",
) -> ScoredTable:
    """`target` defaults to that of training."""
    encoder = model.table_encoder(table)
    names = list(encoder.columns)
    name = names[find_column(names, model.origin.target if target is None else target, "target")]
    y, warnings = _true_classes(model, table, encoder.columns[name], other_labels == "refuse")
    batch = encoder.encode(missing=options.missing)
    prediction, usable = model.score(batch, options), y >= 0
    left_out: list[tuple[WarningCode, str, Indices]] = [
        ("unlabelled_rows", "no label", np.flatnonzero(y < 0)),
        ("bad_rows", "a bad value", np.array(sorted(batch.errors), dtype=np.intp)),
    ]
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
    hashes = fingerprints(batch.raw, batch.bags)
    wild = {w.column: w.rows for w in prediction.row_warnings if w.code == "out_of_range"}
    return ScoredTable(outcome, usable, hashes, [*prediction.warnings, *warnings], wild)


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
