"""Learning from use, on banking77 over HTTP. The training file's labels stand in for a reviewer."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import print_heading, print_row
from tests.harness import Server, eventually, ok
from tests.samples import from_csv, to_csv

ROUNDS, LABELS_A_ROUND = 4, 250
TARGET = 0.97
PLANTED = 60

Rows = list[dict[str, str]]


class Bench:
    def __init__(self, server: Server, folder: Path, options: dict[str, str]) -> None:
        self.server, self._options = server, options
        self.few, self.all, self.test = (
            from_csv((folder / f"banking77{part}.csv").read_text("utf-8"))
            for part in ("-ten.train", ".train", ".test")
        )

    def train(self, name: str, rows: Rows, **options: float) -> Any:
        fields = {"target": "category", "wait": 0, **self._options, **options}
        return self._finished(self.server.upload("/train", to_csv(rows), f"{name}.csv", **fields))

    def retrain(self, name: str) -> Any:
        fields = {"outcomes": True, "wait": 0}
        return self._finished(self.server.post(f"/models/{name}/retrain", json=fields))

    def _finished(self, reply: Any) -> Any:
        url = f"/jobs/{ok(reply, 202)['id']}"
        while not ok(self.server.get(url))["finished_at"]:
            time.sleep(0.5)
        return self.server.version_from(self.server.get(url))

    def predict(self, name: str, rows: Rows, track: bool) -> Any:
        body = {"model": name, "instances": [[row["text"]] for row in rows], "track": track}
        return ok(self.server.post("/predict", json=body))

    def tested(self, name: str) -> tuple[Any, Any]:
        """The live version's reply for the test file, and whether each answer is right."""
        reply = self.predict(name, self.test, track=False)
        return reply, np.array(reply["predictions"]) == [row["category"] for row in self.test]


def queue(bench: Bench, seed: int) -> None:
    """From ten rows a class, the labels that the queue asks for against as many random ones."""
    server, known = bench.server, {row["text"] for row in bench.few}
    pool = [row for row in bench.all if row["text"] not in known]
    print_heading("Labels", "Chosen by", "Test accuracy", "Gate")

    def report(name: str, labels: int, version: Any) -> None:
        accuracy = bench.tested(name)[1].mean()
        print_row(labels, name, f"{accuracy:.4f}", version["release"]["reason"])

    report("queue", 0, bench.train("queue", bench.few))
    ok(server.put("/models/queue/log", json={}))
    ids = bench.predict("queue", pool, track=True)["prediction_ids"]
    truth = {each: row["category"] for each, row in zip(ids, pool, strict=True)}
    eventually(lambda: ok(server.get("/models/queue/log"))["predictions"] == len(pool))
    for done in range(1, ROUNDS + 1):
        offered = ok(server.get("/models/queue/review", params={"limit": LABELS_A_ROUND}))["rows"]
        chosen = [row["prediction_id"] for row in offered]
        outcomes = [{"prediction_id": each, "label": truth[each]} for each in chosen]
        ok(server.post("/models/queue/outcomes", json={"outcomes": outcomes}))
        report("queue", done * LABELS_A_ROUND, bench.retrain("queue"))
    drawn = np.random.default_rng(seed).permutation(len(pool))[: ROUNDS * LABELS_A_ROUND]
    report("chance", len(drawn), bench.train("chance", bench.few + [pool[i] for i in drawn]))


def target(bench: Bench, seed: int) -> None:
    """On all rows: how much of the test file is answered, and how well."""
    promise = bench.train("target", bench.all, target_accuracy=TARGET, seed=seed)["confidence"]
    reply, right = bench.tested("target")
    sure = np.array(reply["confident"])
    print_heading(f"target_accuracy={TARGET}", "Answered", "Right among those")
    print_row("Held-out rows", f"{promise['coverage']:.4f}", f"{promise['accuracy'] or 0:.4f}")
    print_row("Test file", f"{sure.mean():.4f}", f"{right[sure].mean():.4f}")


def suspects(bench: Bench, seed: int) -> None:
    """Some of ten rows a class get another label at random."""
    rng, rows = np.random.default_rng(seed), [dict(row) for row in bench.few]
    classes = {row["category"] for row in rows}
    planted = rng.choice(len(rows), PLANTED, replace=False).tolist()
    for row in planted:
        rows[row]["category"] = str(rng.choice(sorted(classes - {rows[row]["category"]})))
    bench.train("suspects", rows)
    path = "/models/suspects/versions/1/suspects"
    found = ok(bench.server.get(path, params={"limit": PLANTED}))["rows"]
    print_heading("Rows", "Wrong labels planted", f"Among the first {PLANTED} suspects")
    print_row(len(rows), PLANTED, sum(each["row"] - 1 in planted for each in found))


PARTS: dict[str, Callable[[Bench, int], None]] = {
    part.__name__: part for part in (queue, target, suspects)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="holds banking77.train.csv, .test.csv and -ten.train.csv"
    )
    parser.add_argument("--only", choices=PARTS, help="run this part alone")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--algorithm", default="auto")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as root, Server(Path(root, "data")) as server:
        bench = Bench(server, given.data, {"algorithm": given.algorithm})
        for name in [given.only] if given.only else PARTS:
            PARTS[name](bench, given.seed)


if __name__ == "__main__":
    main()
