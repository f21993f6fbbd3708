"""`separatrix.Client`, and a client that is generated from the OpenAPI document."""

import io
import json
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import separatrix
from tests.harness import SETOSA, ok
from tests.samples import customers, to_csv

pytestmark = pytest.mark.filterwarnings("ignore::separatrix.SeparatrixWarning")

OPTIONS = {"target": "churn", "algorithm": "softmax"}


def month(seed):
    return pd.read_csv(io.BytesIO(to_csv(customers(seed=seed)))).drop(columns="comment")


@pytest.fixture
def client(server):
    with separatrix.Client(server.url) as opened:
        yield opened


def test_a_models_whole_life(client):
    frame, name = month(0).set_axis(range(5, 245)), "by-client"
    first = client.train(frame, model=name, params={"C": 2}, ignore=["joined", "shop"], **OPTIONS)
    assert (first.live, first.params["C"], first.origin.ignore) == (True, 2, ["joined", "shop"])
    local = separatrix.load(client.export(name))
    pd.testing.assert_frame_equal(
        client.predict_proba(frame, model=name), local.predict_proba(frame)
    )
    pd.testing.assert_frame_equal(client.explain(frame, model=name), local.explain(frame))
    pd.testing.assert_series_equal(client.predict(frame, model=name), local.predict(frame))
    rows = frame.to_dict("records")
    assert client.predict(rows, model=name) == local.predict(rows)
    assert client.score(frame, model=name).ids[0] == {"customer_id": "C-00000"}
    assert (client.effects(name), client.version(name)) == (local.effects(), first)
    assert client.schema(name)["properties"] == local.schema()["properties"]
    assert client.parameters(name).columns[0] == "spend"

    assert client.retrain(name, month(1), append=True).rows == 480
    assert client.compare(name, month(2), versions=[1, 2]).rows == 240
    assert client.evaluate(name, month(2)).metrics == client.evaluations(name)[0].metrics
    client.delete_evaluation(name, client.evaluations(name)[0].number)
    assert len(client.evaluations(name)) == 0
    assert client.set_threshold(name, costs={"false_negative": 5}).threshold < 0.5
    assert client.promote(name, 1, canary=5).canary.percent == 5
    assert client.end_canary(name).canary is None
    assert client.rollback(name, expected_version=3).live_version == 2
    assert client.import_version(name, client.export(name, 1), promote=False).version == 4
    client.delete_version(name, 4)
    assert client.drift(name, version=1).rows >= 240
    assert {each.name: each.version_count for each in client.models()}[name] == 3
    assert name in client.jobs("succeeded")[0].names

    assert client.upload_dataset(rows, name=name).revision == client.dataset(name).revision
    assert name in [each.name for each in client.datasets()]
    client.delete_dataset(name)
    client.delete_model(name)
    with pytest.raises(separatrix.NotFoundError) as caught:
        client.model(name)
    assert (caught.value.status, client.ready()) == (404, True)
    assert "separatrix_requests_total" in client.metrics()


def test_errors_and_warnings_carry_the_services_words(client):
    with pytest.raises(separatrix.InvalidInputError, match="row 2: petal_width") as caught:
        client.predict([SETOSA, [1, 2, 3, "wide"]])
    assert caught.value.details[0].loc == ["instances", 1, "petal_width"]
    with pytest.warns(separatrix.SeparatrixWarning, match="far outside"):
        client.predict(np.array([500, 3, 1, 0.2]), track=False)
    with pytest.raises(separatrix.InvalidInputError, match="cannot be empty"):
        client.model("")
    with pytest.raises(separatrix.InvalidInputError, match="line break") as caught:
        separatrix.Client("127.0.0.1:0", key="top\nsecret")
    assert "secret" not in str(caught.value)
    params = {"solver": "gd", "tol": 0, "max_iter": 10**9, "learning_rate": 1e-6}
    slow = {"name": "never", "algorithm": "softmax", "params": params}
    assert client.wait(client.cancel(client.submit(**slow).id).id).status == "cancelled"
    with pytest.raises(separatrix.TrainingError, match="time limit") as failure:
        client.train(time_limit=0.1, **slow)
    assert [remedy.option for remedy in failure.value.remedies] == ["time_limit", "algorithm"]


@pytest.mark.exhaustive
def test_what_is_too_large_goes_in_parts_to_one_version(start_server, tmp_path):
    server = start_server(max_request_rows=100, max_explained_rows=40, admin_key="secret")
    with separatrix.Client(server.url) as stranger, pytest.raises(separatrix.UnauthorizedError):
        stranger.models()
    frame = month(0)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    with separatrix.Client(server.url, key="secret") as client:
        for C in (1, 0.01):
            client.train(frame, name="parts", params={"C": C}, promote=True, **OPTIONS)
        client.promote("parts", 1, canary=50)
        for data in (frame, tmp_path / "rows.csv", frame.to_dict("records")):
            reply = client.score(data, model="parts", explain=1, ids="line")
            expected = separatrix.load(client.export("parts", reply.version)).predict_proba(frame)
            np.testing.assert_allclose(reply.probabilities, expected, atol=1e-9)
            assert len(reply.explanations) == 240
            first = 2 if isinstance(data, Path) else 1
            assert [int(ids["line"]) for ids in reply.ids] == [*range(first, first + 240)]
        # Each part of these rows draws the same warning and the same error.
        rows = [SETOSA, [500, 3, 1, 0.2], [1], *[SETOSA] * 97] * 2
        reply = client.score(rows, on_error="report")
        here, later = (warning.message for warning in reply.warnings)
        assert later == here.replace("row 2", "row 102") != here
        assert reply.errors[102] == reply.errors[2].replace("row 3", "row 103") != reply.errors[2]
        frame.loc[230, "spend"] = np.inf
        with pytest.raises(separatrix.InvalidInputError, match="row 231"):
            client.predict(frame, model="parts")


