"""The versions that this process has in memory."""

import threading

from app.errors import DamagedError
from app.serving.model import ServedModel
from app.store.blobs import Blob, Blobs
from models.artifact import read_artifact
from models.errors import ArtifactError


class Shelf:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._loaded: dict[str, ServedModel] = {}
        self._loading = threading.Lock()

    def peek(self, blob: Blob) -> ServedModel | None:
        return self._loaded.get(blob.key)

    def load(self, name: str, version: int, blob: Blob) -> ServedModel:
        with self._loading:
            model = self.peek(blob)
            if model is None:
                model = self._loaded[blob.key] = self._read(name, version, blob)
            return model

    def _read(self, name: str, version: int, blob: Blob) -> ServedModel:
        what = f"{name} version {version}"
        with self._blobs.fetch(blob, what).open("rb") as file:
            try:
                return ServedModel(name, version, read_artifact(file))
            except ArtifactError as error:
                raise DamagedError(f"{what} cannot be loaded: {error}") from None
