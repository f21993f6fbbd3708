"""What a model's log keeps of a prediction, and the ID that the caller gets for it."""

import hashlib
import math
import pickle
import random
import re
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from separatrix.app.inference.model import ServedModel
from separatrix.app.store.snapshot import LogRule
from separatrix.models.artifact.card import Card
from separatrix.models.artifact.prediction import Prediction
from separatrix.models.evaluation.doubt import margins
from separatrix.models.features.matching import canonical
from separatrix.models.rows.batch import Batch

# An ID is a p, then in hexadecimal the millisecond, a serial number and a checksum. IDs therefore
# sort by time, and any worker can recognise one whose row it has not seen. The letter keeps a
# spreadsheet from reading it as a number.
_ID = re.compile(r"p[0-9a-f]{31}")
_TIME_END, CHECKSUM_START = 12, 24
ROWS_AT_ONCE = 2000
_BYTES_PER_ENTRY = 400
# Large requests wait in scratch files, which may hold this many times what memory may.
_DISK_FACTOR = 32


class Entry(NamedTuple):
    """A row of the table `predictions`, as it is first written."""

    name: str
    id: str
    created_at: float
    version: int
    key: str | None
    digest: int
    features: str
    prediction: str
    probability: float | None
    margin: float
    stratum: str


@dataclass(slots=True)
class Parcel:
    """The logged rows of one request: in memory, in a file of pickled lists, or lost already."""

    name: str
    salt: int
    rows: int
    content: list[Entry] | Path | None
    size: int

    @classmethod
    def of(cls, entries: list[Entry], salt: int) -> "Parcel":
        size = sum(len(each.features) + _BYTES_PER_ENTRY for each in entries)
        return cls(entries[0].name, salt, len(entries), entries, size)

    def move_to(self, file: Path) -> None:
        """So that a helper's rows never fill the serving process. The file must exist."""
        lists, self.size = self.lists(), self.size // _DISK_FACTOR
        try:
            with file.open("r+b") as stream:
                for entries in lists:
                    pickle.dump(entries, stream)
            self.content = file
        except OSError:
            self.content = None

    def lists(self) -> Iterator[list[Entry]]:
        starts = range(0, self.rows, ROWS_AT_ONCE)
        if isinstance(self.content, list):
            for start in starts:
                yield self.content[start : start + ROWS_AT_ONCE]
        elif self.content:
            with self.content.open("rb") as stream:
                yield from (pickle.load(stream) for _ in starts)

    def discard(self) -> None:
        if isinstance(self.content, Path):
            self.content.unlink(missing_ok=True)


def first_id_at(moment: float) -> str:
    return f"p{max(0, int(moment * 1000)):011x}"


def issued_at(text: str, salt: int) -> float | None:
    """When the log with this salt gave out the ID, if it did."""
    if _ID.fullmatch(text) and _signed(text[:CHECKSUM_START], salt) == text:
        return int(text[1:_TIME_END], 16) / 1000
    return None


def _signed(start: str, salt: int) -> str:
    return f"{start}{zlib.crc32(start.encode(), salt):08x}"


def key_column(card: Card) -> str | None:
    key = (card.origin.recipe or {}).get("key") if card.origin else None
    return None if key is None else str(key)


def other_columns(card: Card) -> list[str]:
    """Those that a retraining needs, though they may be no features."""
    if not (origin := card.origin):
        return []
    named = (key_column(card), origin.group, origin.time, origin.weight, *origin.segments)
    return list(filter(None, named))


def as_key(cell: object) -> str | None:
    """One spelling for 17, "17" and 17.0. PostgreSQL's text cannot hold a NUL."""
    return None if cell is None else canonical(str(cell).replace("\0", "").strip()) or None


def digest_of(text: str) -> int:
    return int.from_bytes(hashlib.blake2s(text.encode(), digest_size=8).digest(), signed=True)


def capture(model: ServedModel, prediction: Prediction, rule: LogRule) -> Parcel | None:
    """The rows to log. It also gives the prediction its `prediction_ids`."""
    batch, card, moment = prediction.batch, model.card, time.time()
    columns = _columns(model, batch)
    names, key_name = list(columns), key_column(card)
    keys = columns.get(key_name) if key_name else None
    chances, indices = prediction.probabilities, prediction.indices.tolist()
    cutoff, confident = model.pipeline.cutoff, prediction.confident
    doubts = [1.0] * len(indices) if chances is None else margins(chances, cutoff)
    start, serial = first_id_at(moment), random.getrandbits(47)
    ids: list[str | None] = [None] * len(indices)
    entries = []
    for row, cells in enumerate(zip(*columns.values(), strict=True)):
        if row in batch.errors or random.random() >= rule.sample:
            continue
        ids[row] = own = _signed(f"{start}{serial + row:012x}", rule.salt)
        features = to_json(dict(zip(names, cells, strict=True)), inf_nan_mode="null").decode()
        key = as_key(keys[row]) if keys else None
        entry = Entry(
            model.name,
            own,
            moment,
            model.version,
            key,
            digest_of(key or features),
            features,
            str(card.classes[indices[row]]),
            None if chances is None else chances.item(row, indices[row]),
            doubts[row],
            "ordinary" if confident is None or confident[row] else "unsure",
        )
        entries.append(entry)
    prediction.prediction_ids = ids
    return Parcel.of(entries, rule.salt) if entries else None


def _columns(model: ServedModel, batch: Batch) -> dict[str, Sequence[Any]]:
    """The features as JSON would send them, and the other columns that a retraining needs."""
    columns: dict[str, Sequence[Any]] = dict(
        zip(model.rows.names, batch.raw.T.tolist(), strict=True)
    )
    for index, feature in enumerate(() if model.rows.numbers_are_raw else model.card.features):
        raw, form = columns[feature.name], feature.date_format
        if feature.columns:
            columns[feature.name] = list(_sparse_cells(batch, index, feature.terms))
        elif form:
            # A file may write its dates in another order than training's, so most are rewritten.
            given = batch.given(feature.name) if form.unit or form.as_written else None
            columns[feature.name] = given or [
                None if math.isnan(value) else feature.decode(value) for value in raw
            ]
        elif feature.type != "number":
            cells = batch.cells(index, np.arange(len(raw)))
            columns[feature.name] = [None if cell == "" else cell for cell in cells]
    for name in other_columns(model.card):
        if name not in columns and (given := batch.given(name)):
            columns[name] = given
    return columns


def _sparse_cells(batch: Batch, index: int, names: list[str]) -> Iterator[dict[str, float]]:
    bag = batch.bags[index]
    for start, end in pairwise(bag.indptr.tolist()):
        pairs = zip(bag.indices[start:end].tolist(), bag.data[start:end].tolist(), strict=True)
        yield {names[column]: value for column, value in pairs}
