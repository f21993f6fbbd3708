"""The unlabelled rows that are most worth a person's time."""

import json
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, func, select, update

from separatrix.app.feedback.log import IS_LABELLED, require_log
from separatrix.app.feedback.tallies import COUNTED, Tally, counts
from separatrix.app.inference.capture import CHECKSUM_START
from separatrix.app.inference.model import ServedModel
from separatrix.app.store.database import Database
from separatrix.app.store.schema import predictions
from separatrix.models.artifact.prediction import Prediction, ScoringOptions
from separatrix.models.evaluation.doubt import SHORTLIST, margins, varied
from separatrix.schemas.feedback import Review, ReviewRow

RANDOM_SHARE = 0.1
TOP_CLASSES = 5
# A logged margin may be an earlier version's, so this many rows are scored again for each place.
_CANDIDATES, _FEWEST, _MOST, _MOST_CELLS = 25, 500, 8000, 10**6
_LENIENT = ScoringOptions(missing="fill", on_error="report")
_ROW = select(*predictions.c["id", "key", "digest", "features"])


def review(database: Database, model: ServedModel, limit: int) -> Review:
    name, size = model.name, min(max(_CANDIDATES * limit, _FEWEST), _MOST)
    size = max(limit, min(size, _MOST_CELLS // len(model.card.features)))
    with database.reading() as connection:
        require_log(connection, name)
        model.require_probabilities()
        every, labelled = counts(connection, name)
        reply = Review(model=name, version=model.version, unlabelled=every - labelled, rows=[])
        if not reply.unlabelled:
            return reply
        drawn = _drawn(connection, name, size // 3 + limit, reply.unlabelled)
        doubtful = _ROW.filter_by(name=name).where(~IS_LABELLED).order_by(predictions.c.margin)
        rows = list({r.id: r for r in (*drawn, *connection.execute(doubtful.limit(size)))}.values())
        answered = _answered(connection, name, rows)

    features = [json.loads(row.features) for row in rows]
    scored = model.score(model.rows.encode_rows(features, "instances"), _LENIENT)
    assert scored.probabilities is not None
    n_random = int(min(limit, len(rows)) * RANDOM_SHARE + random.random())
    usable = [index for index in range(len(rows)) if index not in scored.batch.errors]
    # A copy of a labelled row may still be drawn, or the sample would be biased. A row whose key
    # has a label may not, since a key has only one outcome.
    fair = (
        i for i in usable if i < len(drawn) and not (rows[i].key and rows[i].digest in answered)
    )
    chance = list({rows[i].digest: i for _, i in zip(range(n_random), fair, strict=False)}.values())
    seen, shortlist = answered | {rows[index].digest for index in chance}, list[int]()
    doubt = margins(scored.probabilities, model.pipeline.cutoff)
    for index in sorted(usable, key=doubt.__getitem__):
        if rows[index].digest not in seen and len(shortlist) < SHORTLIST * limit:
            seen.add(rows[index].digest)
            shortlist.append(index)
    short, batch = np.array(shortlist, np.intp), scored.batch
    bags = (bag[short] for bag in batch.bags.values())
    picked = short[varied(batch.raw[short], bags, limit - len(chance))].tolist()
    _mark_picked(database, name, [rows[index].id for index in picked])

    order = [(index, "doubtful") for index in picked]
    for place, index in enumerate(chance, 1):  # Spread out, for the person who stops halfway.
        order.insert(round(place / RANDOM_SHARE) - 1, (index, "random"))
    reply.rows = [_offered(rows[i], features[i], scored, i, why) for i, why in order]
    return reply


def _drawn(connection: Connection, name: str, count: int, among: int) -> Sequence[Row[Any]]:
    """About `count` unlabelled rows in a random order: that of their IDs' checksums."""
    checksum = func.substr(predictions.c.id, CHECKSUM_START + 1)
    bound = f"{min(2**32 * count // among, 2**32 - 1):08x}"
    ids = select(predictions.c.id).filter_by(name=name).where(checksum <= bound)
    query = _ROW.filter_by(name=name).where(predictions.c.id.in_(ids.correlate(None)), ~IS_LABELLED)
    return connection.execute(query.order_by(checksum)).all()


def _answered(connection: Connection, name: str, rows: list[Row[Any]]) -> set[int]:
    """The digests among these that a labelled row has too."""
    query = select(predictions.c.digest).distinct().filter_by(name=name).where(IS_LABELLED)
    digests = {row.digest for row in rows}
    return set(connection.scalars(query.where(predictions.c.digest.in_(digests))))


def _mark_picked(database: Database, name: str, ids: list[str]) -> None:
    """Their labels will then speak only for the rows that were picked for doubt."""
    which = (predictions.c.name == name, predictions.c.id.in_(ids), ~IS_LABELLED)
    with database.writing() as connection:
        rows, tally = connection.execute(select(*COUNTED).where(*which)).all(), Tally()
        connection.execute(update(predictions).where(*which).values(stratum="picked"))
        tally.remove(rows)
        for row in rows:
            tally.add(row, None, "picked")
        tally.save(connection, name)


def _offered(
    row: Row[Any], features: dict[str, Any], scored: Prediction, index: int, why: str
) -> ReviewRow:
    assert scored.probabilities is not None
    chances, own = scored.probabilities[index], scored.indices[index]
    likeliest = np.argsort(-chances, kind="stable")[:TOP_CLASSES]
    return ReviewRow.model_validate(
        {
            "prediction_id": row.id,
            "key": row.key,
            "features": features,
            "prediction": scored.classes[own],
            "probability": chances[own],
            "top": [{"class": scored.classes[c], "probability": chances[c]} for c in likeliest],
            "why": why,
        }
    )
