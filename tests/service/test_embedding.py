"""The service keeps an encoder once, for as long as a version uses it."""

import shutil
import subprocess

import pytest

import separatrix
from tests.encoders import UNSEEN, as_csv, requests, write_encoder
from tests.harness import COMMAND, Server, environment, ok, refusal

TABLE = as_csv(requests(topics=("animal", "fruit")))
OPTIONS = {"target": "topic", "text": "request", "algorithm": "softmax", "promote": "true"}


def encoders(folder):
    return list(folder.glob("blobs/*.encoder"))


@pytest.mark.exhaustive
def test_an_encoder_from_training_to_deletion(start_server, tmp_path):
    source = write_encoder(tmp_path / "tiny")
    server = start_server(embedding_model=source)
    assert "embedding" in str(refusal(server.upload("/train", TABLE, embedding=str(source))))
    first = server.train_on(TABLE, name="asks", embedding="true", **OPTIONS)
    assert first["embedding"]["name"] == "tiny"
    assert set(first["main_words"][0]["words"][0]) >= {"dog", "cat", "horse", "goat"}
    body = {"model": "asks", "instances": UNSEEN[:2], "explain": 1}
    reply = ok(server.post("/predict", json=body))
    assert reply["predictions"] == ["animal", "fruit"]
    assert reply["explanations"][0]["contributions"][0]["words"][0]["word"] == "wolf"
    ok(server.post("/predict", json={"model": "asks", "instances": ["zebra fish"] * 300}))
    assert "request (share of unknown words)" in ok(server.get("/models/asks/drift"))["drifted"]
    expected = server.probabilities([UNSEEN[0]], model="asks")

    # A retraining inherits the option, and mends the one stored copy.
    (file,) = encoders(server.data_dir)
    file.write_bytes(b"damaged")
    again = server.version_from(server.post("/models/asks/retrain", json={"promote": True}))
    assert again["embedding"] == first["embedding"]
    shutil.rmtree(source)
    ok(server.post("/models/asks/versions/2/threshold", json={"threshold": 0.4}))
    exported = server.get("/models/asks/versions/1/artifact").content
    assert separatrix.load(exported).predict(UNSEEN[:2]) == ["animal", "fruit"]
    ok(server.upload("/models/copy/versions", exported))
    assert server.get("/models/copy/versions/1/artifact").content == exported
    assert encoders(server.data_dir) == [file]

    backup = tmp_path / "backup"
    variables = environment(data_dir=server.data_dir)
    subprocess.run([*COMMAND, "backup", backup], env=variables, check=True, capture_output=True)
    assert server.delete("/models/asks").status_code == 204
    assert encoders(server.data_dir) == [file]
    assert server.delete("/models/copy").status_code == 204
    assert not encoders(server.data_dir)
    ok(server.upload("/models/copy/versions", exported))
    assert server.probabilities([UNSEEN[0]], model="copy") == pytest.approx(expected)
    with Server(backup) as restored:
        assert restored.probabilities([UNSEEN[0]], model="asks") == pytest.approx(expected)
