"""The exported SQL in DuckDB beside our own batch path, on Telco's rows drawn a million times."""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.measuring import print_heading, print_row
from separatrix.models.export import to_sql
from separatrix.models.training.model import train_model


def seconds(call: Callable[[], object]) -> tuple[float, float]:
    """By the clock, and of the processor."""
    clock, processor = time.perf_counter(), time.process_time()
    call()
    return time.perf_counter() - clock, time.process_time() - processor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("telco", type=Path, help="Telco-Customer-Churn.csv")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    model = train_model(given.telco, target="Churn", algorithm="softmax", tune=True)
    header, *lines = given.telco.read_text().splitlines()
    drawn = np.random.default_rng(0).integers(0, len(lines), given.rows)

    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
        file, results = Path(folder) / "rows.csv", {}
        file.write_text("\n".join([header, *(lines[row] for row in drawn)]))
        database.read_csv(str(file)).create_view("rows")
        sql = f'SELECT prediction, "probability_Yes" FROM ({to_sql(model)})'
        calls = {
            "Separatrix": lambda: results.update(ours=model.predict(file).probabilities[:, 1]),
            "DuckDB": lambda: results.update(database.execute(sql).fetchnumpy()),
        }
        rounds = [[seconds(call) for call in calls.values()] for _ in range(given.rounds)]
    best = np.min(rounds, axis=0)
    print(f"{given.rows:,} rows from a CSV file, {model.pipeline.dense_width:,} terms")
    print_heading("", "Seconds", "Processor seconds")
    for name, (clock, processor) in zip(calls, best, strict=True):
        print_row(name, f"{clock:.1f}", f"{processor:.1f}")
    print_row("DuckDB over Separatrix", *(f"{ratio:.2f}" for ratio in best[1] / best[0]))
    difference = np.abs(results["ours"] - results["probability_Yes"]).max()
    print(f"\nThe largest difference of a probability is {difference:.0e}.")


if __name__ == "__main__":
    main()
