"""Models trained from a file and its target alone, beside LightGBM and CatBoost."""

import argparse
import csv
import gzip
import json
import math
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import text, tuned_serving
from benchmarks.measuring import print_heading, print_row
from benchmarks.peers import servers
from tests.harness import Server, codes, ok

PEERS = ("lightgbm==4.7.*", "catboost==1.2.10", "mlserver-lightgbm==1.7.1", *servers.MLSERVER)
PARTS = ("tables", "tabarena", "text", "embedding", "sparse")
SERVED = ("adult", "telco")
SMALLEST_PROBABILITY = 1e-15
OUR_COLUMNS = ("Table", "Our model", "Log loss", "Errors", "Seconds", "Cut short", "Reported, SE")
PEER_COLUMNS = ("LightGBM: log loss", "Errors", "CatBoost: log loss", "Errors", "Seconds")
TABARENA_PEERS = ("CatBoost", "AutoGluon 1.4")
# Columns made from pairs give nearly all of its answer, so it would swamp the mean of the others.
TABARENA_APART = "polish_companies_bankruptcy"
# A reported score further than this from the test file's fails the run.
MAX_STANDARD_ERRORS = 3
RATIOS = ("Log loss / LightGBM's", "Errors / LightGBM's", "Seconds / CatBoost's")


@dataclass(frozen=True)
class Table:
    """`folder` holds train.csv, and test.csv without its target."""

    folder: Path
    target: str
    test_labels: list[str]
    complete_row: dict[str, str]


@dataclass(frozen=True)
class Score:
    log_loss: float
    error_rate: float
    tabarena_error: float
    """1 - ROC AUC for two classes, and otherwise the log loss."""

    def cells(self) -> tuple[str, str]:
        return f"{self.log_loss:.4f}", f"{self.error_rate:.2%}"


def unpack(source: Path, folder: Path) -> Table:
    train, test = (source / f"{folder.name}.{part}.csv.gz" for part in ("train", "test"))
    folder.mkdir()
    (folder / "train.csv").write_bytes(gzip.decompress(train.read_bytes()))
    with gzip.open(test, "rt", newline="") as file:
        heading, *rows = csv.reader(file, skipinitialspace=True)
    with (folder / "test.csv").open("w", newline="") as file:
        csv.writer(file).writerows(row[:-1] for row in (heading, *rows))
    complete = next((row for row in rows if not {"", "?"} & set(row)), rows[0])
    features = dict(zip(heading[:-1], complete[:-1], strict=True))
    return Table(folder, heading[-1], [row[-1] for row in rows], features)


def label_key(label: object) -> float | str:
    """The same for a cell and for the class that it was read as: +1 and 1, TRUE and true."""
    try:
        return float(str(label))
    except ValueError:
        return str(label).casefold()


def score(table: Table, classes: list[object], probabilities: list[list[float]]) -> Score:
    """A test row of a class that training lacked counts as wrong, at the smallest probability."""
    labels, known = ([label_key(each) for each in side] for side in (table.test_labels, classes))
    if not set(known) & set(labels):
        raise RuntimeError(f"none of the classes {classes} is in the test file")
    is_true = np.array([[label == each for each in known] for label in labels])
    given = np.array(probabilities)
    of_truth = np.maximum((given * is_true).sum(axis=1), SMALLEST_PROBABILITY)
    is_right = is_true[np.arange(len(given)), given.argmax(axis=1)]
    log_loss = -np.log(of_truth).mean()
    error = 1 - roc_auc_score(is_true[:, 1], given[:, 1]) if len(classes) == 2 else log_loss
    return Score(log_loss, 1 - is_right.mean(), error)


def run_ours(server: Server, table: Table) -> tuple[dict[str, Any], Score, float]:
    """The version, its test score, and the seconds from the upload to a first prediction."""
    name, test = table.folder.name, (table.folder / "test.csv").read_bytes()
    first_row = b"".join(test.splitlines(keepends=True)[:2])
    started = time.perf_counter()
    version = server.train_on(table.folder / "train.csv", name=name, target=table.target)
    ok(server.upload("/predict_proba", first_row, model=name))
    seconds = time.perf_counter() - started
    reply = ok(server.upload("/predict_proba", test, model=name))
    return version, score(table, reply["classes"], reply["probabilities"]), seconds


def run_peers(programs: Path, table: Table, *, save: bool) -> dict[str, Any]:
    command = [programs / "python", "-W", "ignore", servers.HERE / "boosted_trees.py"]
    subprocess.run([*command, *["--save"] * save], cwd=table.folder, check=True)
    return json.loads((table.folder / "peers.json").read_text())


def describe(version: dict[str, Any]) -> str:
    def one(member: dict[str, Any]) -> str:
        weight = f"{member['weight']:g} " if "weight" in member else ""
        parts = [member["params"].get("kernel"), member.get("basis", "none")]
        return f"{weight}{member['algorithm']} ({', '.join(filter(None, parts))})"

    return " + ".join(map(one, version.get("blend") or [version]))


def standard_errors(metrics: dict[str, Any], accuracy: float, rows: int) -> float:
    """How far the reported accuracy is above the test file's, counting both samples."""
    samples = [(metrics["accuracy"], metrics["rows"]), (accuracy, rows)]
    variance = sum(share * (1 - share) / size for share, size in samples)
    return (metrics["accuracy"] - accuracy) / math.sqrt(variance) if variance else 0.0


