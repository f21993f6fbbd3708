"""Writes tests/fixtures/release-1. Run it with a Python that has commit a8b2372 installed:

RELEASE/.venv/bin/python tests/release/record.py
"""

import importlib
import json
import pickle
import re
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from app.settings import Settings
from models import SoftmaxClassifier, SVMClassifier
from models.artifact import read_artifact

# Last on the path and after the imports above, so that only the tests come from this checkout.
sys.path.append(str(Path(__file__).parents[2]))

from tests.harness import Server, ok
from tests.release import surface
from tests.release.exchanges import CUSTOMER, CUSTOMERS, exchanges, row_exchanges
from tests.release.surface import BLOBS, RELEASE
from tests.samples import to_csv

PROSE = ("description", "title", "summary", "example", "examples", "tags")
METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


def save(name, entries):
    lines = (f"{json.dumps(k)}:{json.dumps(v, separators=(',', ':'))}" for k, v in entries.items())
    (RELEASE / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def without_prose(value, key=None):
    if isinstance(value, dict):
        return {
            k: without_prose(v, k)
            for k, v in value.items()
            if key == "properties" or k not in PROSE
        }
    return [without_prose(item) for item in value] if isinstance(value, list) else value


def record_http(folder):
    with Server(folder) as server:
        save("openapi", without_prose(ok(server.get("/openapi.json"))))
        save("replies", {name: surface.outline(reply) for name, reply in exchanges(server)})
        save("rows", {name: surface.verdict(reply) for name, reply in row_exchanges(server)})


def record_queue(folder):
    table = to_csv(CUSTOMERS, delimiter=";").replace(b".", b",")
    fields = {"algorithm": "svm", "params": '{"kernel": "linear", "C": 2}', "ignore": "age"}
    fields |= {
        "target": "churn",
        "categorical": "zone",
        "class_weight": "balanced",
        "threshold": 0.4,
    }
    with Server(folder, run_jobs=False) as server:
        job = ok(server.upload("/train", table, name="queued", wait=0, **fields), 202)
    shutil.rmtree(RELEASE / "queue", ignore_errors=True)
    shutil.copytree(folder / "blobs", RELEASE / "queue" / "blobs")
    with closing(sqlite3.connect(folder / "separatrix.db")) as database:
        database.execute("VACUUM INTO ?", [str(RELEASE / "queue" / "separatrix.db")])
    with Server(folder) as server:
        job = server.job_when(f"/jobs/{job['id']}", lambda job: job["status"] == "succeeded")
        probabilities = server.probabilities(CUSTOMER, model="queued")
    save("queue", {"job": job["id"], "probabilities": probabilities})


def record_commands():
    names = re.findall(r"^  (\w+)", surface.help_of().partition("Commands:")[2], re.MULTILINE)
    save("commands", {n: surface.command_line(surface.help_of(*n.split())) for n in ["", *names]})
    save("settings", Settings.model_construct().model_dump(mode="json"))


def record_library():
    names = {}
    for package in ("", ".estimators", ".softmax", ".svm", ".tuning"):
        module = importlib.import_module(f"models{package}")
        names |= {f"{module.__name__}:{n}": getattr(module, n) for n in module.__all__}
    names["models.artifact:read_artifact"] = read_artifact
    save("names", {name: surface.parameters(value) for name, value in names.items()})

    artifacts = {}
    for blob in sorted(BLOBS.glob("*.zip")):
        with blob.open("rb") as file:
            artifact = read_artifact(file)
        width = len(artifact.card.features)
        rows = [[float((row + column) % 2) for column in range(width)] for row in range(2)]
        classes, chances = artifact.pipeline.classify(np.array(rows))
        artifacts[blob.name] = {
            "card": list(type(artifact.card).model_fields),
            "classes": artifact.card.classes,
            "features": [feature.name for feature in artifact.card.features],
            "rows": rows,
            "predicted": classes.tolist(),
            "probabilities": None if chances is None else chances.tolist(),
        }
    save("artifacts", artifacts)


def record_pickles():
    outputs = {}
    for n_classes in (2, 3):
        y = np.arange(18) % n_classes
        X = (np.random.default_rng(0).normal(size=(18, 2)) + 2 * y[:, None]).round(2)
        labels, rows = np.array(["a", "b", "c"])[y] if n_classes == 3 else y, X[:3].tolist()
        estimators = {
            "softmax": SoftmaxClassifier(C=2),
            "linear": SVMClassifier(kernel="linear"),
            "rbf": SVMClassifier(),
            "poly": SVMClassifier(kernel="poly", probability=False, decision_function_shape="ovo"),
        }
        if n_classes == 3:
            estimators["pipeline"] = make_pipeline(StandardScaler(), SVMClassifier())
        for kind, estimator in estimators.items():
            estimator.fit(X, labels)
            fitted = [n for n in dir(estimator) if re.fullmatch(r"[a-z]\w*_", n) and n != "model_"]
            outputs[f"{kind}-{n_classes}"] = {"rows": rows} | {
                name: surface.output_of(estimator, name, rows).tolist()
                for name in (*METHODS, *fitted)
                if hasattr(estimator, name)
            }
            # After predicting, so that the pickle holds whatever that caches.
            (RELEASE / f"{kind}-{n_classes}.pickle").write_bytes(pickle.dumps(estimator))
    save("pickles", outputs)


if __name__ == "__main__":
    RELEASE.mkdir(exist_ok=True)
    record_library()
    record_pickles()
    record_commands()
    with tempfile.TemporaryDirectory() as scratch:
        record_http(Path(scratch, "http"))
        record_queue(Path(scratch, "queue"))
