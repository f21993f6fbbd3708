"""The interface of a fitted model."""

from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ..errors import ArtifactError
from .arrays import Arrays, Floats, Indices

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
    def work_per_row(self) -> int:
        """An estimate of what classifying one row costs, in multiplications."""

    def classify(self, X: Floats) -> Classified:
        """Each row's class, with the probabilities if the model has them.

        A row whose result overflows gets the class -1, and does not disturb the other rows.
        """

    def decision(self, X: Floats) -> Floats:
        """Decision values, as the estimator's `decision_function` gives them."""

    def parameters(self) -> dict[str, Any]:
        """The learned values, by name."""

    def to_arrays(self) -> Arrays:
        """Everything needed to rebuild the model, as numeric arrays."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of `to_arrays`. Raises `ArtifactError` if the arrays do not fit together."""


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
