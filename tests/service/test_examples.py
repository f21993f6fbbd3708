"""Every example in the OpenAPI document, sent as Swagger sends it, in the order of the page."""

import json
import re
from dataclasses import dataclass
from urllib.parse import quote

import numpy as np
import pytest

from tests.harness import COMMAND, SETOSA, Server, codes, ok, refusal
from tests.samples import columns, customers, messages, to_csv, without

JSON, FORM = "application/json", "multipart/form-data"


@dataclass
class Example:
    operation: str
    method: str
    path: str
    values: dict
    query: dict
    media_type: str | None = None
    body: object = None

    @property
    def blanks(self):
        """The boxes of the path that the reader has to fill in."""
        return set(re.findall(r"{(\w+)}", self.path)) - self.values.keys()

    def send(self, server, **typed):
        url = self.path.format(**{k: quote(str(v)) for k, v in (self.values | typed).items()})
        content = json.dumps(self.body) if self.media_type == JSON else self.body
        headers = {"Content-Type": self.media_type} if self.media_type else {}
        return server.request(self.method, url, params=self.query, content=content, headers=headers)


def examples_in(document):
    """All that Execute sends with nothing typed, and the bodies that wait only for a name."""
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            filled = {"path": {}, "query": {}}
            for box in operation.get("parameters", []):
                assert "examples" not in box
                if (value := box.get("example", box["schema"].get("default"))) is not None:
                    filled[box["in"]][box["name"]] = value
            call = operation["operationId"], method, path, *filled.values()
            content = operation.get("requestBody", {}).get("content", {})
            if not (content or Example(*call).blanks):
                yield Example(*call)
            for media_type, described in content.items():
                assert "example" not in described | described["schema"]
                for example in described.get("examples", {}).values():
                    yield Example(*call, media_type, example["value"])


def state_of(server, name):
    """What a model's owner would not want an example to change."""
    model = ok(server.get(f"/models/{name}"))
    dataset = ok(server.get(f"/models/{name}/versions/{model['live_version']}"))["origin"][
        "dataset"
    ]
    return {
        "release": [model[key] for key in ("live_version", "canary", "rollback_version")],
        "table": server.get(f"/datasets/{dataset}").json(),
        "log": ok(server.get(f"/models/{name}/log")),
        "evaluations": ok(server.get(f"/models/{name}/evaluations"))["total"],
    }


