"""The option `embedding`: finding an encoder, and giving each training text its vector."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from separatrix.models.artifact.card import Card
from separatrix.models.errors import InvalidInputError
from separatrix.models.features.encoder import (
    POOLED_OUTPUT,
    Embedding,
    Encoder,
    EncoderSettings,
    missing_extra,
    pack,
)
from separatrix.models.features.text import TextFeature
from separatrix.models.messages import Notice, setting
from separatrix.models.progress import Progress
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.table import Table
from separatrix.models.training.data import TrainingData

ENCODING_SHARE = 0.3
"""Of a training's progress."""
_GRAPHS = ("onnx/model.onnx", "model.onnx")
_USUAL_MAX_TOKENS = 512
_TEXTS_AT_ONCE = 64
_FEW_ROWS_PER_CLASS = 100
_LITTLE_TO_GAIN = 0.95


def require_encoders() -> None:
    if cause := missing_extra():
        raise InvalidInputError.at(["embedding"], cause)


def with_vectors(
    data: TrainingData,
    table: Table,
    source: str,
    limits: Limits,
    progress: Progress,
    live: Card | None = None,
) -> TrainingData:
    """Encode each distinct text once. No label is involved, so all the folds share the vectors.

    `source` is a folder or a name on the hub. If `live` has that name's encoder, it is used again.
    """
    features, bags = list(data.samples.features), dict(data.samples.bags)
    texts = {i: each for i, each in enumerate(features) if isinstance(each, TextFeature)}
    if not texts:
        cause = "no column is learned as text, so no encoder was used"
        unused = Notice.of("unused_parameter", cause, setting("text", purpose="to any that should"))
        return replace(data, warnings=[*data.warnings, unused])
    progress(0)
    name, encoder = _find(source, live)
    limits.check_shape(0, 0, cells=len(data.samples) * len(texts) * encoder.width)
    embedding = Embedding(name=name, sha256=encoder.sha256, width=encoder.width)
    columns = {column.name: column for column in table.columns}
    for turn, (index, feature) in enumerate(texts.items()):
        column, step = columns[feature.name].text(), progress.step(turn, len(texts))
        codes, rows = np.unique(column.codes[data.table_rows], return_inverse=True)
        cells = [feature.text_of(column.values[c] if c >= 0 else None) for c in codes.tolist()]
        vectors = np.empty((len(cells), encoder.width))
        for first in range(0, len(cells), _TEXTS_AT_ONCE):
            step(first / len(cells))
            part = slice(first, first + _TEXTS_AT_ONCE)
            vectors[part] = encoder.encode(cells[part])
        bags[index] = replace(bags[index], dense=np.hstack((vectors[rows], bags[index].dense)))
        features[index] = feature.changed(embedding=embedding)
    samples = replace(data.samples, features=features, bags=bags)
    return replace(data, samples=samples, encoder=encoder)


def suggest_embedding(card: Card) -> list[Notice]:
    """For a model that rests on a text, has few examples of it, and has room to improve."""
    texts = {feature.name for feature in card.features if feature.kind == "text"}
    main = card.importance[0].feature if card.importance else card.features[0].name
    each = card.rows // len(card.classes)
    if main not in texts or each >= _FEW_ROWS_PER_CLASS or card.metrics.accuracy > _LITTLE_TO_GAIN:
        return []
    cause = (
        f"{main} has about {each} texts for each class, too few to learn which words mean the "
        "same; a pretrained encoder knows that, and with ten English texts a class it avoided "
        "about 40% of the errors in a benchmark"
    )
    cause += f" ({lack})" if (lack := missing_extra()) else ""
    return [Notice.of("few_texts", cause, setting("embedding", True), column=main)]


def _find(source: str, live: Card | None) -> tuple[str, Encoder]:
    folder = Path(source).expanduser()
    has_it = live and live.embedding and live.embedding.name == source
    if live and live.encoder and has_it and not folder.is_dir():
        return source, live.encoder
    try:
        if folder.is_dir():  # A version is shown to callers, so it does not record the path.
            return folder.resolve().name, _read_folder(folder)
        return source, _read_folder(_download(source))
    except Exception as error:  # The hub's client passes on the errors of whatever it uses.
        reason = " ".join(str(error).split())[:300]
        cause = f"the encoder {source} cannot be used: {reason}"
        raise InvalidInputError.at(["embedding"], cause) from None


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

    try:
        validate_repo_id(name)
    except ValueError:
        raise ValueError("it is neither a folder nor a name on the Hugging Face hub") from None
    return Path(snapshot_download(name, allow_patterns=[*_GRAPHS, "*.json"]))


def _read_folder(folder: Path) -> Encoder:
    """In the layout of Sentence Transformers, whose files say how to pool and where to cut."""

    def config(name: str) -> Any:
        return json.loads((folder / name).read_bytes()) if (folder / name).exists() else {}

    found = next((folder / name for name in _GRAPHS if (folder / name).exists()), None)
    if not (found and (folder / "tokenizer.json").exists()):
        raise ValueError(f"it must have tokenizer.json, and ONNX weights in {' or '.join(_GRAPHS)}")
    graph, own = found.read_bytes(), config("sentence_bert_config.json")
    modules = {each["type"].split(".")[-1]: each["path"] for each in config("modules.json")}
    others = modules.keys() - {"Transformer", "Pooling", "Normalize"}
    if others and POOLED_OUTPUT.encode() not in graph:
        raise ValueError(f"its ONNX weights leave out its {min(others)} layer")
    limits = (
        (config("tokenizer.json").get("truncation") or {}).get("max_length"),
        config("tokenizer_config.json").get("model_max_length"),
        config("config.json").get("max_position_embeddings"),
    )
    prompts = config("config_sentence_transformers.json")
    settings = {
        "pooling": _pooling(config(f"{modules.get('Pooling', '1_Pooling')}/config.json")),
        "max_tokens": own.get("max_seq_length")
        or min(filter(None, limits), default=_USUAL_MAX_TOKENS),
        "lower_case": own.get("do_lower_case", False),
        "prompt": prompts.get("prompts", {}).get(prompts.get("default_prompt_name"), ""),
    }
    tokenizer = (folder / "tokenizer.json").read_bytes()
    return pack(graph, tokenizer, EncoderSettings.model_validate(settings))


def _pooling(config: dict[str, Any]) -> str:
    """Such as `cls` for "pooling_mode_cls_token": true. The mean is the usual one."""
    flags = [key.split("_")[2] for key, on in config.items() if "_mode_" in key and on]
    return config.get("pooling_mode") or "+".join(flags) or "mean"
