"""A fitted softmax regression."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from separatrix.models.arrays import Arrays, Floats, Indices
from separatrix.models.errors import ArtifactError
from separatrix.models.learning.classifier import WORK_PER_VALUE, for_each_class, stored
from separatrix.models.sparse_matrix import Matrix, Sparse


@dataclass(frozen=True, eq=False)
class SoftmaxModel:
    """A fitted softmax regression, as `fit_softmax` returns it.

    `coef` has a row for each class, but two classes have one row: the log-odds of class 1.
    """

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
    def values_per_row(self) -> int:
        return self.n_classes

    def work(self, values: int) -> int:
        return self.n_classes * (values + WORK_PER_VALUE)

    @np.errstate(all="ignore")
    def classify(self, X: Matrix) -> tuple[Indices, Floats]:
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
    def decision(self, X: Matrix) -> Floats:
        """Each row's score for each class, or with two classes its log-odds of class 1."""
        scores = self._scores(X)
        return np.ascontiguousarray(scores[0] if len(scores) == 1 else scores.T)

    @np.errstate(all="ignore")
    def class_scores(self, X: Matrix) -> Floats:
        """Each class's log-odds, or with more than two its log-probability less the mean."""
        return for_each_class(self._scores(X)).T

    def class_slopes(self) -> Floats:
        """The coefficients of `class_scores`."""
        return for_each_class(self.coef)

    def _scores(self, X: Matrix) -> Floats:
        # The shape is (classes, rows), since NumPy reduces a short first axis faster than a last.
        scores: Floats = (X @ self._by_feature).T if isinstance(X, Sparse) else self.coef @ X.T
        scores += self.intercept[:, None]
        return scores

    @cached_property
    def _by_feature(self) -> Floats:
        """A sparse row reads a few features' coefficients, which here lie side by side."""
        return np.ascontiguousarray(self.coef.T)

    def parameters(self) -> dict[str, Any]:
        """The learned values, ready for JSON."""
        return {"coef": self.coef.tolist(), "intercept": self.intercept.tolist()}

    def to_arrays(self) -> Arrays:
        """Everything needed to rebuild the model, as numeric arrays."""
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of `to_arrays`. Raises `ArtifactError` if the arrays do not fit together."""
        coef = stored(arrays, "coef", np.float64, None, None)
        if len(coef) == 2:
            raise ArtifactError("coef has two rows, but a two-class softmax model has one")
        intercept = stored(arrays, "intercept", np.float64, len(coef))
        converged = bool(stored(arrays, "converged", np.bool_))
        return cls(coef, intercept, converged, stored(arrays, "loss_curve", np.float64, None))
