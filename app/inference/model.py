"""A stored version in memory."""

from dataclasses import dataclass

from separatrix.app.settings import Settings
from separatrix.app.store.blobs import Blob
from separatrix.models.artifact import Artifact, Predictor
from separatrix.models.errors import TooLargeError
from separatrix.models.evaluation.drift import Bins
from separatrix.models.rows.batch import Batch

_QUICKLY_EXPLAINED_CELLS = 100
# The most that a request may cost the serving process: multiplications that take a few tenths of
# a second, and values, in and out, that take some tens of megabytes.
_SERVING_WORK = 10**9
_SERVING_CELLS = 10**6


@dataclass(slots=True)
class StoredVersion:
    """Enough for any process to load a version."""

    name: str
    version: int
    blob: Blob


class ServedModel(Predictor):
    def __init__(self, name: str, version: int, artifact: Artifact, settings: Settings) -> None:
        super().__init__(artifact, f"{name} version {version}")
        self.name, self.version, card = name, version, artifact.card
        self.limits = settings.table_limits(predicting=True)
        self._max_explained_rows = settings.max_explained_rows
        self.bins = Bins(card.features, card.rows, card.classes, card.metrics)
        cells = len(card.features) + len(card.classes)
        self._cheap_rows = min(_SERVING_WORK // self.pipeline.work_per_row, _SERVING_CELLS // cells)

    def is_costly(self, body: bytes) -> bool:
        """Whether a body may hold too many rows for the serving process, judged before parsing."""
        if len(body) <= self._cheap_rows:
            return False
        marked = sum(map(body.count, (b"[", b"{", b"\n"))) + body.count(b"\r") - body.count(b"\r\n")
        in_a_flat_tensor = len(body) // (4 * self.rows.widths[0])
        return max(marked - 2, in_a_flat_tensor) > max(self._cheap_rows, 1)

    def check_row_count(self, rows: int) -> None:
        if rows > self.limits.max_rows:
            raise TooLargeError(
                f"{rows:,} rows are more than the limit of {self.limits.max_rows:,} "
                f"({self.limits.setting('max_rows')}); send them in parts"
            )
        self.limits.check_shape(0, 0, cells=rows * len(self.card.features))

    def check_explained_rows(self, rows: int) -> None:
        if rows > self._max_explained_rows:
            raise TooLargeError(
                f"explain takes at most {self._max_explained_rows:,} rows, and there are {rows:,} "
                "(SEPARATRIX_MAX_EXPLAINED_ROWS); send them in parts"
            )

    def explains_quickly(self, batch: Batch) -> bool:
        """Never the first time, since making the explainer is itself slow."""
        is_ready = "explainer" in vars(self) and self.explainer.is_closed_form
        return is_ready and not batch.bags and batch.raw.size <= _QUICKLY_EXPLAINED_CELLS
