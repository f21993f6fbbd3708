"""The data: five public sets where they can be found, and generated ones anywhere."""

import csv
import os
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file, make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import scale

from separatrix.models.arrays import Floats, Indices
from separatrix.models.sparse_matrix import Matrix, Sparse
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table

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
    "forty-class": {
        "n_samples": 8000,
        "n_informative": 60,
        "n_features": 150,
        "n_redundant": 90,
        "n_classes": 40,
        "class_sep": 2,
    },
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
    X: Any
    """An array, or SciPy's sparse matrix."""
    y: Indices
    n_classes: int

    def __str__(self) -> str:
        return f"{self.name} ({len(self.y):,} x {self.X.shape[1]:,}, {self.n_classes} classes)"

    @cached_property
    def rows(self) -> Matrix:
        """X as our solvers take it."""
        return self.X if isinstance(self.X, np.ndarray) else Sparse.of_scipy(self.X)


def public_folder() -> Path | None:
    root = os.environ.get("SEPARATRIX_TEST_DATA")
    return Path(root, "bench") if root and Path(root, "bench").is_dir() else None


def _tf_idf(name: str) -> tuple[Any, list[str]]:
    with (public_folder().with_name("text") / f"{name}.train.csv").open(encoding="utf-8") as file:
        _, *rows = csv.reader(file)
    vectorizer = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))
    return vectorizer.fit_transform(text for text, _ in rows), [label for _, label in rows]


SPARSE = {
    "sparse-a9a": lambda: load_svmlight_file(public_folder() / "a9a"),
    "sms": partial(_tf_idf, "sms"),
    "banking77": partial(_tf_idf, "banking77"),
}


@cache
def load(name: str) -> DataSet:
    """Dense and standardised, unless it is one of `SPARSE`."""
    if name in SPARSE:
        X, labels = SPARSE[name]()
        classes, y = np.unique(labels, return_inverse=True)
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return DataSet(name, X, y, len(classes))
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
