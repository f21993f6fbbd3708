"""A tiny encoder that knows which words mean the same, and tables that need it to."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tokenizers import Tokenizer, models, pre_tokenizers

TOPICS = {
    "animal": ["dog", "cat", "horse", "goat", "wolf"],
    "fruit": ["apple", "pear", "plum", "mango", "cherry"],
    "tool": ["hammer", "saw", "drill", "file", "chisel"],
}
FILLERS = ["please", "bring", "me", "the", "that", "one", "big", "small", "now", "again"]
WORDS = ["[UNK]", *FILLERS, *(word for words in TOPICS.values() for word in words)]
WIDTH = 6
UNSEEN = [f"please bring me the {words[-1]}" for words in TOPICS.values()]
"""A text for each topic, whose telling word is in no table."""


def word_vectors(seed=0):
    vectors = np.random.default_rng(seed).normal(0, 0.05, (len(WORDS), WIDTH))
    for axis, words in enumerate(TOPICS.values()):
        vectors[[WORDS.index(word) for word in words], axis] += 1
    return vectors.astype(np.float32)


def write_encoder(folder, seed=0, configs=None, **saving):
    (folder / "onnx").mkdir(parents=True)
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(WORDS)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    graph = helper.make_graph(
        [helper.make_node("Gather", ["vectors", "input_ids"], ["tokens"])],
        "encoder",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "length"])],
        [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, ["texts", "length", WIDTH])],
        [numpy_helper.from_array(word_vectors(seed), "vectors")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "onnx/model.onnx", **saving)
    for name, config in (configs or {}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(config))
    return folder


def requests(each=16, topics=tuple(TOPICS), noise=0.0):
    """Rows of a text and its topic. With `noise`, that share of the labels is drawn at random."""
    rng = np.random.default_rng(0)
    return [
        {
            "request": " ".join([*rng.choice(FILLERS, 4), TOPICS[topic][index % 4]]),
            "topic": str(rng.choice(topics)) if rng.random() < noise else topic,
        }
        for index in range(each)
        for topic in topics
    ]


def as_csv(rows):
    lines = [rows[0], *(row.values() for row in rows)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines).encode()
