"""A stored version in memory."""

from dataclasses import dataclass

from app.settings import Settings
from app.store.blobs import Blob
from models.artifact import Artifact, Predictor
from models.errors import TooLargeError
from models.evaluation.drift import Bins


@dataclass(frozen=True, slots=True)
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
        self.bins = Bins(card.features, card.rows, card.classes, card.metrics)

    def check_row_count(self, rows: int) -> None:
        if rows > self.limits.max_rows:
            raise TooLargeError(
                f"{rows:,} rows are more than the limit of {self.limits.max_rows:,} "
                f"({self.limits.setting('max_rows')}); send them in parts"
            )
