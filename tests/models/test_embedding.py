"""A pretrained encoder's vector beside TF-IDF, and the main words of a text model."""

import io
import pickle
import shutil
import sys
import zipfile

import numpy as np
import pytest

import separatrix
from separatrix.models.artifact.inspection import parameters_of
from separatrix.models.errors import ArtifactError, InvalidInputError
from separatrix.models.features.encoder import Encoder
from separatrix.models.recipe import DEFAULT_ENCODER
from separatrix.models.training.model import train_model
from tests.encoders import TOPICS, UNSEEN, WORDS, as_csv, requests, word_vectors, write_encoder

ROWS = [[text] for text in UNSEEN]


def train(rows=None, **options):
    options = {"target": "topic", "text": ["request"], "algorithm": "softmax"} | options
    return train_model(as_csv(rows or requests()), **options)


def codes(model):
    return [warning.code for warning in model.card.warnings]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoders") / "tiny")


@pytest.fixture(scope="module")
def model(folder):
    return train(embedding=folder)


def test_words_that_training_never_saw_count_by_their_meaning(model):
    assert model.predict(ROWS).labels == list(TOPICS)
    assert train().predict(ROWS).labels != list(TOPICS)
    assert (model.card.embedding.name, model.card.embedding.width) == ("tiny", 6)
    assert model.origin.recipe["embedding"] is True


def test_each_text_is_encoded_once_for_all_folds(folder, monkeypatch):
    encoded, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda e, t: encoded.extend(t) or encode(e, t))
    train(requests() * 2, embedding=folder, algorithm="auto")
    assert sorted(encoded) == sorted({row["request"] for row in requests()})


@pytest.mark.parametrize(
    "method",
    [{}, {"basis": "rules"}, {"algorithm": "svm", "params": {"kernel": "rbf"}}],
    ids=["plain", "rules", "kernel"],
)
def test_reasons_add_up_beside_other_columns_and_a_second_text(folder, method):
    rows, rng = requests(), np.random.default_rng(1)
    for row, other in zip(rows, rng.permutation(rows), strict=True):
        row |= {"size": rng.normal(), "shop": rng.choice(["a", "b"]), "note": other["request"]}
    model = train(rows, embedding=folder, text=["request", "note"], **method)
    row = {"request": UNSEEN[1], "size": 0.5, "shop": "a", "note": "the big one"}
    prediction = model.predict([row], explain=4)
    reasons, batch = prediction.explanations[0], prediction.batch
    assert reasons["class"] == "fruit"
    score = model.pipeline.class_scores(batch.raw, batch.bags)[0, 1]
    assert reasons["output"] == pytest.approx(score)
    main = reasons["contributions"][0]
    assert (main["feature"], main["words"][0]["word"]) == ("request", "cherry")
    learned = parameters_of(model)
    assert len(learned.columns) == len(learned.scale) == model.pipeline.classifier.n_features
    assert set(model.card.main_words[0].words[1][:4]) == set(TOPICS["fruit"][:4])


def test_the_columns_keep_their_places_beside_sparse_indicators(folder):
    rows = [
        row
        | {"shop": f"s{i // 3 % 100}", **{f"c{k}": f"v{(i // 3 * 7 + k) % 100}" for k in range(5)}}
        for i, row in enumerate(requests(300))
    ]
    model = train(rows, embedding=folder, categorical=[*rows[0]][2:])
    batch = model.predict([rows[0]]).batch
    preprocessor = model.pipeline.preprocessor
    sparse = preprocessor.matrix(batch.raw, batch.bags)
    assert sparse.dense.shape[1] == 0
    dense = preprocessor.with_bags(preprocessor.transform(batch.raw), batch.bags)
    np.testing.assert_array_equal(sparse.toarray(), dense.toarray())


def test_a_gap_has_no_vector_and_any_text_has_one(model):
    texts = [None, "", "\x00", "dog " * 20_000]
    vectors = model.predict([[t] for t in texts], missing="fill").batch.bags[0].dense[:, :-1]
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([0, 0, 1, 1])