def print_summary(ratios: dict[str, tuple[float, float, float]]) -> None:
    print_heading("", "Geometric mean", "Median table", "Worst table")
    for title, values in zip(RATIOS, zip(*ratios.values(), strict=True), strict=True):
        worst, name = max(zip(values, ratios, strict=True))
        print_row(
            title, f"{geometric_mean(values):.3f}", f"{median(values):.3f}", f"{worst:.3f} ({name})"
        )


def parse_options() -> tuple[argparse.Namespace, Path]:
    parser = argparse.ArgumentParser(description=__doc__)
    source = Path(os.environ.get("SEPARATRIX_TEST_DATA", ""), "quality")
    names = sorted(file.name.split(".")[0] for file in source.glob("*.train.csv.gz"))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tables", nargs="+", choices=names, default=names)
    parser.add_argument("--texts", nargs="+", default=text.EMBEDDED, help="of the part embedding")
    parser.add_argument("--no-peers", action="store_true", help="print our side alone")
    parser.add_argument("--no-serving", action="store_true", help="skip requests a second")
    parser.add_argument("--rounds", type=int, default=3, help="of serving")
    parser.add_argument("--seconds", type=int, default=2, help="of each measurement of serving")
    options = parser.parse_args()
    if not names and options.parts != ["sparse"]:
        parser.error("set SEPARATRIX_TEST_DATA to a folder with quality/NAME.train.csv.gz")
    return options, source


def main() -> None:
    options, source = parse_options()
    runs_peers = not options.no_peers and {"tables", "text"} & {*options.parts}
    programs, gaps = servers.install("trees", *PEERS) if runs_peers else None, {}
    if "tables" in options.parts:
        gaps |= compare_tables(options, source, programs)
    if "tabarena" in options.parts:
        gaps |= compare_tabarena(source.with_name("tabarena"))
    if "text" in options.parts:
        text.compare_texts(source.with_name("text"), programs, options.rounds, options.seconds)
    if "embedding" in options.parts:
        text.measure_embedding(source.with_name("text"), options.texts)
    if "sparse" in options.parts:
        text.measure_sparse()
    if far := [name for name, gap in gaps.items() if abs(gap) > MAX_STANDARD_ERRORS]:
        raise SystemExit(f"the reported accuracy is far from the test file's on {', '.join(far)}")


def compare_tabarena(source: Path) -> dict[str, float]:
    """Errors over those of TabArena's LightGBM. Returns each table's `standard_errors`."""
    with (source / "published.csv").open(newline="") as file:
        published = {row["dataset"]: row for row in csv.DictReader(file)}
    ratios, gaps = {}, {}
    print_heading("Table", "Our model", "Seconds", "Reported, SE", "Ours", *TABARENA_PEERS)
    with tempfile.TemporaryDirectory() as root, Server(Path(root, "data")) as server:
        for name, errors in published.items():
            table = unpack(source, Path(root, name))
            version, ours, seconds = run_ours(server, table)
            gaps[name] = standard_errors(
                version["metrics"], 1 - ours.error_rate, len(table.test_labels)
            )
            own = [ours.tabarena_error, *(float(errors[peer]) for peer in TABARENA_PEERS)]
            ratios[name] = [error / float(errors["LightGBM"]) for error in own]
            cells = describe(version), f"{seconds:.1f}", f"{gaps[name]:+.1f}"
            print_row(name, *cells, *(f"{ratio:.3f}" for ratio in ratios[name]))
    columns = list(zip(*(ratios[name] for name in ratios if name != TABARENA_APART), strict=True))
    for title, summary in ("Geometric mean", geometric_mean), ("Worst", max):
        print_row(f"{title}, without Polish", "", "", "", *(f"{summary(c):.3f}" for c in columns))
    return gaps


def compare_tables(
    options: argparse.Namespace, source: Path, programs: Path | None
) -> dict[str, float]:
    """Returns each table's `standard_errors`."""
    ratios, gaps, served = {}, {}, []
    print_heading(*OUR_COLUMNS, *(PEER_COLUMNS + RATIOS if programs else ()))
    with tempfile.TemporaryDirectory() as root:
        with Server(Path(root, "data")) as server:
            for name in dict.fromkeys(options.tables):
                table = unpack(source, Path(root, name))
                is_served = name in SERVED and not options.no_serving
                version, ours, seconds = run_ours(server, table)
                gaps[name] = gap = standard_errors(
                    version["metrics"], 1 - ours.error_rate, len(table.test_labels)
                )
                cut_short = "yes" if "search_cut_short" in codes(version) else "no"
                cells = [name, describe(version), *ours.cells(), f"{seconds:.1f}", cut_short]
                cells.append(f"{gap:+.1f}")
                peers = run_peers(programs, table, save=is_served) if programs else {}
                if peers:
                    lightgbm, catboost = (
                        score(table, peers["classes"], peers[each])
                        for each in ("lightgbm", "catboost")
                    )
                    ratios[name] = (
                        ours.log_loss / lightgbm.log_loss,
                        ours.error_rate / lightgbm.error_rate,
                        seconds / peers["catboost_seconds"],
                    )
                    cells += [*lightgbm.cells(), *catboost.cells()]
                    cells.append(f"{peers['catboost_seconds']:.1f}")
                    cells += [f"{ratio:.3f}" for ratio in ratios[name]]
                print_row(*cells)
                if is_served:
                    numbers = {f["name"] for f in version["features"] if f["type"] == "number"}
                    categories = peers.get("categories", {})
                    served.append(
                        tuned_serving.Served(table.folder, table.complete_row, numbers, categories)
                    )
        if ratios:
            print_summary(ratios)
        if served:
            tuned_serving.compare(
                served, server.data_dir, programs, options.rounds, options.seconds
            )
    return gaps


if __name__ == "__main__":
    main()
