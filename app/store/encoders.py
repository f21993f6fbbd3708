"""A text encoder is stored once, apart from the versions that use it, and goes with the last."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, select

from separatrix.app.errors import DamagedError, UnavailableError
from separatrix.app.store.blobs import Blob, VersionBlob
from separatrix.app.store.schema import versions
from separatrix.app.store.store import Store
from separatrix.models.artifact.card import Card
from separatrix.models.features.encoder import Encoder


@contextmanager
def adding_versions(
    store: Store, files: Sequence[Path], cards: Sequence[Card]
) -> Iterator[list[Blob]]:
    """As `OwnedBlobs.adding`. A version whose encoder the store lacks brings that file too."""
    encoders = {card.encoder for card in cards if card.encoder}
    new = [_written(each, files[0].parent) for each in encoders if not _is_stored(store, each)]
    with store.blobs.adding([*files, *new]) as blobs:
        added = {blob.sha256: blob for blob in blobs[len(files) :]}
        yield [
            VersionBlob(blob.key, blob.sha256, blob.size, added.get(card.embedding.sha256))
            if card.embedding
            else blob
            for blob, card in zip(blobs, cards, strict=False)
        ]


def encoder_columns(connection: Connection, card: Card, blob: Blob) -> dict[str, str | int]:
    """For a new version's row. A copy that is stored already wins, and a sweep takes the other."""
    if card.embedding is None:
        return {}
    brought = blob.encoder if isinstance(blob, VersionBlob) else None
    if not (own := _stored(connection, card.embedding.sha256) or brought):
        raise UnavailableError("the encoder was deleted with its last version just now; try again")
    return {"encoder_key": own.key, "encoder_sha256": own.sha256, "encoder_size": own.size}


def _stored(connection: Connection, sha256: str) -> Blob | None:
    row = connection.execute(select(versions).filter_by(encoder_sha256=sha256).limit(1)).first()
    return VersionBlob.of(row).encoder if row else None


def _is_stored(store: Store, encoder: Encoder) -> bool:
    """A damaged file is written again, which mends every version that uses it."""
    with store.database.reading() as connection:
        if not (blob := _stored(connection, encoder.sha256)):
            return False
    try:
        store.blobs.fetch(blob, "the encoder")
    except DamagedError:
        with store.scratch.subfolder() as folder:
            store.blobs.put_copy(_written(encoder, folder), blob.key, folder)
    return True


def _written(encoder: Encoder, folder: Path) -> Path:
    file = folder / f"{encoder.sha256}.encoder"
    file.write_bytes(encoder.packed)
    return file
