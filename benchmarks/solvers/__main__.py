"""Prints a Markdown table for each kind of work."""

import argparse
import os
from functools import partial
from importlib.metadata import version

from benchmarks.solvers import softmax, svm
from benchmarks.solvers.report import print_table
from benchmarks.solvers.sets import EVERYDAY, GENERATED, PUBLIC, SPARSE, load, public_folder

DUAL = "dual objective"
# Each table's title, what it compares, its race and its sets.
WORK = {
    "fit": ("SVM fit, against `SVC`", DUAL, svm.fit, EVERYDAY),
    "intelex": ("SVM fit, against scikit-learn-intelex", DUAL, svm.intelex, EVERYDAY),
    "hard": ("Hard cases, against `SVC`", DUAL, svm.hard, ["noisy", "spambase", "magic"]),
    "probabilities": (
        "SVM fit with probabilities, against `CalibratedClassifierCV`",
        f"{DUAL}; training log loss",
        svm.probabilities,
        EVERYDAY,
    ),
    "grid": ("A 5 x 5 grid in 5 folds, against `GridSearchCV`", "best score", svm.grid, None),
    "predict": ("SVM batch prediction, against `SVC`", "accuracy", svm.predict, EVERYDAY),
    "softmax": ("Softmax fit, against `LogisticRegression`", "objective", softmax.fit, EVERYDAY),
    "sparse-softmax": (
        "Sparse softmax, against `LogisticRegression`",
        "objective",
        softmax.fit,
        SPARSE,
    ),
    "sparse-svm": ("Sparse SVM fit, against `SVC`", DUAL, svm.sparse, ["sparse-a9a", "sms"]),
    "svm-scale": ("SVM at scale, against `SVC`", DUAL, svm.scale, ["100k"]),
    "softmax-scale": ("Softmax at scale", "objective", softmax.fit, ["250k", "1m", "wide"]),
}
OWN, OWN_SETS = "softmax-solvers", ["magic", "letter", "forty-class", "wide", "sms"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks.solvers", description=__doc__)
    parser.add_argument("--work", nargs="+", choices=[*WORK, OWN], default=[*WORK, OWN])
    parser.add_argument(
        "--sets", nargs="+", choices=[*PUBLIC, *SPARSE, *GENERATED], help="only these"
    )
    parser.add_argument("--slow", action="store_true", help="add the peers that take minutes")
    chosen = parser.parse_args()

    packages = ["numpy", "scikit-learn", *["scikit-learn-intelex"] * svm.HAS_INTELEX]
    print(f"{os.cpu_count()} cores;", ", ".join(f"{name} {version(name)}" for name in packages))
    wanted = set(chosen.sets or [*PUBLIC, *SPARSE, *GENERATED])
    if public_folder() is None:
        print("\nThe public sets are skipped: SEPARATRIX_TEST_DATA has no folder named bench.")
        wanted -= {*PUBLIC, *SPARSE}
    if not chosen.slow:
        print("\nLeft for `--slow`: probabilities on a9a, and `SVC` on 100,000 rows.")

    for work in chosen.work:
        if work == OWN:
            softmax.print_own_races([load(name) for name in OWN_SETS if name in wanted])
            continue
        title, measure, run, sets = WORK[work]
        if work == "intelex" and not svm.HAS_INTELEX:
            print("\nscikit-learn-intelex is skipped: it is not installed.")
            continue
        if work == "grid":
            sets = ["spambase" if "spambase" in wanted else "two-class"]
        elif work == "probabilities" and not chosen.slow:
            sets = [name for name in sets if name != "a9a"]
        elif work == "svm-scale":
            run = partial(run, with_peer=chosen.slow)
        rows = (row for name in sets if name in wanted for row in run(load(name)))
        print_table(title, measure, rows)


if __name__ == "__main__":
    main()
