"""What a reason costs beside a plain prediction, and one row in Python beside scikit-learn."""

import argparse
import tempfile
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import separatrix
from tests.harness import Server, ok

ROUNDS = 7


def microseconds(calls: dict[str, Callable[[], object]]) -> dict[str, float]:
    """The best of several rounds, which take turns so that a noisy moment hits them all."""
    rounds = [[timeit.timeit(call, number=100) for call in calls.values()] for _ in range(ROUNDS)]
    return dict(zip(calls, (1e4 * min(each) for each in zip(*rounds, strict=True)), strict=True))


def report(title: str, calls: dict[str, Callable[[], object]]) -> None:
    (first, ours), (second, theirs) = microseconds(calls).items()
    print(f"{title}: {first} {ours:.0f} us, {second} {theirs:.0f} us, ratio {theirs / ours:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("telco", type=Path, help="Telco-Customer-Churn.csv")
    frame = pd.read_csv(parser.parse_args().telco, na_values=" ").drop(columns="customerID")
    warnings.simplefilter("ignore", separatrix.SeparatrixWarning)
    X, one = frame.drop(columns="Churn"), frame.drop(columns="Churn")[:1]
    rows = one.to_dict("records")

    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "data") as server:
        options = {"target": "Churn", "algorithm": "softmax"}
        separatrix.train(frame, **options).save(Path(folder) / "plain.zip")
        plain = separatrix.load(Path(folder) / "plain.zip")
        tuned = separatrix.train(frame, tune=True, basis="rules", **options)
        tuned.save(Path(folder) / "tuned.zip")
        ok(server.upload("/models/telco/versions", Path(folder) / "tuned.zip"))
        body = {"model": "telco", "instances": rows}
        calls = {
            "plain": lambda: server.post("/predict", json=body),
            "explained": lambda: server.post("/predict", json=body | {"explain": 3}),
        }
        report("Over HTTP", calls)
    calls = {"plain": lambda: tuned.predict(rows), "explained": lambda: tuned.explain(rows, 3)}
    report("In process", calls)

    steps = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            list(X.select_dtypes("number")),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    peer = make_pipeline(steps, LogisticRegression(max_iter=1000)).fit(X, frame["Churn"])
    for title, row in {"One row as a dict": rows, "One row as a frame": one}.items():
        calls = {"ours": lambda row=row: plain.predict(row), "Pipeline": lambda: peer.predict(one)}
        report(title, calls)


if __name__ == "__main__":
    main()
