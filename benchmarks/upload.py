"""From a large CSV to a served model, beside pandas and scikit-learn doing the same work."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.measuring import PeakMemory, print_heading, print_row
from tests.harness import Server, ok

FEATURES = 20
PEER = """
import sys, pandas
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

X = pandas.read_csv(sys.argv[1])
y = X.pop("label")
model = make_pipeline(StandardScaler(), LogisticRegression())
train, test, y_train, y_test = train_test_split(X, y, test_size=0.2, stratify=y)
model.fit(train, y_train).score(test, y_test)
model.fit(X, y)
"""


def write_table(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(FEATURES, 3))
    with path.open("w") as file:
        print(*(f"f{i}" for i in range(FEATURES)), "label", sep=",", file=file)
        for _ in range(rows // 10_000):
            X = rng.normal(size=(10_000, FEATURES))
            y = (X @ weights + rng.gumbel(size=(len(X), 3))).argmax(axis=1)
            lines = zip(X.tolist(), y, strict=True)
            file.writelines(f"{','.join(map(repr, x))},{'abc'[label]}\n" for x, label in lines)


def ours(table: Path) -> tuple[float, float]:
    with Server(table.with_suffix("")) as server, table.open("rb") as file:
        started = time.perf_counter()
        with PeakMemory(server.pid) as peak:
            fields = {"target": "label", "algorithm": "softmax", "name": "large"}
            ok(server.post("/train", files={"file": file}, data=fields))
            server.probabilities([0] * FEATURES, model="large")
        return time.perf_counter() - started, peak.mb


def peer(table: Path) -> tuple[float, float]:
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-c", PEER, table])
    with PeakMemory(process.pid) as peak:
        if process.wait():
            sys.exit("the peer failed")
    return time.perf_counter() - started, peak.mb


def main() -> None:
    print_heading(
        "Rows", "File", "Upload to served", "Peak", "Peer", "Its peak", "Time, ours / peer"
    )
    for rows in (100_000, 1_000_000):
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder, "table.csv")
            write_table(table, rows)
            (seconds, mb), (peer_seconds, peer_mb) = ours(table), peer(table)
            print_row(
                f"{rows:,}",
                f"{table.stat().st_size / 1e6:.0f} MB",
                f"{seconds:.1f} s",
                f"{mb:,.0f} MB",
                f"{peer_seconds:.1f} s",
                f"{peer_mb:,.0f} MB",
                f"{seconds / peer_seconds:.1f}",
            )


if __name__ == "__main__":
    main()
