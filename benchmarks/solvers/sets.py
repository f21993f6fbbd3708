"""The data: five public sets where they can be found, and generated ones anywhere."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale

from models.base.arrays import Floats, Indices
from models.tables import Limits, ReadOptions, read_table

# Each one's file and target. Without a name, the target is the format's own or the last column.
PUBLIC = {
    "spambase": ("spambase.arff", None),
    "pendigits": ("pendigits.arff", None),
    "magic": ("magic04.data", None),
    "letter": ("letter-recognition.data", "lettre"),
    "a9a": ("a9a", None),
}
GENERATED = {
    "two-class": {"n_samples": 5000, "n_features": 30, "n_informative": 10, "flip_y": 0.05},
    "eight-class": {"n_samples": 6000, "n_features": 20, "n_informative": 12, "n_classes": 8},
    "noisy": {"n_samples": 10_000, "n_features": 20, "flip_y": 0.1},
    "100k": {"n_samples": 100_000, "n_features": 20, "n_informative": 10, "n_classes": 2},
    "250k": {"n_samples": 250_000, "n_features": 20, "n_informative": 10, "n_classes": 3},
    "1m": {"n_samples": 1_000_000, "n_features": 20, "n_informative": 10, "n_classes": 3},
    "wide": {"n_samples": 4000, "n_features": 5000, "n_informative": 100, "n_classes": 20},
}
EVERYDAY = [*PUBLIC, "two-class", "eight-class"]
LIMITS = Limits(
    max_unpacked_mb=100, max_rows=10**5, max_columns=200, max_cells=10**7, max_json_depth=1
)


@dataclass(frozen=True, eq=False)
class DataSet:
    name: str
    X: Floats
    y: Indices
    n_classes: int

    def __str__(self) -> str:
        return f"{self.name} ({len(self.X):,} x {self.X.shape[1]:,}, {self.n_classes} classes)"


def public_folder() -> Path | None:
    root = os.environ.get("SEPARATRIX_TEST_DATA")
    return Path(root, "bench") if root and Path(root, "bench").is_dir() else None


@cache
def load(name: str) -> DataSet:
    """Dense and standardised."""
    if name in PUBLIC:
        X, labels = _read(*PUBLIC[name])
    else:
        X, labels = make_classification(**GENERATED[name], random_state=0)
    classes, y = np.unique(labels, return_inverse=True)
    return DataSet(name, np.ascontiguousarray(scale(X)), y, len(classes))


def _read(file: str, target: str | None) -> tuple[Floats, Indices]:
    table = read_table(public_folder() / file, ReadOptions(), LIMITS)
    columns = {column.name: column for column in table.columns}
    labels = columns.pop(target or table.target or table.columns[-1].name).text().codes
    return np.column_stack([column.numbers()[0] for column in columns.values()]), labels
