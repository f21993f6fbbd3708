"""A version's report, SQL and ONNX: over HTTP, through `Client`, and from the saved model."""

import hashlib
import sqlite3
import sys
from contextlib import closing

import numpy as np
import onnxruntime
import pytest

import separatrix
from tests.harness import ADMIN_KEY, PREDICT_KEY, SETOSA, ok, refusal
from tests.samples import customers, to_csv, without

IRIS = ["sepal_length", "sepal_width", "petal_length", "petal_width"]


@pytest.fixture
def client(server):
    with separatrix.Client(server.url) as opened:
        yield opened


def test_a_report_has_the_gates_decision_and_the_uploads_checksum(server, client):
    table = to_csv(without(customers(80), "comment", "joined"))
    options = {"target": "churn", "algorithm": "softmax", "test_size": 0.25, "promote": False}
    version = server.train_on(table, "reported.csv", **options)
    reply = server.get("/models/reported/versions/1/report")
    assert reply.headers["content-type"].startswith("text/html")
    policy = reply.headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert "script-src" not in policy
    assert "unsafe" not in policy
    shown = ["<h1>reported version 1</h1>", "Kept out of service (<code>not_promoted</code>)"]
    shown += [version["sha256"], hashlib.sha256(table).hexdigest(), np.__version__]
    assert [text for text in shown if text not in reply.text] == []
    assert client.report("reported") == reply.text

    client.promote("reported", 1)
    later = client.report("reported")
    assert ("<td>Not live</td>" in reply.text, "<td>Live</td>" in later) == (True, True)
    assert shown[1] in later


def test_the_sql_scores_as_the_service_does(server, client):
    query = client.sql("softmax", table="my flowers", dialect="sqlite")
    assert query == separatrix.load(client.export("softmax")).to_sql("my flowers", "sqlite")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f'CREATE TABLE "my flowers" ({", ".join(IRIS)})')
        database.execute('INSERT INTO "my flowers" VALUES (?, ?, ?, ?)', SETOSA)
        (row,) = database.execute(query)
    assert row[4] == "setosa"
    assert row[5:] == pytest.approx(server.probabilities(track=False), abs=1e-9)


def test_the_onnx_model_scores_as_the_service_does(server, client):
    content = client.onnx("svm")
    assert content == separatrix.load(client.export("svm")).to_onnx()
    session = onnxruntime.InferenceSession(content)
    kinds = {"tensor(double)": np.float64, "tensor(float)": np.float32}
    inputs = {
        each.name: np.full([1] * len(each.shape), SETOSA[IRIS.index(each.name)], kinds[each.type])
        for each in session.get_inputs()
    }
    (found,) = session.run(["probabilities"], inputs)[0]
    assert found == pytest.approx(server.probabilities(model="svm", track=False), abs=1e-5)


def test_what_cannot_be_exported_is_refused_with_its_remedy(server):
    kernel = server.get("/models/svm/versions/1/sql")
    assert "algorithm=softmax" in refusal(kernel)
    assert ok(kernel, 422)["remedies"]
    assert "duckdb" in refusal(server.get("/models/softmax/versions/1/sql?dialect=oracle"))
    assert "table" in refusal(server.get("/models/softmax/versions/1/sql?table="))


def test_a_missing_extra_says_how_to_install_it(client, monkeypatch):
    model = separatrix.load(client.export("softmax"))
    for module in ("onnx", "sqlglot"):
        monkeypatch.setitem(sys.modules, module, None)
    for export in (model.to_onnx, lambda: model.to_sql(dialect="bigquery")):
        with pytest.raises(separatrix.InvalidInputError, match=r"pip install .*\[export\]"):
            export()


@pytest.mark.parametrize("form", ["report", "sql", "onnx"])
def test_each_needs_the_admin_key_and_a_version_that_exists(keyed, form):
    path = f"/models/softmax/versions/99/{form}"
    assert "admin key" in refusal(keyed.get(path, headers={"X-API-Key": PREDICT_KEY}), 403)
    assert "99" in refusal(keyed.get(path, headers={"X-API-Key": ADMIN_KEY}), 404)
