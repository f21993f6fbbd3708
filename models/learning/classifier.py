"""The interface of a fitted model."""

from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Arrays, Floats, Indices
from separatrix.models.errors import ArtifactError
from separatrix.models.sparse_matrix import Matrix, Sparse

Classified = tuple[Indices, Floats | None]

# What handling one value costs beside a multiplication: an exponential, and passes over memory.
WORK_PER_VALUE = 50


class Classifier(Protocol):
    @property
    def n_features(self) -> int: ...

    @property
    def n_classes(self) -> int: ...

    @property
    def converged(self) -> bool: ...

    @property
    def loss_curve(self) -> Floats: ...

    @property
    def has_probabilities(self) -> bool: ...

    @property
    def values_per_row(self) -> int:
        """How many values it holds for each row while it classifies them."""

    def work(self, values: int) -> int:
        """About how many multiplications it takes to classify a row of so many stored values."""

    def classify(self, X: Matrix) -> Classified:
        """Each row's class, with the probabilities if the model has them.

        A row whose result overflows gets the class -1, and does not disturb the other rows.
        """

    def decision(self, X: Matrix) -> Floats:
        """Decision values, as the estimator's `decision_function` gives them."""

    def class_scores(self, X: Matrix) -> Floats:
        """What an explanation adds up to, for each row and class.

        With two classes that is a class's log-odds, and with more its log-probability less the
        mean over the classes. Without probabilities it is the class's decision value.
        """

    def class_slopes(self) -> Floats | None:
        """If `class_scores` is linear: each class's coefficient for each column."""

    def parameters(self) -> dict[str, Any]:
        """The learned values, by name."""

    def to_arrays(self) -> Arrays:
        """Everything needed to rebuild the model, as numeric arrays."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of `to_arrays`. Raises `ArtifactError` if the arrays do not fit together."""


def for_each_class(values: Floats) -> Floats:
    """From the log-odds of class 1, as one row, or else from a row of logarithms for each class."""
    return np.concatenate((-values, values)) if len(values) == 1 else values - values.mean(axis=0)


def stored(arrays: Arrays, name: str, dtype: type[np.generic], *shape: int | None) -> NDArray[Any]:
    """One of a stored model's arrays, checked. None in the shape allows any length but zero."""
    if name not in arrays:
        raise ArtifactError(f"the model has no array named {name}")
    array = np.asarray(arrays[name])
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if not fits or not array.size or array.dtype.kind != np.dtype(dtype).kind:
        raise ArtifactError(f"{name} has the wrong shape or type: {array.shape} of {array.dtype}")
    array = np.asarray(array, dtype, order="C")
    if not np.isfinite(array).all():
        raise ArtifactError(f"{name} holds a value that is not finite")
    if dtype is np.intp and (array < 0).any():
        raise ArtifactError(f"{name} has a value that is out of range")
    return array


def sparse_arrays(name: str, matrix: Sparse) -> Arrays:
    """A matrix with no dense columns, as `stored_matrix` reads it."""
    # A stored array may not be empty, so the first value is padding.
    return {
        f"{name}.width": np.asarray(matrix.width),
        f"{name}.counts": matrix.counts,
        f"{name}.indices": np.append(np.int32(0), matrix.indices),
        f"{name}.data": np.append(0.0, matrix.data),
    }


def stored_matrix(arrays: Arrays, name: str) -> Matrix:
    if f"{name}.width" not in arrays:
        return stored(arrays, name, np.float64, None, None)
    width = int(stored(arrays, f"{name}.width", np.intp))
    counts, indices = (stored(arrays, f"{name}.{n}", np.intp, None) for n in ("counts", "indices"))
    data = stored(arrays, f"{name}.data", np.float64, len(indices))
    if sum(counts.tolist()) != len(data) - 1 or not indices.max() < width < 2**31:
        raise ArtifactError(f"{name} has a value that is out of range")
    return Sparse.of_rows(counts, indices[1:], data[1:], width)
