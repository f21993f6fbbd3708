"""A pretrained text encoder, frozen and packed as one file, which onnxruntime evaluates."""

import hashlib
import io
import os
import zipfile
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Any, Literal
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from separatrix.models.errors import ArtifactError
from separatrix.models.parallel.threads import thread_map
from separatrix.models.records import Record
from separatrix.models.wording import how_to_install

POOLED_OUTPUT = "sentence_embedding"
_POOLINGS = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "max": lambda tokens: tokens.max(axis=0),
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
}
_CHARACTERS_PER_TOKEN = 4
# A token takes about as long as one of the service's multiplications for this many bytes of file.
_BYTES_PER_WORK = 32

_in_memory: WeakValueDictionary[str, "Encoder"] = WeakValueDictionary()


class Embedding(Record):
    """The encoder whose vector stands beside a text's TF-IDF."""

    name: str
    sha256: str = Field(description="Of its weights, its tokenizer and its settings together.")
    width: int = Field(ge=1, description="The numbers in a vector.")


class EncoderSettings(Record):
    pooling: Literal["mean", "max", "cls", "lasttoken"]
    max_tokens: int = Field(ge=1)
    lower_case: bool
    prompt: str


def missing_extra() -> str | None:
    """What to tell a user who cannot run an encoder."""
    if all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        return None
    return f"embedding needs an extra: {how_to_install('embeddings')}"


class Encoder:
    """Make one with `pack` or `unpack`, so that all the models of a process share it."""

    def __init__(self, packed: bytes, sha256: str) -> None:
        self.packed, self.sha256 = packed, sha256

    def __reduce__(self) -> tuple[Any, ...]:
        return unpack, (self.packed,)

    @cached_property
    def width(self) -> int:
        """The first use loads the encoder, and raises `ArtifactError` if it cannot run."""
        if cause := missing_extra():
            raise ArtifactError(cause)
        try:
            (width,) = self._vector("a").shape
        except Exception as error:  # The errors of onnxruntime have no other common base.
            raise ArtifactError(f"the encoder cannot be run ({error!s:.300})") from None
        return int(width)

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A vector of length 1 for each text, or of zeros for an empty one."""
        vectors = {"": np.zeros(self.width, np.float32)}
        distinct = list(set(texts) - {""})
        vectors |= zip(distinct, thread_map(self._vector, distinct), strict=True)
        return np.array([vectors[text] for text in texts]).reshape(-1, self.width)

    def work(self, characters: int) -> int:
        """About how many multiplications a text of this length costs."""
        tokens = min(2 + characters // _CHARACTERS_PER_TOKEN, self._settings.max_tokens)
        return tokens * len(self.packed) // _BYTES_PER_WORK

    def _vector(self, text: str) -> NDArray[np.float32]:
        """Each text runs alone on one thread, since padding and batches change the rounding."""
        settings, session = self._settings, self._session
        text = settings.prompt + text.encode(errors="replace").decode()
        tokens = self._tokenizer.encode(text.lower() if settings.lower_case else text)
        ids = np.array([tokens.ids or [0]], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        inputs = {each.name: known[each.name] for each in session.get_inputs()}
        outputs = [each.name for each in session.get_outputs()]
        wanted = POOLED_OUTPUT if POOLED_OUTPUT in outputs else outputs[0]
        found = session.run([wanted], inputs)[0][0].astype(np.float32)
        vector = found if found.ndim == 1 else _POOLINGS[settings.pooling](found)
        return np.asarray(vector / (np.linalg.norm(vector) or 1), np.float32)

    @cached_property
    def _settings(self) -> EncoderSettings:
        return EncoderSettings.model_validate_json(self._member("settings.json"))

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_str(self._member("tokenizer.json").decode())
        tokenizer.padding, tokenizer.truncation = None, Truncation(self._settings.max_tokens)
        return tokenizer.compile()

    @cached_property
    def _session(self) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # A graph may name files to take its weights from. An imported one must not read ours.
        folder = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(folder, os.devnull)
        graph = self._member("model.onnx")
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def _member(self, name: str) -> bytes:
        with zipfile.ZipFile(io.BytesIO(self.packed)) as archive:
            if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
                raise ValueError(f"{name} is compressed, so its size has no limit")
            return archive.read(name)


def pack(graph: bytes, tokenizer: bytes, settings: EncoderSettings) -> Encoder:
    """The same parts always give the same checksum."""
    file, described = io.BytesIO(), settings.model_dump_json().encode()
    members = {"model.onnx": graph, "tokenizer.json": tokenizer, "settings.json": described}
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return unpack(file.getvalue())


def unpack(packed: bytes) -> Encoder:
    sha256 = hashlib.sha256(packed).hexdigest()
    return _in_memory.setdefault(sha256, Encoder(packed, sha256))


def in_memory(sha256: str) -> Encoder | None:
    """The encoder with this checksum, if a model in this process has it."""
    return _in_memory.get(sha256)
