"""A stored version in memory, and what a request would cost it."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from separatrix.app.settings import Settings
from separatrix.app.store.blobs import VersionBlob
from separatrix.models.artifact import Artifact, Predictor
from separatrix.models.errors import TooLargeError
from separatrix.models.evaluation.drift import Bins
from separatrix.models.explanation.words import MAX_WORDS_TRIED
from separatrix.models.learning.classifier import WORK_PER_VALUE
from separatrix.models.rows.batch import Batch

# Work is counted in multiplications, of which a core does about this many in a second.
WORK_PER_SECOND = 5 * 10**9
QUICK_WORK = 10**7
_QUICKLY_EXPLAINED_CELLS = 100
# The most that a request may cost the serving process: a few tenths of a second, and values, in
# and out, that take some tens of megabytes.
_SERVING_WORK = 10**9
_SERVING_CELLS = 10**6
# A text has up to this many terms for each byte, and finding them takes this much work.
_TERMS_PER_BYTE = 3
_WORK_TO_SPLIT_A_BYTE = 2000
_WORD_LENGTH = 5


class Cost(Enum):
    QUICK = "a few milliseconds, for which the event loop can wait"
    SLOW = "work for a thread"
    HEAVY = "more time or memory than the serving process can spare"


@dataclass(slots=True)
class StoredVersion:
    """Enough for any process to load a version."""

    name: str
    version: int
    blob: VersionBlob


class ServedModel(Predictor):
    def __init__(self, name: str, version: int, artifact: Artifact, settings: Settings) -> None:
        super().__init__(artifact, f"{name} version {version}")
        self.name, self.version, card = name, version, artifact.card
        self.limits = settings.table_limits(predicting=True)
        self.is_only_model = settings.model is not None
        self._settings = settings
        self.bins = Bins(card.features, card.rows, card.classes, card.metrics)
        cells = len(card.features) + len(card.classes)
        self._cheap_rows = min(_SERVING_WORK // self.pipeline.work_per_row, _SERVING_CELLS // cells)
        self._encoders = [feature.encoder for feature in card.features if feature.encoder]
        self._has_bags = any(feature.has_bag for feature in card.features)
        classifiers = [member.classifier for member in self.pipeline.members]
        per_term = sum(each.work(1) - each.work(0) + 4 * WORK_PER_VALUE for each in classifiers)
        self._work_per_byte = self._has_bags * (_WORK_TO_SPLIT_A_BYTE + _TERMS_PER_BYTE * per_term)

    def cost(self, body: bytes, most_rows: int | None = None, explain: bool = False) -> Cost:
        """Judged before the rows are validated, since that can be most of the cost."""
        cost = self._cost(most_rows or len(body), len(body), explain)
        if cost is not Cost.QUICK:  # Only then is it worth counting more closely.
            rows = min(most_rows or len(body), self._most_rows_in(body))
            cost = self._cost(rows, len(body), explain)
        return cost

    def _cost(self, rows: int, size: int, explain: bool) -> Cost:
        if rows > max(self._cheap_rows, 1):
            return Cost.HEAVY
        if self._encoders:  # They let go of the GIL, so a thread can spend a second on them.
            is_long = rows > 1 and rows * self._work_to_encode(size // rows) > WORK_PER_SECOND
            return Cost.HEAVY if is_long else Cost.SLOW
        work = rows * self.pipeline.work_per_row + size * self._work_per_byte
        is_slow = work > QUICK_WORK or (explain and not self._explains_quickly(rows))
        return Cost.SLOW if is_slow else Cost.QUICK

    def _work_to_encode(self, characters: int) -> int:
        return sum(encoder.work(characters) for encoder in self._encoders)

    def _most_rows_in(self, body: bytes) -> int:
        marked = sum(map(body.count, (b"[", b"{", b"\n"))) + body.count(b"\r") - body.count(b"\r\n")
        in_a_flat_tensor = len(body) // (4 * self.rows.width)
        return max(marked - 2, in_a_flat_tensor, 1)

    def _explains_quickly(self, rows: int) -> bool:
        """Never the first time, since making the explainer is itself slow."""
        is_ready = "explainer" in vars(self) and self.explainer.is_closed_form
        is_small = rows * len(self.card.features) <= _QUICKLY_EXPLAINED_CELLS
        return is_ready and is_small and not self._has_bags

    def check_row_count(self, rows: int) -> None:
        if rows > self.limits.max_rows:
            raise TooLargeError(
                f"{rows:,} rows are more than the limit of {self.limits.max_rows:,} "
                f"({self.limits.setting('max_rows')}); send them in parts"
            )
        self.limits.check_shape(0, 0, cells=rows * len(self.card.features))

    def check_explaining(self, batch: Batch) -> None:
        """The limit on rows bounds the reply, and that on seconds bounds the work."""
        rows, settings = len(batch.raw), self._settings
        if rows > settings.max_explained_rows:
            raise TooLargeError(
                f"explain takes at most {settings.max_explained_rows:,} rows, and there are "
                f"{rows:,} (SEPARATRIX_MAX_EXPLAINED_ROWS); send them in parts"
            )
        work = self.explainer.work(batch.raw, batch.bags) + self._work_on_words(batch)
        seconds, limit = work / WORK_PER_SECOND, settings.max_explain_seconds
        if seconds > limit:
            fitting = min(int(rows * limit / seconds), rows - 1)
            raise TooLargeError(
                f"explaining these rows with {self.title} would take about {seconds:,.0f} s, and "
                f"the limit is {limit:g} (SEPARATRIX_MAX_EXPLAIN_SECONDS); "
                + (f"send about {fitting:,} at a time" if fitting else "even one row is too much")
            )

    def _work_on_words(self, batch: Batch) -> int:
        """A text is split and scored again without each of its words."""
        texts = [index for index in batch.bags if not self.card.features[index].columns]
        cells = (str(cell) for i in texts for cell in batch.cells(i, np.arange(len(batch.raw))))
        return sum(
            min(1 + len(cell) // _WORD_LENGTH, MAX_WORDS_TRIED)
            * (
                len(cell) * self._work_per_byte
                + self._work_to_encode(len(cell))
                + self.pipeline.work_per_row
            )
            for cell in cells
        )
