"""A program that was written against the released HTTP API keeps working."""

import copy
import shutil
from functools import reduce
from operator import getitem

import httpx
import pytest

from tests.harness import Server, ok
from tests.release.comparing import Documents, reply_breaks
from tests.release.exchanges import CUSTOMER, exchanges, row_exchanges
from tests.release.surface import RELEASE, outline, recorded, verdict

GONE = object()


def test_the_openapi_document_has_only_grown(server):
    assert list(Documents(recorded("openapi"), ok(server.get("/openapi.json"))).breaks()) == []


def test_released_requests_get_the_released_replies(start_server):
    server = start_server()
    replies = {name: outline(reply) for name, reply in exchanges(server)}
    assert list(reply_breaks(recorded("replies"), replies)) == []
    assert {name: verdict(reply) for name, reply in row_exchanges(server)} == recorded("rows")


def test_a_job_that_the_release_left_queued_is_finished(tmp_path):
    before = recorded("queue")
    with Server(shutil.copytree(RELEASE / "queue", tmp_path / "data")) as server:
        url = f"/jobs/{before['job']}"
        job = server.job_when(url, lambda job: job["status"] not in ("queued", "running"))
        assert job["status"] == "succeeded", job["error"]
        (version,) = job["models"]
        features = {feature["name"]: feature["type"] for feature in version["features"]}
        assert features == {"spend": "number", "plan": "category", "zone": "category"}
        params = {"kernel": "linear", "C": 2, "class_weight": "balanced"}
        assert params.items() <= version["params"].items()
        assert version["threshold"] == 0.4
        probabilities = server.probabilities(CUSTOMER, model="queued")
        assert probabilities == pytest.approx(before["probabilities"], abs=0.01)


def changed(document, path, value):
    document = copy.deepcopy(document)
    *parents, last = (
        int(key) if key.isdecimal() and len(key) == 1 else key for key in path.split()
    )
    parent = reduce(getitem, parents, document)
    if value is GONE:
        del parent[last]
    else:
        parent[last] = value
    return document


TRAIN, JOB = "components schemas TrainRequest", "components schemas Job"


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        ("paths /ping", GONE, "get /ping is gone"),
        ("paths /models/{name} delete", GONE, "delete /models/{name} is gone"),
        ("paths /predict post parameters 0", GONE, "query:model is gone"),
        ("paths /predict post parameters 0 required", True, "model is now required"),
        ("paths /train post requestBody content text/csv", GONE, "text/csv is gone"),
        ("paths /train post requestBody required", True, "now requires a body"),
        ("paths /train post responses 202", GONE, "202 is gone"),
        (f"{TRAIN} properties seed", GONE, "seed is gone"),
        (f"{TRAIN} required", ["seed"], "seed is now required"),
        (f"{TRAIN} properties seed minimum", 1, "tighter minimum"),
        (f"{TRAIN} properties seed maximum", 9, "tighter maximum"),
        (f"{TRAIN} properties seed default", 1, "another default"),
        (f"{TRAIN} properties tune_seconds type", "integer", "no longer takes number"),
        (f"{TRAIN} properties algorithm anyOf 0 enum", ["svm"], "takes only"),
        (f"{TRAIN} properties ignore anyOf 0 items", {"type": "string"}, "takes integer"),
        ("components schemas V1Request additionalProperties", False, "refuses unknown"),
        ("components schemas SVMParams properties gamma", GONE, "gamma is gone"),
        (f"{JOB} properties id", GONE, "id is gone"),
        (f"{JOB} properties id type", ["string", "null"], "can now be null"),
        (f"{JOB} properties status enum", ["queued"], "has lost"),
        (f"{JOB} required", [], "can now be absent"),
        (f"{TRAIN} properties seed minimum", -1, None),
        (f"{TRAIN} properties added", {"type": "string"}, None),
        (f"{TRAIN} properties algorithm anyOf 0 enum", ["softmax", "svm", "auto", "tree"], None),
        (f"{JOB} properties added", {"type": "string"}, None),
    ],
)
def test_the_comparison_of_documents_tells_a_break_from_an_addition(path, value, complaint):
    released = recorded("openapi")
    found = "\n".join(Documents(released, changed(released, path, value)).breaks())
    assert complaint in found if complaint else not found


@pytest.mark.parametrize(
    ("path", "value", "complaint"),
    [
        ("status_code", 201, ".status was 200 and is 201"),
        ("headers x-model", GONE, ".headers.x-model is gone"),
        ("json version", GONE, ".body.version is gone"),
        ("json version", 1.0, ".body.version was int and is float"),
        ("json warnings", [], ".body.warnings is empty"),
        ("json warnings 0 code", "new", ".body.warnings[].code was =old and is =new"),
        ("json version", 2, ""),
        ("json added", 1, ""),
    ],
)
def test_the_comparison_of_replies_tells_a_break_from_an_addition(path, value, complaint):
    body = {"version": 1, "warnings": [{"code": "old"}]}
    reply = {"status_code": 200, "headers": {"x-model": "svm"}, "json": body}
    old, new = (outline(httpx.Response(**r)) for r in (reply, changed(reply, path, value)))
    assert "".join(reply_breaks(old, new)) == complaint
