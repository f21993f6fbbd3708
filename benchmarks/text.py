"""The parts of `quality` on text, with and without an encoder, and on a large sparse file."""

import csv
import json
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, f1_score

from benchmarks.measuring import PeakMemory, print_heading, print_row
from benchmarks.peers import servers
from benchmarks.peers.servers import Call, dumps
from benchmarks.serving import running
from benchmarks.tuned_serving import CONNECTIONS
from benchmarks.wrk import requests_per_second
from tests.harness import Server, ok

SPARSE_COLUMNS, SPARSE_VALUES = 50_000, 60
EMBEDDED = ("banking77-ten", "banking77", "sms")
_TIMED_MESSAGES = 200


def train(data_dir: Path, file: Path, row: object, **fields: str) -> tuple[Any, float, float]:
    """The version, and the seconds and peak megabytes from the upload to a first prediction."""
    with Server(data_dir) as server:
        started = time.perf_counter()
        with PeakMemory(server.pid) as peak:
            version = server.train_on(file, **fields)
            server.probabilities(row, model=version["name"])
        return version, time.perf_counter() - started, peak.mb


def compare_texts(source: Path, programs: Path | None, rounds: int, seconds: int) -> None:
    """`source` holds NAME.train.csv and NAME.test.csv, each a text and its class."""
    scores = ("Accuracy", "Macro F1", "Seconds")
    peers = ("Peer: accuracy", *scores[1:], "Its requests/s", "Ratio") if programs else ()
    print_heading("Messages", "Our model", *scores, "Peak", "Requests/s", *peers)
    for file in sorted(source.glob("*.test.csv")):
        with tempfile.TemporaryDirectory() as root:
            name = file.name.split(".")[0]
            for part in ("train", "test"):
                shutil.copy(source / f"{name}.{part}.csv", Path(root, f"{part}.csv"))
            print_row(name, *_compare(Path(root), programs, rounds, seconds))


def _compare(folder: Path, programs: Path | None, rounds: int, seconds: int) -> list[str]:
    with (folder / "test.csv").open(newline="", encoding="utf-8") as file:
        (text, target), *rows = csv.reader(file)
    message, labels, data_dir = rows[0][0], [label for _, label in rows], folder / "data"

    def scored(predictions: list[str], seconds: float) -> list[str]:
        f1 = f1_score(labels, predictions, average="macro")
        return [f"{accuracy_score(labels, predictions):.4f}", f"{f1:.4f}", f"{seconds:.1f}"]

    version, spent, mb = train(
        data_dir, folder / "train.csv", [message], name="text", target=target
    )
    with Server(data_dir) as server:
        predictions = ok(server.upload("/predict", folder / "test.csv", model="text"))[
            "predictions"
        ]
    cells = [version["algorithm"], *scored(predictions, spent), f"{mb:,.0f} MB"]
    call = Call("/predict", dumps({"model": "text", "features": {text: message}}))
    contenders = [servers.separatrix_with(data_dir, {"one": call})]
    if programs:
        subprocess.run([programs / "python", servers.HERE / "tfidf.py"], cwd=folder, check=True)
        column = {"name": text, "shape": [1], "datatype": "BYTES", "data": [message]}
        column["parameters"] = {"content_type": "str"}
        body = dumps({"inputs": [column], "parameters": {"content_type": "pd"}})
        models = {"text": folder / "pipeline.joblib"}
        calls = {"one": Call("/v2/models/text/infer", body)}
        for batching in (False, True):
            own = Path(tempfile.mkdtemp(dir=folder))
            contenders.append(
                servers.mlserver_with(models, calls, own, programs, batching=batching)
            )

    rates: dict[str, list[float]] = defaultdict(list)
    for contender in contenders * rounds:
        with running(contender):
            call = contender.calls["one"]
            url = f"http://127.0.0.1:{contender.port}{call.path}"
            rates[contender.name].append(
                requests_per_second(url, call.body, call.headers, CONNECTIONS, seconds)
            )
    ours, *theirs = map(median, rates.values())
    cells.append(f"{ours:,.0f}")
    if theirs:
        cells += scored(**json.loads((folder / "peers.json").read_text()))
        cells += [f"{max(theirs):,.0f}", f"{ours / max(theirs):.2f}"]
    return cells


def measure_embedding(source: Path, names: Sequence[str]) -> None:
    """With the default encoder. NAME-CUT.train.csv is scored on NAME.test.csv."""
    scores = ("Reported", "Accuracy", "Macro F1", "Seconds", "Peak", "One message")
    print_heading("With embedding", "Our model", *scores)
    for name in names:
        test = source / f"{name.split('-')[0]}.test.csv"
        with test.open(newline="", encoding="utf-8") as file:
            (_, target), *rows = csv.reader(file)
        labels, latencies = [label for _, label in rows], []
        with tempfile.TemporaryDirectory() as root:
            options = {"name": "text", "target": target, "embedding": "true"}
            folder = Path(root, "data")
            version, spent, mb = train(folder, source / f"{name}.train.csv", rows[0][:1], **options)
            with Server(folder) as server:
                predicted = ok(server.upload("/predict", test, model="text"))["predictions"]
                for message, _ in rows[:_TIMED_MESSAGES]:
                    started = time.perf_counter()
                    server.probabilities([message], model="text")
                    latencies.append(time.perf_counter() - started)
        print_row(
            name,
            f"{version['algorithm']}, C={version['params']['C']:g}",
            f"{version['metrics']['accuracy']:.4f}",
            f"{accuracy_score(labels, predicted):.4f}",
            f"{f1_score(labels, predicted, average='macro'):.4f}",
            f"{spent:.1f}",
            f"{mb:,.0f} MB",
            f"{median(latencies) * 1000:.0f} ms",
        )


def write_sparse(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    weights = rng.normal(size=SPARSE_COLUMNS)
    with path.open("w") as file:
        for _ in range(rows):
            columns = np.sort(rng.choice(SPARSE_COLUMNS, SPARSE_VALUES, replace=False))
            values = rng.random(SPARSE_VALUES).round(4)
            pairs = map("{}:{}".format, (columns + 1).tolist(), values.tolist())
            print(int(values @ weights[columns] + rng.logistic() > 0), *pairs, file=file)


def measure_sparse() -> None:
    print_heading(
        f"LIBSVM rows of {SPARSE_COLUMNS:,} columns", "Upload to served", "Peak", "Description"
    )
    for rows in (5000, 50_000):
        with tempfile.TemporaryDirectory() as root:
            write_sparse(file := Path(root, "sparse.svm"), rows)
            version, spent, mb = train(Path(root, "data"), file, {"x1": 1}, algorithm="softmax")
        print_row(
            f"{rows:,}", f"{spent:.1f} s", f"{mb:,.0f} MB", f"{len(dumps(version)) / 1000:.0f} KB"
        )
