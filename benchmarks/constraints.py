"""Models under `increasing` and `decreasing`, beside LightGBM under the same constraints."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import separatrix
from benchmarks.measuring import print_heading, print_row
from benchmarks.peers import servers
from benchmarks.quality import PEERS, Table, score, unpack

# By table: the columns with which the later class, in sorted order, gets likelier or less likely.
DIRECTIONS = {
    "card-default": {f"PAY_{month}": 1 for month in range(1, 7)},
    # Years of education, capital gain and hours a week.
    "adult": {"x5": 1, "x11": 1, "x13": 1},
    "telco": {"tenure": -1, "MonthlyCharges": 1},
    "shoppers": {"PageValues": 1, "BounceRates": -1, "ExitRates": -1},
}
# Falling further than this behind LightGBM's better method fails the run.
MAX_AUC_BEHIND = 0.005


def run_lightgbm(programs: Path, table: Table, directions: dict[str, int]) -> dict[str, list]:
    command = [programs / "python", "-W", "ignore", servers.HERE / "boosted_trees.py"]
    subprocess.run([*command, "--directions", json.dumps(directions)], cwd=table.folder, check=True)
    return json.loads((table.folder / "peers.json").read_text())


def run_ours(table: Table, positive: object, directions: dict[str, int]) -> tuple[float, float]:
    """The test rows' ROC AUC, and the seconds that training took."""
    started = time.perf_counter()
    model = separatrix.train(
        table.folder / "train.csv",
        target=table.target,
        positive=str(positive),
        increasing=[name for name, way in directions.items() if way > 0],
        decreasing=[name for name, way in directions.items() if way < 0],
    )
    seconds = time.perf_counter() - started
    probabilities = model.predict_proba(table.folder / "test.csv")
    return auc(table, model.card.classes, probabilities), seconds


def auc(table: Table, classes: list[object], probabilities: list[list[float]]) -> float:
    return 1 - score(table, classes, probabilities).tabarena_error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=DIRECTIONS, default=list(DIRECTIONS))
    parser.add_argument("--no-free", action="store_true", help="skip our unconstrained model")
    options = parser.parse_args()
    source = Path(os.environ.get("SEPARATRIX_TEST_DATA", ""), "quality")
    if not source.is_dir():
        parser.error("set SEPARATRIX_TEST_DATA to a folder with quality/NAME.train.csv.gz")
    programs, behind = servers.install("trees", *PEERS), []
    free_columns = () if options.no_free else ("Unconstrained: AUC", "Seconds")
    print_heading(
        "Table", "Our AUC", "Seconds", "LightGBM: basic", "Advanced", "Lead", *free_columns
    )
    with tempfile.TemporaryDirectory() as root:
        for name in dict.fromkeys(options.tables):
            table = unpack(source, Path(root, name))
            peer = run_lightgbm(programs, table, DIRECTIONS[name])
            theirs = [auc(table, peer["classes"], peer[each]) for each in ("basic", "advanced")]
            ours, seconds = run_ours(table, peer["classes"][1], DIRECTIONS[name])
            cells = [f"{ours:.4f}", f"{seconds:.1f}", *(f"{each:.4f}" for each in theirs)]
            cells.append(f"{ours - max(theirs):+.4f}")
            if not options.no_free:
                free, seconds = run_ours(table, peer["classes"][1], {})
                cells += [f"{free:.4f}", f"{seconds:.1f}"]
            print_row(name, *cells)
            behind += [name] * (ours < max(theirs) - MAX_AUC_BEHIND)
    if behind:
        raise SystemExit(f"more than {MAX_AUC_BEHIND} AUC behind LightGBM on {', '.join(behind)}")


if __name__ == "__main__":
    main()