@pytest.fixture
def scripted(monkeypatch):
    """A client whose server gives these replies in turn; the requests; and the pauses taken."""
    replies, requests, pauses = [], [], []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            requests.append(self.rfile.read(int(self.headers.get("content-length", 0))))
            status, wait = replies.pop(0)
            if status is None:
                return
            body = {"error": "not now", "code": "busy", "details": []}
            self.send_response(status)
            if wait:
                self.send_header("Retry-After", wait)
            self.end_headers()
            self.wfile.write(
                json.dumps(body | {"predictions": ["a"], "version": 1, "warnings": []}).encode()
            )

        do_GET = do_POST = do_DELETE = answer

        def log_message(self, *_):
            pass

    monkeypatch.setattr(time, "sleep", pauses.append)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with separatrix.Client(f"127.0.0.1:{server.server_port}") as client:
            yield client, replies, requests, pauses
        server.shutdown()


def test_a_prediction_is_retried_after_the_pause_that_was_asked_for(scripted, tmp_path):
    client, replies, requests, pauses = scripted
    (tmp_path / "rows.csv").write_text("x\n1\n")
    replies += [(429, "7"), (None, None), (503, "Mon, 01 Jan 2024 00:00:00 GMT"), (200, None)]
    assert client.predict(tmp_path / "rows.csv") == ["a"]
    assert pauses == [7, 0.5, 0]
    assert [b"x\n1\n" in body for body in requests] == [True] * 4
    replies += [(429, "1")] * 4
    with pytest.raises(separatrix.BusyError, match="not now"):
        client.predict([[1]])


@pytest.mark.parametrize("reply", [(None, None), (502, None), (503, "1")])
def test_a_change_that_may_have_been_made_is_never_repeated(scripted, reply):
    client, replies, requests, _ = scripted
    replies += [(429, "1"), reply, (200, None)]
    with pytest.raises(separatrix.ServiceError):
        client.rollback("churn")
    assert len(requests) == 2


@pytest.mark.parametrize("reply", [(None, None), (502, None), (503, "1")])
def test_ready_asks_once(scripted, reply):
    client, replies, _, pauses = scripted
    replies += [reply, (200, None)]
    assert (client.ready(), client.ready(), pauses) == (False, True, [])


@pytest.mark.exhaustive
def test_thousands_of_columns_can_be_named(client):
    names = [f"a rather long name, number {n}" for n in range(3000)]
    wide = pd.DataFrame(0, index=range(20), columns=names)
    wide = wide.assign(x=np.linspace(0, 1, 20) % 0.3, y=["a", "b"] * 10)
    first = client.train(wide, model="thousands", ignore=names, algorithm="softmax")
    stored = client.train(model="thousands", ignore=names[1:])
    assert (first.origin.ignore, stored.origin.ignore) == (names, names[1:])


GENERATED_CALLS = """
import io, sys
from generated import Client, models
from generated.api.predict import predict_probabilities
from generated.api.train import retrain, train
from generated.types import File

client, table = Client(sys.argv[1]), File(open("table.csv", "rb"), "generated.csv")
form = models.TrainFilesBody(
    file=table, target="churn", ignore=["joined", "comment"], tune=False, seed=3, min_recall=0.8,
    algorithm=models.TrainFilesBodyAlgorithm.SOFTMAX, params='{"C": 2}', wait=600,
)
(first,) = train.sync(client=client, body=form).models
(again,) = retrain.sync("generated", client=client, body=models.RetrainRequest(wait=600)).models
print(first.seed, again.seed, again.params["C"], again.origin.ignore)
rows = models.PredictRequest(instances=[[90, 30, "monthly", "EU"]])
reply = predict_probabilities.sync(
    client=client, body=rows, model="generated", track=False, decision=True, explain=1,
    on_error=models.PredictProbabilitiesOnError.REPORT, all_warnings=True,
)
print(reply.predictions, reply.errors, reply.explanations[0].contributions[0].feature)
"""


@pytest.mark.exhaustive
def test_a_generated_client_trains_and_predicts_with_options(server, tmp_path):
    (tmp_path / "openapi.json").write_text(json.dumps(ok(server.get("/openapi.json"))))
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    (tmp_path / "table.csv").write_bytes(to_csv(customers()))
    generate = [Path(sys.executable).with_name("openapi-python-client"), "generate", "--meta=none"]
    generate += ["--path=openapi.json", "--config=config.json", "--output-path=generated"]
    made = subprocess.run(generate, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "will not be generated" not in made.stdout + made.stderr
    assert "Unable to" not in made.stdout + made.stderr
    command = [sys.executable, "-c", GENERATED_CALLS, server.url]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "3 3 2.0 ['joined', 'comment']\n['yes'] [None] spend\n", result.stderr
    assert ok(server.get("/models/generated/drift"))["rows"] == 0


def test_reasons_for_a_boolean_class_are_those_of_the_saved_model(client):
    frame = month(0).assign(churn=lambda rows: rows["churn"] == "yes")
    local = separatrix.train(frame, **OPTIONS)
    client.train(frame, model="boolean-reasons", **OPTIONS)
    asked = {"explain_class": np.False_, "explain_sign": "positive"}
    reasons = client.explain(frame[:20], 2, model="boolean-reasons", **asked)
    pd.testing.assert_frame_equal(reasons, local.explain(frame[:20], 2, **asked))
    assert set(reasons["class"]) == {local.card.classes[0]}
    assert (reasons["spend"].notna() == (frame["spend"][:20] < frame["spend"].median())).all()
    with pytest.raises(separatrix.InvalidInputError, match="'maybe' is not a class"):
        local.explain(frame, explain_class="maybe")