class Reader:
    """Runs a page's examples. Each operation with an example body has a method for its result."""

    def __init__(self, server, name):
        self.server, self.name = server, name
        live = ok(server.get(f"/models/{name}"))["live_version"]
        self.version = ok(server.get(f"/models/{name}/versions/{live}"))
        self.classes = self.version["classes"]

    def run_as_given(self, examples):
        for example in examples:
            if example.blanks:
                continue
            if example.method == "get":
                self.check_lookup(example, example.send(self.server))
            else:
                self.check_harmless(example)

    def run_with_the_name_typed(self, examples):
        """The reader has chosen to change this model, so only the result counts."""
        for example in examples:
            if example.operation == "send_outcomes":
                example.body["outcomes"][0]["prediction_id"] = self.logged_prediction()
            if example.blanks:
                self.check(example, example.send(self.server, name=self.name))

    def check_harmless(self, example):
        before = state_of(self.server, self.name)
        self.check(example, example.send(self.server))
        after = state_of(self.server, self.name)
        if (example.operation, example.body, self.name) == ("train", {}, "softmax"):
            del before["release"], after["release"]  # To train it again is this example's purpose.
        assert after == before, example

    def check(self, example, reply):
        assert hasattr(self, example.operation), f"check the result of {example.operation} here"
        is_job = example.operation in ("train", "retrain")
        result = self.server.job_from(reply) if is_job else ok(reply)
        getattr(self, example.operation)(example.body, result)

    def check_lookup(self, example, reply):
        if reply.status_code == 409 and not state_of(self.server, self.name)["log"]["enabled"]:
            assert f"call PUT /models/{self.name}/log" in refusal(reply, 409)
            return
        kinds = {feature["kind"] for feature in self.version["features"]}
        if reply.status_code == 422 and kinds - {"number", "category"}:
            assert re.match("(SQL|ONNX) cannot express", refusal(reply))
            return
        assert reply.is_success, (example, reply.text)
        assert reply.content
        if example.path.startswith("/datasets/"):
            assert example.values["name"] == self.version["origin"]["dataset"]
        elif "name" in example.values:
            assert example.values["name"] == self.name

    def logged_prediction(self):
        (row,) = ok(self.server.get(f"/models/{self.name}/schema"))["examples"]
        reply = self.server.post("/predict", json={"model": self.name, "features": row})
        return ok(reply)["prediction_ids"][0]

    def predict_classes(self, body, result):
        request = body if isinstance(body, dict) else {}
        assert result["model"] == request.get("model", self.name)
        assert len(result["predictions"]) == len(request.get("instances", [1]))
        self.v1_predict(body, result)
        if "explain" in request:
            effects = [each["effect"] for each in result["explanations"][0]["contributions"]]
            assert abs(effects[0]) > 0.1
            assert all(effects)

    def predict_probabilities(self, body, result):
        self.predict_classes(body, result)
        assert sum(result["probabilities"][0]) == pytest.approx(1)

    def v1_predict(self, body, result):
        assert result["predictions"]
        assert set(result["predictions"]) <= set(self.classes)
        assert not result.get("warnings")

    v1_predict_with_version = invocations = v1_predict

    def infer(self, body, result):
        assert result["model_name"] == self.name
        assert result["outputs"][0]["data"][0] in self.classes

    infer_with_version = infer

    def repository_index(self, body, result):
        assert (self.name, "READY") in [(each["name"], each["state"]) for each in result]

    def train(self, body, job):
        assert job["models"]
        for version in job["models"]:
            assert (version["live"], version["converged"], codes(version)) == (True, True, [])
            assert version["score"] > 0.9
            assert self.server.probabilities(SETOSA, model=version["name"])[0] > 0.8

    def retrain(self, body, job):
        (version,) = job["models"]
        assert (version["name"], version["rows"]) == (self.name, self.version["rows"])
        assert version["score"] == pytest.approx(self.version["score"])
        assert version["release"]["reason"] == "not_promoted"

    def evaluate_model(self, body, result):
        assert result["model"] == self.name
        assert "training_rows" in codes(result)
        assert result["metrics"]["accuracy"] > self.version["score"] - 0.05

    def compare_versions(self, body, result):
        assert (result["rows"], len(result["scores"])) == (self.version["rows"], 2)
        assert min(result["scores"].values()) > self.version["score"] - 0.05

    def set_threshold(self, body, version):
        assert (version["name"], version["release"]["reason"]) == (self.name, "not_promoted")
        if "min_recall" in body:
            assert version["threshold"] != self.version["threshold"]
        else:
            assert version["confidence"]["coverage"] > 0

    def release(self, body, model):
        assert model["live_version"] == body["version"] == self.version["version"]

    def correct_labels(self, body, result):
        (given,) = body["corrections"]
        path = f"/models/{self.name}/versions/{self.version['version']}/held_out"
        labels = {each["row"]: each["label"] for each in ok(self.server.get(path))["rows"]}
        assert (given["label"], result["new_classes"]) == (labels[given["row"]], [])

    def enable_log(self, body, log):
        assert (log["enabled"], log["keep_days"]) == (True, body["keep_days"])

    def send_outcomes(self, body, result):
        assert (result["matched"], result["warnings"]) == (1, [])


def test_every_example_on_iris(start_server):
    server = start_server()
    # A table that is sent with no name gets this one.
    ok(server.post("/datasets", content=to_csv(customers(20))))
    tables = ok(server.get("/datasets"))
    assert "retrain" in refusal(server.post("/models/softmax/compare", json={"dataset": "iris"}))
    reader, examples = Reader(server, "softmax"), list(examples_in(ok(server.get("/openapi.json"))))
    assert (examples[0].path, examples[0].body) == ("/predict", {"features": SETOSA})
    assert len(examples) > 50
    reader.run_as_given(examples)
    reader.run_with_the_name_typed(examples)
    assert ok(server.get("/datasets")) == tables


def _sparse():
    rng = np.random.default_rng(0)
    lines = (
        f"{y} {rng.choice([1, 2, 3], p=[0.8, 0.1, 0.1] if y else [0.1, 0.3, 0.6])}:1 "
        f"{rng.integers(4, 5000)}:1\n"
        for y in rng.integers(2, size=300)
    )
    return "".join(lines).encode()


TABLES = {
    "table": lambda: to_csv(without(customers(), "joined", "comment")),
    "dates": lambda: to_csv(without(customers(), "comment")),
    "texts": lambda: columns(**dict(zip(("message", "topic"), messages(150), strict=True))),
    "sparse": _sparse,
}


