"""The service is a thin layer over the library, and each request passes through it once."""

import io
import shutil
import sys

import numpy as np
import pytest

from separatrix import Predictor, train_model
from separatrix.app.inference.model import QUICK_WORK
from separatrix.models.artifact import read_artifact
from tests.harness import SETOSA, Server, eventually, files_in, ok, refusal
from tests.samples import columns, customers, to_csv

WITH_MIDDLEWARE = """
from starlette.responses import Response
from separatrix.app.main import app
from separatrix.app.server.serve import serve

@app.middleware("http")
async def require_token(request, call_next):
    if request.url.path != "/health" and "x-token" not in request.headers:
        return Response(status_code=418)
    response = await call_next(request)
    response.headers["x-seen"] = str(response.status_code)
    return response

serve()
"""


def test_the_library_and_the_service_make_and_read_the_same_model(server, tmp_path):
    table, rows = to_csv(customers()), customers(12, seed=1)
    options = {"target": "churn", "algorithm": "svm"}
    server.train_on(table, name="either-way", **options)
    local = train_model(table, **options)
    local.save(tmp_path / "local.zip")
    ok(server.upload("/models/from-library/versions", tmp_path / "local.zip"))
    exported = server.get("/models/either-way/versions/1/artifact").content
    (tmp_path / "served.zip").write_bytes(exported)

    expected = Predictor.load(tmp_path / "served.zip").predict(rows).probabilities
    np.testing.assert_allclose(local.predict(rows).probabilities, expected, rtol=0, atol=1e-9)
    for name in ("either-way", "from-library"):
        reply = ok(server.post("/predict_proba", json={"model": name, "instances": rows}))
        np.testing.assert_allclose(reply["probabilities"], expected, rtol=0, atol=1e-9)


@pytest.mark.exhaustive
def test_a_canary_gets_its_share_whatever_either_version_costs(server):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2)).round(2)
    table = columns(**{f"x{i}": x for i, x in enumerate(X.T)}, y=rng.integers(2, size=len(X)))
    for algorithm, params in (("softmax", "{}"), ("svm", '{"probability": false}')):
        server.train_on(table, name="costly", algorithm=algorithm, params=params, test_size="0.1")
    rows = X[:300].tolist()
    exported = server.get("/models/costly/versions/2/artifact").content
    classifier = read_artifact(io.BytesIO(exported)).pipeline.classifier
    assert len(rows) * classifier.work(classifier.n_features) > QUICK_WORK
    body = {"model": "costly", "instances": rows}
    for live, canary in ((1, 2), (2, 1)):
        release = {"version": live, "canary": {"version": canary, "percent": 50}}
        ok(server.put("/models/costly/live", json=release))
        replies = [ok(server.post("/predict", json=body)) for _ in range(200)]
        # Drawn twice, the costly version would get 50 of each 200. By chance, this fails
        # about once in a million runs.
        costly = sum(reply["version"] == 2 for reply in replies)
        assert 65 <= costly <= 135


def test_added_middleware_sees_every_route(first_start, tmp_path):
    folder = shutil.copytree(first_start, tmp_path / "data")
    with Server(folder, [sys.executable, "-c", WITH_MIDDLEWARE]) as server:
        for path, operations in ok(server.get("/openapi.json", headers={"X-Token": "1"}))[
            "paths"
        ].items():
            for method in operations if path != "/health" else ():
                url = path.format(name="svm", version=1, id="a", number=1)
                assert server.request(method, url).status_code == 418, (method, path)
        server.headers["X-Token"] = "1"
        assert server.post("/predict", json={"features": SETOSA}).headers["x-seen"] == "200"
        for reply in (server.post("/predict", json={}), server.post("/train", json={"x": 1})):
            assert refusal(reply)
            assert reply.headers["x-seen"] == "422"


@pytest.mark.exhaustive
def test_a_job_takes_the_parsed_table_and_needs_the_file_only_without_it(start_server):
    server = start_server()
    blocker = server.start_slow_job()
    server.job_when(blocker, lambda job: job["progress"]["phase"] == "validating")

    def queue(name):
        before = set(files_in(server.data_dir))
        options = {"target": "churn", "algorithm": "softmax", "wait": "0"}
        reply = server.upload("/train", to_csv(customers()), f"{name}.csv", **options)
        new = {path.parent.name: path for path in set(files_in(server.data_dir)) - before}
        return reply.headers["location"], new.pop("blobs"), *new.values()

    first, stored, _ = queue("first")
    second, _, parsed = queue("second")
    stored.unlink()
    parsed.unlink()
    ok(server.post(f"{blocker}/cancel"))
    jobs = [server.job_when(url, lambda job: job["finished_at"]) for url in (first, second)]
    assert [job["status"] for job in jobs] == ["succeeded", "succeeded"]
    for same in ("features", "metrics", "warnings", "ignored"):
        first, second = (job["models"][0][same] for job in jobs)
        assert first == second
    eventually(lambda: not files_in(server.data_dir, "*.parsed"))


def test_a_large_table_may_be_a_form_field_with_no_file_name(server):
    rows = "5.1,3.5,1.4,0.2\n" * 20_000
    for filename in (None, "rows.csv"):
        reply = server.post("/predict", files={"file": (filename, rows)}, data={"model": "svm"})
        assert ok(reply)["predictions"] == ["setosa"] * 20_000
    oversized = {"model": (None, "x" * (2**20 + 1))}
    assert "over 1 MB" in refusal(server.post("/predict", files=oversized), 413)
