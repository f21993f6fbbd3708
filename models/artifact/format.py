"""A trained model as one file: a zip of JSON and plain arrays, which can never run code.

manifest.json        the format number, and the SHA-256 of each other member
card.json            the model card
preprocessing.json   one step for each feature
arrays.npz           the classifier's learned values
encoder.zip          with `embedding`: the encoder, whose SHA-256 is in the card

Among the arrays, a basis's names start with `basis.`, and those of a blend's lighter member with
`partner.`. `terms.N` has a text's terms or sparse columns' names as JSON. Those that start with
`evidence.` are not needed to predict. `legacy.py` describes the earlier formats.
"""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from typing import IO, Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from separatrix.models.arrays import Arrays
from separatrix.models.artifact.card import FORMAT, BlendMember, Card
from separatrix.models.artifact.evidence import Evidence
from separatrix.models.basis import Basis
from separatrix.models.errors import ArtifactError
from separatrix.models.features.encoder import Encoder, unpack
from separatrix.models.features.feature import Feature
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.types import Step
from separatrix.models.pipeline import CLASSIFIERS, LEARNERS, PARAMS, Cutoff, Pipeline

MEMBERS = ("card.json", "preprocessing.json", "arrays.npz")
ENCODER = "encoder.zip"

_STEPS = TypeAdapter(list[Step])
_TERMS = TypeAdapter(list[Annotated[str, Field(min_length=1)]])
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
    evidence: Evidence = field(default_factory=Evidence)


def write_artifact(artifact: Artifact, file: IO[bytes], *, with_encoder: bool = True) -> None:
    """Write a model to an open binary file. The same model always gives the same bytes.

    A store that keeps encoders apart leaves this one's out, and adds it with `append_encoder`.
    """
    arrays = io.BytesIO()
    evidence = {f"evidence.{name}": each for name, each in artifact.evidence.to_arrays().items()}
    learned = {**_to_arrays(artifact.pipeline), **_terms_arrays(artifact.card)}
    np.savez(arrays, allow_pickle=False, **learned, **evidence)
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
        if with_encoder and (encoder := artifact.card.encoder):
            archive.writestr(zipfile.ZipInfo(ENCODER), encoder.packed)


def append_encoder(file: IO[bytes], packed: bytes) -> None:
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(zipfile.ZipInfo(ENCODER), packed)


def read_artifact(
    file: IO[bytes], max_bytes: int | None = None, encoder: Encoder | None = None
) -> Artifact:
    """Read and check a model file, which need not be trusted.

    Args:
        file: An open, seekable binary file.
        max_bytes: The most that it may unpack to. By default there is no limit.
        encoder: The model's encoder, if the file was written without it.

    Raises:
        ArtifactError: The file is damaged, inconsistent, too large or of a newer format.
    """
    try:
        card_json, steps_json, npz = _verified_members(file, max_bytes)
        card = Card.model_validate_json(card_json)
        preprocessor = Preprocessor(_STEPS.validate_json(steps_json))
        arrays = _read_arrays(npz, max_bytes)
        card = _with_encoder(_with_terms(card, arrays), file, encoder)
        pipeline = _from_arrays(card, preprocessor, arrays)
        if card.blend:
            heavier, lighter = card.blend
            partner = _from_arrays(lighter, preprocessor, _within("partner.", arrays))
            pipeline = replace(pipeline, partner=partner, weight=heavier.weight)
        if card.positive is not None:
            cutoff = Cutoff(card.classes.index(card.positive), card.threshold)
            pipeline = replace(pipeline, cutoff=cutoff)
        evidence = Evidence.from_arrays(_within("evidence.", arrays), card)
    except ArtifactError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part)[:40] for part in first["loc"])
        raise ArtifactError(f"its description is invalid at {where}: {first['msg']}") from None
    except _UNREADABLE as error:
        raise ArtifactError(f"it is not a readable model file ({error!s:.200})") from None
    artifact = Artifact(card, pipeline, evidence)
    if not _is_consistent(artifact):
        raise ArtifactError("its features, classes and learned values do not fit together")
    return artifact