@pytest.mark.parametrize(
    "kind", ["table", *(pytest.param(k, marks=pytest.mark.exhaustive) for k in [*TABLES][1:])]
)
def test_every_example_on_a_model_of_ones_own(server, kind):
    name = f"examples-{kind}"
    server.train_on(
        TABLES[kind](),
        f"examples-data-{kind}",
        name=name,
        algorithm="softmax",
        target="label" if kind == "sparse" else "last",
    )
    # A model with a past: its first version is gone, and it keeps a log.
    exported = server.get(f"/models/{name}/versions/1/artifact").content
    ok(server.post(f"/models/{name}/versions?promote=true", content=exported))
    assert server.delete(f"/models/{name}/versions/1").is_success
    ok(server.put(f"/models/{name}/log", json={"keep_days": 365}))

    general = [e for e in examples_in(ok(server.get("/openapi.json"))) if e.operation == "train"]
    examples = list(examples_in(ok(server.get(f"/openapi.json?model={name}"))))
    # The examples of /train are those on Iris, which the test above has a server for.
    own = [example for example in examples if example not in general]
    assert {"predict_classes", "retrain", "evaluate_model", "infer"} < {e.operation for e in own}
    reader = Reader(server, name)
    reader.run_as_given(own)
    assert ok(server.get(f"/models/{name}/drift"))["rows"] == 0
    reader.run_with_the_name_typed(own)


@pytest.mark.exhaustive
def test_every_example_on_a_served_file(server, tmp_path):
    name = "examples-file"
    server.train_on(TABLES["table"](), name, algorithm="softmax", target="churn")
    file = tmp_path / f"{name}.zip"
    file.write_bytes(server.get(f"/models/{name}/versions/1/artifact").content)
    reader = Reader(server, name)
    with Server(tmp_path / "unused", [*COMMAND, "serve", "--model", file]) as served:
        examples = list(examples_in(ok(served.get("/openapi.json"))))
        assert {"predict_classes", "infer", "invocations"} < {each.operation for each in examples}
        for example in examples:
            reply = example.send(served)
            assert reply.is_success, (example, reply.text)
            if example.body is not None:
                reader.check(example, reply)


@pytest.mark.exhaustive
def test_the_iris_examples_name_their_model_if_it_is_not_the_default(start_server):
    server = start_server(default_model="churn")
    reader = Reader(server, "softmax")
    examples = examples_in(ok(server.get("/openapi.json")))
    unnamed = [each for each in examples if each.path in ("/predict", "/invocations")]
    assert len(unnamed) > 3
    reader.run_as_given(unnamed)


def test_a_model_whose_table_is_gone_gets_no_example_that_needs_it(server):
    name = "examples-orphan"
    server.train_on(to_csv(customers(61, seed=29)), name, algorithm="softmax", target="churn")
    assert server.delete(f"/datasets/{name}").is_success
    offered = {e.operation for e in examples_in(ok(server.get(f"/openapi.json?model={name}")))}
    assert "predict_classes" in offered
    assert not offered & {"retrain", "evaluate_model", "compare_versions", "get_dataset"}


def test_a_reply_starts_with_the_score_the_release_and_the_warnings(server):
    job = server.job_from(server.post("/train", json={"name": "examples-top", "algorithm": "svm"}))
    (version,) = job["models"]
    assert list(job)[:4] == ["id", "status", "summary", "models"]
    line = f"examples-top version 1: accuracy {version['score']:.4f}, put in service, no warnings"
    assert job["summary"] == [line]
    path = "/models/examples-top/versions"
    made = [
        version,
        ok(server.post(f"{path}/1/threshold", json={"target_accuracy": 0.9})),
        ok(server.post(path, content=server.get(f"{path}/1/artifact").content)),
    ]
    for each in made:
        assert list(each)[:7] == [
            "name",
            "version",
            "live",
            "release",
            "metric",
            "score",
            "warnings",
        ]
    assert (
        next(iter(ok(server.put("/models/examples-top/live", json={"version": 1})))) == "warnings"
    )


def test_every_form_field_is_described(server):
    operations = [
        o for path in ok(server.get("/openapi.json"))["paths"].values() for o in path.values()
    ]
    forms = [each.get("requestBody", {}).get("content", {}).get(FORM) for each in operations]
    fields = [pair for form in forms if form for pair in form["schema"]["properties"].items()]
    assert fields
    assert [name for name, field in fields if not field["description"]] == []
