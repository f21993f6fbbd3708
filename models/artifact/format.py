"""A trained model as one file: a zip of JSON and plain arrays, which can never run code.

manifest.json        the format number, and the SHA-256 of each other member
card.json            the model card
preprocessing.json   one step for each feature
arrays.npz           the classifier's learned values
"""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from ..base.arrays import Arrays
from ..errors import ArtifactError
from ..features.category import CategoryStep
from ..features.preprocessor import Preprocessor
from ..features.profile import FeatureProfile
from ..features.types import Step
from ..pipeline.pipeline import CLASSIFIERS, PARAMS, Cutoff, Pipeline
from .card import Card

FORMAT = 1
MEMBERS = ("card.json", "preprocessing.json", "arrays.npz")

_STEPS = TypeAdapter(list[Step])
# What zipfile, json and NumPy raise, between them, on bytes that are not what they claim to be.
_UNREADABLE = (
    zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, LookupError, TypeError,
    RuntimeError, MemoryError, OverflowError, SyntaxError,
)  # fmt: skip


@dataclass(frozen=True)
class Artifact:
    """A trained model: its description, and what classifies its encoded rows."""

    card: Card
    pipeline: Pipeline


def write_artifact(artifact: Artifact, file: IO[bytes]) -> None:
    """Write a model to an open binary file. The same model always gives the same bytes."""
    arrays = io.BytesIO()
    np.savez(arrays, allow_pickle=False, **artifact.pipeline.classifier.to_arrays())
    contents = (
        artifact.card.model_dump_json().encode(),
        _STEPS.dump_json(artifact.pipeline.preprocessor.steps),
        arrays.getvalue(),
    )
    members = dict(zip(MEMBERS, contents, strict=True))
    manifest = {"format": FORMAT, "sha256": {name: _sha256(data) for name, data in members.items()}}
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in {"manifest.json": json.dumps(manifest).encode(), **members}.items():
            # A bare ZipInfo has no timestamp, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), data)


def read_artifact(file: IO[bytes], max_bytes: int | None = None) -> Artifact:
    """Read and check a model file, which need not be trusted.

    Args:
        file: An open, seekable binary file.
        max_bytes: The most that it may unpack to. By default there is no limit.

    Raises:
        ArtifactError: The file is damaged, inconsistent, too large or of a newer format.
    """
    try:
        card_json, steps_json, npz = _verified_members(file, max_bytes)
        card = Card.model_validate_json(card_json)
        PARAMS[card.algorithm].model_validate(card.params)
        preprocessor = Preprocessor(_STEPS.validate_json(steps_json))
        classifier = CLASSIFIERS[card.algorithm].from_arrays(_read_arrays(npz, max_bytes))
        cutoff = None
        if card.positive is not None:
            cutoff = Cutoff(card.classes.index(card.positive), card.threshold)
    except ArtifactError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part)[:40] for part in first["loc"])
        raise ArtifactError(f"its description is invalid at {where}: {first['msg']}") from None
    except _UNREADABLE as error:
        raise ArtifactError(f"it is not a readable model file ({error!s:.200})") from None
    artifact = Artifact(card, Pipeline(preprocessor, classifier, cutoff))
    if not _is_consistent(artifact):
        raise ArtifactError("its features, classes and learned values do not fit together")
    return artifact


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _open_zip(file: IO[bytes], max_bytes: int | None) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(file)
    if max_bytes is not None and sum(m.file_size for m in archive.infolist()) > max_bytes:
        raise ArtifactError(f"it unpacks to more than the limit of {max_bytes:,} bytes")
    return archive


def _verified_members(file: IO[bytes], max_bytes: int | None) -> list[bytes]:
    with _open_zip(file, max_bytes) as archive:
        manifest: dict[str, Any] = json.loads(archive.read("manifest.json"))
        if manifest["format"] != FORMAT:
            raise ArtifactError(
                f"it has format {manifest['format']!s:.20} and this release reads format "
                f"{FORMAT}; upgrade Separatrix"
            )
        members = [archive.read(name) for name in MEMBERS]
    for name, data in zip(MEMBERS, members, strict=True):
        if _sha256(data) != manifest["sha256"][name]:
            raise ArtifactError(f"the checksum of {name} does not match")
    return members


def _read_arrays(npz: bytes, max_bytes: int | None) -> Arrays:
    with _open_zip(io.BytesIO(npz), max_bytes) as archive:
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(
                io.BytesIO(archive.read(name)), allow_pickle=False
            )
            for name in archive.namelist()
        }


def _is_consistent(artifact: Artifact) -> bool:
    card, classifier = artifact.card, artifact.pipeline.classifier
    preprocessor = artifact.pipeline.preprocessor
    n_classes = classifier.n_classes
    return (
        preprocessor.width == classifier.n_features
        and len(set(map(str, card.classes))) == len(card.classes) == n_classes
        and len(card.class_counts) == n_classes
        and [len(row) for row in card.metrics.confusion_matrix] == [n_classes] * n_classes
        and len(set(map(type, card.classes))) == 1
        and (card.positive is not None) == (n_classes == 2)
        and len({f.name for f in card.features}) == len(card.features) == len(preprocessor.steps)
        and all(map(_describe_one_feature, card.features, preprocessor.steps))
    )


def _describe_one_feature(feature: FeatureProfile, step: Step) -> bool:
    if feature.type != step.type:
        return False
    if isinstance(step, CategoryStep):
        return len(step.slots) == len(feature.categories) == len(feature.histogram)
    return len(feature.histogram) == len(feature.edges) + 1 and feature.edges == sorted(
        feature.edges
    )
