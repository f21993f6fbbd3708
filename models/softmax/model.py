"""A fitted softmax regression."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..base.arrays import Arrays, Floats, Indices
from ..base.classifier import WORK_PER_VALUE
from ..errors import ArtifactError


@dataclass(frozen=True, eq=False)
class SoftmaxModel:
    """`coef` has a row for each class. Two classes have one row, the log-odds of class 1."""

    coef: Floats
    intercept: Floats
    converged: bool
    loss_curve: Floats

    @property
    def n_features(self) -> int:
        return int(self.coef.shape[1])

    @property
    def n_classes(self) -> int:
        return max(2, len(self.coef))

    @property
    def n_iter(self) -> int:
        """The loss curve has the starting point, then an entry for each step."""
        return len(self.loss_curve) - 1

    @property
    def has_probabilities(self) -> bool:
        return True

    @property
    def work_per_row(self) -> int:
        return self.n_classes * (self.n_features + WORK_PER_VALUE)

    @np.errstate(all="ignore")
    def classify(self, X: Floats) -> tuple[Indices, Floats]:
        """Each row's class and probabilities; -1 and zeros for a row that overflows."""
        scores = self._scores(X)
        if len(scores) == 1:
            scores = np.concatenate((np.zeros(scores.shape), scores))
        finite = np.isfinite(scores)
        scores -= scores.max(axis=0)
        probabilities = np.exp(scores, out=scores)
        probabilities /= probabilities.sum(axis=0)
        classes = probabilities.argmax(axis=0)
        if np.count_nonzero(finite) < finite.size:
            overflowed = ~finite.all(axis=0)
            classes[overflowed] = -1
            probabilities[:, overflowed] = 0
        return classes, np.ascontiguousarray(probabilities.T)

    @np.errstate(all="ignore")
    def decision(self, X: Floats) -> Floats:
        scores = self._scores(X)
        return np.ascontiguousarray(scores[0] if len(scores) == 1 else scores.T)

    def _scores(self, X: Floats) -> Floats:
        # Classes by rows: NumPy reduces across long rows far faster than along short ones.
        scores: Floats = self.coef @ X.T
        scores += self.intercept[:, None]
        return scores

    def parameters(self) -> dict[str, Any]:
        """The learned values, ready for JSON."""
        return {"coef": self.coef.tolist(), "intercept": self.intercept.tolist()}

    def to_arrays(self) -> Arrays:
        return {
            "coef": self.coef,
            "intercept": self.intercept,
            "converged": np.array(self.converged),
            "loss_curve": self.loss_curve,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        coef = _stored(arrays, "coef", np.float64, ndim=2)
        intercept = _stored(arrays, "intercept", np.float64, ndim=1)
        converged = _stored(arrays, "converged", np.bool_, ndim=0)
        loss_curve = _stored(arrays, "loss_curve", np.float64, ndim=1)
        if len(coef) == 2:
            raise ArtifactError("coef has two rows, but a two-class softmax model has one")
        if len(intercept) != len(coef):
            raise ArtifactError(f"coef has {len(coef)} rows, but intercept has {len(intercept)}")
        return cls(coef, intercept, bool(converged), loss_curve)


def _stored(arrays: Arrays, name: str, dtype: type[np.generic], ndim: int) -> Any:
    if name not in arrays:
        raise ArtifactError(f"the softmax model lacks the array {name}")
    array = arrays[name]
    if array.dtype.type is not dtype or array.ndim != ndim or array.size == 0:
        raise ArtifactError(
            f"{name} must be a non-empty {ndim}-dimensional array of {np.dtype(dtype)}, "
            f"not {array.dtype} of shape {array.shape}"
        )
    if not np.isfinite(array).all():
        raise ArtifactError(f"{name} holds a value that is not finite")
    return np.asarray(array, dtype, order="C")