def _to_arrays(pipeline: Pipeline) -> Arrays:
    arrays = dict(pipeline.classifier.to_arrays())
    if pipeline.basis:
        arrays |= {f"basis.{name}": array for name, array in pipeline.basis.to_arrays().items()}
    if pipeline.partner:
        arrays |= {f"partner.{name}": array for name, array in _to_arrays(pipeline.partner).items()}
    return arrays


def _terms_arrays(card: Card) -> Arrays:
    return {
        f"terms.{index}": np.frombuffer(_TERMS.dump_json(feature.terms), np.uint8)
        for index, feature in enumerate(card.features)
        if feature.has_bag
    }


def _with_terms(card: Card, arrays: Arrays) -> Card:
    features = [
        feature.changed(terms=_TERMS.validate_json(arrays[f"terms.{i}"].tobytes()))
        if feature.has_bag
        else feature
        for i, feature in enumerate(card.features)
    ]
    return card.model_copy(update={"features": features})


def _with_encoder(card: Card, file: IO[bytes], encoder: Encoder | None) -> Card:
    described = {card.embedding, *(each.embedding for each in card.features if each.embedding)}
    if described == {None}:
        return card
    if encoder is None:
        with zipfile.ZipFile(file) as archive:
            encoder = unpack(archive.read(ENCODER))
    if not all(e and e.sha256 == encoder.sha256 and e.width == encoder.width for e in described):
        raise ArtifactError("the checksum or the width of its encoder does not match")
    return card.with_encoder(encoder)


def _from_arrays(about: Card | BlendMember, preprocessor: Preprocessor, arrays: Arrays) -> Pipeline:
    PARAMS[about.algorithm].model_validate(about.params)
    classifier, basis = CLASSIFIERS[about.algorithm].from_arrays(arrays), None
    if about.basis != "none":
        if about.basis not in LEARNERS[about.algorithm].bases:
            raise ArtifactError(f"{about.algorithm} cannot have the basis {about.basis}")
        own = _within("basis.", arrays)
        basis = Basis.from_arrays(preprocessor, own, classifier.n_classes)
    return Pipeline(preprocessor, classifier, basis=basis)


def _within(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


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
        if manifest["format"] not in range(1, FORMAT + 1):
            raise ArtifactError(
                f"it has format {manifest['format']!s:.20} and this release reads up to "
                f"format {FORMAT}; upgrade Separatrix"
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
        all(_fits(member, n_classes, bool(card.blend)) for member in artifact.pipeline.members)
        and len(set(map(str, card.classes))) == len(card.classes) == n_classes
        and len(card.class_counts) == n_classes
        and all(len(each.words) == n_classes for each in card.main_words)
        and [len(row) for row in card.metrics.confusion_matrix] == [n_classes] * n_classes
        and len(set(map(type, card.classes))) == 1
        and (card.confidence is None or classifier.has_probabilities)
        and (card.positive is not None) == (n_classes == 2)
        and len({f.name for f in card.features}) == len(card.features) == len(preprocessor.steps)
        and all(map(_describe_one_feature, card.features, preprocessor.steps))
    )


def _fits(member: Pipeline, n_classes: int, is_blended: bool) -> bool:
    classifier = member.classifier
    width = member.dense_width + member.preprocessor.width - member.preprocessor.dense_width
    has_shape = (classifier.n_features, classifier.n_classes) == (width, n_classes)
    return has_shape and (classifier.has_probabilities or not is_blended)


def _describe_one_feature(feature: Feature, step: Step) -> bool:
    has_distinct_terms = len(set(feature.terms)) == len(feature.terms)
    return type(step) is feature.transformer.step and has_distinct_terms and feature.matches(step)
