"""Scoring stored versions on labelled tables. It may run in a helper, or in a job."""

from dataclasses import dataclass, replace

import numpy as np

from separatrix.app.inference.cache import model_cache
from separatrix.app.inference.model import ServedModel, StoredVersion
from separatrix.app.settings import Settings
from separatrix.app.store.blobs import Blobs
from separatrix.app.store.revision import Revision
from separatrix.app.store.tables import TableFiles, files_of
from separatrix.models.artifact import Predictor
from separatrix.models.artifact.evaluate import (
    EvaluationOptions,
    LabelledOptions,
    ScoredTable,
    evaluate_table,
    score_table,
)
from separatrix.models.columns.origin import Origin
from separatrix.models.errors import InvalidInputError, SeparatrixError
from separatrix.models.evaluation.comparison import (
    MIN_COMPARED_ROWS,
    VersionComparison,
    compare_outcomes,
)
from separatrix.models.evaluation.metrics import Metrics
from separatrix.models.features.samples import Fingerprints, fingerprints
from separatrix.models.fields import Metric
from separatrix.models.messages import Notice
from separatrix.models.tables.table import Table
from separatrix.models.wording import listed


@dataclass(frozen=True)
class VersionAndData:
    """A version, and the table that it was trained on if that is needed and stored."""

    version: StoredVersion
    data: Revision | None


def evaluate(
    chosen: VersionAndData, files: TableFiles, options: EvaluationOptions, settings: Settings
) -> tuple[Metrics, list[Notice]]:
    model = model_cache(settings).load(chosen.version)
    trained = training_fingerprints(model, chosen.data, settings)
    return evaluate_table(model, _read(model, files), options, trained)


def compare(
    pair: list[VersionAndData],
    files: TableFiles,
    options: LabelledOptions,
    metric: Metric | None,
    settings: Settings,
) -> tuple[VersionComparison, list[Notice]]:
    """The second version against the first, by default on the second's own metric and weights."""
    old, new = (model_cache(settings).load(each.version) for each in pair)
    is_other_target = options.target is None and old.origin.target != new.origin.target
    if is_other_target or old.card.classes != new.card.classes:
        kinds = [f"{m.origin.target} ({listed(m.card.classes, 5)})" for m in (old, new)]
        message = f"the versions predict different things: {kinds[0]} and {kinds[1]}"
        raise InvalidInputError.at(["versions"], message)
    theirs, ours = (_scored(each, files, options, new.origin, settings) for each in pair)
    if not len(rows := np.flatnonzero(theirs.usable & ours.usable)):
        raise InvalidInputError.at(["file"], "no row can be scored by both versions")
    outcomes = {
        str(old.version): replace(theirs.outcome.take(rows), positive=ours.outcome.positive),
        str(new.version): ours.outcome.take(rows),
    }
    comparison = compare_outcomes(outcomes, metric or new.card.metric, "the given table")
    warnings = list(dict.fromkeys(theirs.warnings + ours.warnings))
    if len(rows) < MIN_COMPARED_ROWS:
        message = f"with under {MIN_COMPARED_ROWS} rows, the interval cannot be relied on"
        warnings.append(Notice.of("few_rows", message, rows=len(rows)))
    if comparison.metric != (wanted := metric or new.card.metric):
        message = f"{wanted} cannot be measured on these rows, so accuracy was compared"
        warnings.append(Notice.of("other_metric", message, metric=wanted))
    return comparison, warnings


def _scored(
    chosen: VersionAndData,
    files: TableFiles,
    options: LabelledOptions,
    weighed_as: Origin,
    settings: Settings,
) -> ScoredTable:
    model = model_cache(settings).load(chosen.version)
    scored = score_table(model, _read(model, files), options, weighed_as=weighed_as)
    seen = scored.check_seen(model.title, training_fingerprints(model, chosen.data, settings))
    return replace(scored, warnings=scored.warnings + seen)


def _read(model: ServedModel, files: TableFiles) -> Table:
    if files.parts:
        return files.read(model.limits)
    return model.read(files.source, files.reading, model.limits)


def read_stored(stored: Revision, settings: Settings) -> Table:
    return files_of(stored, Blobs(settings)).read_in_place(settings.table_limits())


def training_fingerprints(
    model: Predictor, data: Revision | None, settings: Settings
) -> Fingerprints | None:
    """Those in the model's file or, if it has none, those of its stored table."""
    if model.evidence.fingerprints is not None or data is None:
        return model.evidence.fingerprints
    try:
        batch = model.table_encoder(read_stored(data, settings)).encode()
    except SeparatrixError:
        return None
    return np.sort(fingerprints(batch.raw, batch.bags))
