"""Text and dates through the service."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.harness import codes, ok, refusal
from tests.samples import columns, customers, messages, to_csv

TEXTS, TOPICS = messages(300)


@pytest.fixture(scope="module")
def intents(server):
    return server.train_on(columns(text=TEXTS, label=TOPICS), "intents.csv", algorithm="softmax")


def test_a_message_gets_one_answer_by_every_road(server, intents):
    table = ok(server.upload("/predict_proba", columns(text=TEXTS[:40]), model="intents"))
    assert table["predictions"] == TOPICS[:40]

    def ask(text):
        return server.probabilities({"text": text}, model="intents", track=False)

    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_allclose(
            list(pool.map(ask, TEXTS[:40])), table["probabilities"], atol=1e-9
        )
    tensor = {"name": "text", "shape": [3], "datatype": "BYTES", "data": TEXTS[:3]}
    reply = ok(server.post("/v2/models/intents/infer", json={"inputs": [tensor]}))
    assert reply["outputs"][0]["data"] == TOPICS[:3]
    reply = ok(server.post("/v1/models/intents:predict", json={"instances": TEXTS[:3]}))
    assert reply["predictions"] == TOPICS[:3]
    assert len(server.get("/models/intents/versions/1").content) < 20_000


def test_drift_follows_length_and_unknown_words_and_stores_no_text(server):
    server.train_on(columns(text=TEXTS, label=TOPICS), "watched.csv", algorithm="softmax")

    def drifted(texts):
        ok(server.post("/predict", json={"model": "watched", "instances": [[t] for t in texts]}))
        return ok(server.get("/models/watched/drift"))["drifted"]

    new = messages(300, seed=1)[0]
    assert drifted(new) == []
    assert drifted([text.replace("e", "ø") for text in new]) == ["text (share of unknown words)"]
    assert "text" in drifted(["zebrafish"] * 300)
    stored = b"".join(path.read_bytes() for path in server.data_dir.glob("separatrix.db*"))
    assert b"zebrafish" not in stored


def test_a_date_is_a_feature_like_any_other(server):
    table, options = to_csv(customers()), {"target": "churn", "algorithm": "softmax"}
    version = server.train_on(table, "dated.csv", dates="joined", ignore="comment", **options)
    assert version["features"][-1]["kind"] == "date"
    row = {"spend": 80, "age": 30, "plan": "monthly", "region": "EU"}

    def ask(row, **more):
        return server.post("/predict", json={"model": "dated", "features": row} | more)

    assert "joined is missing" in refusal(ask(row))
    assert "joined must be a date" in refusal(ask(row | {"joined": "TBD"}, missing="fill"))
    reply = ok(ask(row, missing="fill"))
    assert (reply["predictions"], codes(reply)) == (["yes"], ["missing_filled"])
    path, csv = "/predict?model=dated", to_csv([row])
    assert "joined is missing" in refusal(server.upload(path, csv))
    assert ok(server.upload(path, csv, missing="fill"))["predictions"] == ["yes"]
    # As pandas' to_json writes 2024-01-01.
    asked = {"params": {"model": "dated", "predict_method": "predict_proba"}}
    records = [row | {"joined": day} for day in ("2024-01-01", 1704067200000)]
    reply = ok(server.post("/invocations", json={"dataframe_records": records} | asked))
    np.testing.assert_allclose(*reply["predictions"], atol=1e-12)
