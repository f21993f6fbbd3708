import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest
from prometheus_client import CollectorRegistry, Histogram
from prometheus_client.parser import text_string_to_metric_families
from sklearn.datasets import load_iris

from separatrix.app.monitoring.exchange import Exchange
from separatrix.app.monitoring.metrics import BUCKETS, ServiceMetrics
from tests.harness import SETOSA, VIRGINICA, eventually, ok
from tests.samples import columns, customers, to_csv

IRIS = load_iris().data
NEW_CONNECTION = {"Connection": "close"}


def total(server, name, **labels):
    families = text_string_to_metric_families(server.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(
        sample.value
        for sample in samples
        if sample.name == f"separatrix_{name}" and labels.items() <= sample.labels.items()
    )


def metrics_folder(server):
    """The one that this server's workers hold open."""
    for worker in psutil.Process(server.pid).children():
        for link in Path(f"/proc/{worker.pid}/fd").iterdir():
            if (path := link.resolve()).name.startswith(f"separatrix-{os.getuid()}-"):
                return path
    raise AssertionError("no worker has the folder open")


@pytest.mark.exhaustive
def test_metrics_and_drift_add_up_over_workers_and_outlive_their_folder(start_server):
    server = start_server(workers=2)
    eventually(lambda: server.log.count("startup complete") == 2)
    request = {"model": "svm", "instances": [SETOSA, SETOSA, VIRGINICA]}
    for attempt in range(60):
        ok(server.post("/predict", json=request, headers=NEW_CONNECTION))
        server.post(f"/v1/models/made-up-{attempt}:predict", json={"instances": [SETOSA]})
        server.get(f"/made-up-{attempt}")
    ok(server.post("/predict", json={"model": "svm", "instances": [VIRGINICA] * 20_000}))

    svm = {"model": "svm", "version": "1"}
    eventually(lambda: total(server, "requests_total", route="/predict", status="200", **svm) == 61)
    assert total(server, "request_seconds_count", **svm) == 61
    assert total(server, "rows_total", **svm) == 20_180
    assert total(server, "predictions_total", **svm, **{"class": "setosa"}) == 120
    eventually(lambda: total(server, "errors_total", code="not_found") == 120)
    assert total(server, "errors_total", route="/v1/models/{name}:predict") == 60
    assert total(server, "jobs", status="succeeded") == 1
    assert "made-up" not in server.get("/metrics").text
    eventually(lambda: ok(server.get("/models/svm/drift"))["rows"] == 20_180)

    shutil.rmtree(folder := metrics_folder(server))
    ok(server.post("/predict", json=request))
    eventually(lambda: len(list(folder.glob("*.json"))) == 2)
    eventually(lambda: total(server, "rows_total", **svm) == 20_183)
    eventually(lambda: ok(server.get("/models/svm/drift"))["rows"] == 20_183)

    server.restart()
    assert total(server, "rows_total") == 0
    assert ok(server.get("/models/svm/drift"))["rows"] == 20_183


def test_json_logs_carry_the_request_id_and_no_values(start_server):
    server = start_server(log_format="json")
    reply = server.post(
        "/predict", json={"features": [5.123456, 3, 1, 0]}, headers={"X-Request-ID": "abc-1"}
    )
    assert reply.headers["x-request-id"] == "abc-1"
    refused = server.post("/predict?features=5.123456", headers={"X-Request-ID": "not usable"})
    server.get("/models/a%0Aforged")
    server.stop()
    entries = {entry.get("request_id"): entry for entry in map(json.loads, server.log.splitlines())}
    assert {"path": "/predict", "status": 200, "model": "softmax"}.items() <= entries[
        "abc-1"
    ].items()
    assert entries[refused.headers["x-request-id"]]["status"] == 422
    assert "5.123456" not in server.log
    assert "/models/a%0Aforged" in server.log


@pytest.fixture
def fresh_model(server, request):
    """A copy of the Iris softmax with no traffic yet."""
    name = f"drift-{abs(hash(request.node.name))}"
    artifact = server.get("/models/softmax/versions/1/artifact").content
    ok(server.post(f"/models/{name}/versions", content=artifact))
    return name


def drift_after(server, name, rows):
    ok(server.post("/predict", json={"model": name, "instances": rows}))
    return ok(server.get(f"/models/{name}/drift"))


def test_drift_needs_traffic_and_is_quiet_on_resampled_training_rows(server, fresh_model):
    rng = np.random.default_rng(0)
    assert ok(server.get(f"/models/{fresh_model}/drift"))["status"] == "insufficient_data"
    assert drift_after(server, fresh_model, [[9, 9, 9, 9]] * 2)["status"] == "insufficient_data"
    for rows in (100, 200, 5000):
        assert drift_after(server, fresh_model, rng.choice(IRIS, rows).tolist())["status"] == "ok"


def test_requests_scored_together_are_each_counted_once(server, fresh_model):
    tracked = {"model": fresh_model, "instances": [SETOSA] * 15 + [VIRGINICA]}
    untracked = {"model": fresh_model, "features": VIRGINICA, "track": False}
    ok(server.get(f"/models/{fresh_model}/drift"))  # Loads it, so that no request waits for that.
    server.post_together("/predict", [untracked, *[tracked] * 10, untracked])
    own = {"model": fresh_model}
    eventually(lambda: total(server, "requests_total", **own) == 12)
    assert total(server, "batched_requests_total", **own) == 12
    assert total(server, "rows_total", **own) == 162
    assert total(server, "predictions_total", **own, **{"class": "virginica"}) == 12
    report = ok(server.get(f"/models/{fresh_model}/drift"))
    assert report["predictions"]["recent"] == [150, 0, 10]
    assert report["latest_batch"] is None  # No one request was large enough to be judged.


def test_times_fall_in_the_buckets_that_the_library_would_choose():
    times = [0.0, *BUCKETS, *np.random.default_rng(0).lognormal(-4, 4, 200).tolist()]
    registry, labels = CollectorRegistry(), {"route": "/", "model": "", "version": ""}
    theirs = Histogram("separatrix_request_seconds", "", labels, buckets=BUCKETS, registry=registry)
    with closing(ServiceMetrics(Exchange())) as ours:
        for time in times:
            ours.count("/", 200, time, None, None)
            theirs.labels(**labels).observe(time)
        families = text_string_to_metric_families(ours.exposition().decode())
    (histogram,) = (family for family in families if family.type == "histogram")
    assert len(histogram.samples) == len(BUCKETS) + 3
    for sample in histogram.samples:
        assert sample.value == pytest.approx(registry.get_sample_value(sample.name, sample.labels))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("column", range(4))
def test_drift_names_the_feature_that_moved_by_one_deviation(
    server, fresh_model, column, direction
):
    rows = np.random.default_rng(column).choice(IRIS, 300)
    rows[:, column] += direction * IRIS[:, column].std()
    report = drift_after(server, fresh_model, rows.tolist())
    assert (report["status"], report["drifted"]) == ("drift", [report["features"][column]["name"]])


def test_drift_counts_categories_and_gaps(server):
    server.train_on(to_csv(customers()), name="drifting", target="churn", algorithm="softmax")
    rows = [row | {"plan": "weekly", "age": None} for row in customers(200, seed=3)]
    report = drift_after(server, "drifting", rows)
    assert set(report["drifted"]) == {"plan", "age"}
    counts = {f["name"]: dict(zip(f["bins"], f["recent"], strict=True)) for f in report["features"]}
    assert counts["plan"]["(other)"] == counts["age"]["(missing)"] == 200
    assert counts["region"]["EU"] == sum(row["region"] == "EU" for row in rows)


def test_a_column_that_is_mostly_zero_drifts_when_its_other_values_do(server):
    rng = np.random.default_rng(0)

    def rows(unit=1):
        refund = unit * rng.lognormal(4, 1, 3000).round(2) * (rng.random(3000) < 0.02)
        return np.column_stack((refund, rng.normal(size=3000).round(2)))

    refund, x = rows().T
    table = columns(refund=refund, x=x, y=x + rng.normal(size=3000) > 0)
    server.train_on(table, name="mostly-zero", algorithm="softmax")
    assert drift_after(server, "mostly-zero", rows().tolist())["status"] == "ok"
    assert drift_after(server, "mostly-zero", rows(100).tolist())["drifted"] == ["refund"]