@pytest.mark.parametrize(
    ("configs", "words"),
    [
        ({}, ["dog", "pear", "saw"]),
        ({"1_Pooling/config.json": {"pooling_mode_cls_token": True}}, ["dog"]),
        ({"1_Pooling/config.json": {"pooling_mode": "lasttoken"}}, ["saw"]),
        ({"sentence_bert_config.json": {"max_seq_length": 2}}, ["dog", "pear"]),
        ({"tokenizer_config.json": {"model_max_length": 1}}, ["dog"]),
    ],
)
def test_an_encoder_pools_and_cuts_as_its_files_say(tmp_path, configs, words):
    encoder = train(requests(4), embedding=write_encoder(tmp_path, configs=configs)).card.encoder
    mean = word_vectors()[[WORDS.index(word) for word in words]].mean(axis=0)
    vector = encoder.encode(["dog pear saw"])[0]
    assert vector == pytest.approx(mean / np.linalg.norm(mean), abs=1e-6)


def test_a_saved_model_holds_its_encoder(tmp_path):
    folder = write_encoder(tmp_path / "gone", seed=1)
    model = train(embedding=folder)
    expected, pickled = model.predict(ROWS).probabilities, pickle.dumps(separatrix.Model(model))
    model.save(tmp_path / "model.zip")
    shutil.rmtree(folder)
    for again in separatrix.load(tmp_path / "model.zip"), pickle.loads(pickled):
        np.testing.assert_array_equal(again.predictor.predict(ROWS).probabilities, expected)

    with (
        zipfile.ZipFile(tmp_path / "model.zip") as old,
        zipfile.ZipFile(new := io.BytesIO(), "w") as changed,
    ):
        for name in old.namelist():
            changed.writestr(name, old.read(name) + b" " * (name == "encoder.zip"))
    with pytest.raises(ArtifactError, match="checksum or the width of its encoder"):
        separatrix.load(new.getvalue())


def test_an_encoder_that_cannot_be_used_is_refused_with_the_cause(tmp_path, monkeypatch):
    with pytest.raises(InvalidInputError, match="neither a folder nor a name"):
        train(embedding=tmp_path / "absent")
    with pytest.raises(InvalidInputError, match=r"must have tokenizer\.json, and ONNX weights"):
        train(embedding=tmp_path)
    dense = {"modules.json": [{"type": "sentence_transformers.models.Dense", "path": "2_Dense"}]}
    with pytest.raises(InvalidInputError, match="leave out its Dense layer"):
        train(embedding=write_encoder(tmp_path / "dense", configs=dense))
    apart = {"save_as_external_data": True, "location": "weights", "size_threshold": 0}
    monkeypatch.chdir(write_encoder(tmp_path / "apart", **apart) / "onnx")
    with pytest.raises(InvalidInputError, match="the encoder cannot be run"):
        train(embedding=tmp_path / "apart")


def test_without_a_text_no_encoder_is_looked_for():
    rows = [{"size": index % 7, "topic": "ab"[index % 2]} for index in range(30)]
    model = train(rows, text=None, embedding="/no/such/folder")
    assert model.card.embedding is None
    assert "unused_parameter" in codes(model)


def test_a_small_text_table_is_told_of_the_option_and_of_the_extra(folder, monkeypatch):
    noisy = requests(noise=0.4)
    assert "few_texts" not in codes(train(noisy, embedding=False)) + codes(train(requests(64)))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    (advice,) = (each for each in train(noisy).card.warnings if each.code == "few_texts")
    assert 'pip install ".[embeddings]"' in advice.message
    assert advice.message.endswith("set embedding=true")
    with pytest.raises(InvalidInputError, match=r'pip install "\.\[embeddings\]"'):
        train(embedding=folder)


@pytest.mark.exhaustive
def test_the_default_encoder_knows_synonyms_and_ignores_the_batch():
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download(DEFAULT_ENCODER, "onnx/model.onnx")
    except OSError as error:
        pytest.skip(f"the Hugging Face hub cannot be reached: {error}")
    model = train(embedding=True)
    texts = ["bring me the zebra", "bring me the banana", "bring me the screwdriver"]
    assert model.predict([[text] for text in texts]).labels == list(TOPICS)
    together = model.card.encoder.encode([*texts, "a far longer text " * 200])
    for text, vector in zip(texts, together, strict=False):
        np.testing.assert_array_equal(model.card.encoder.encode([text])[0], vector)
