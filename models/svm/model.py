"""A fitted SVM: prediction, and its form as arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import NDArray

from separatrix.models.arrays import Arrays, Floats, Indices
from separatrix.models.errors import ArtifactError
from separatrix.models.learning.classifier import (
    WORK_PER_VALUE,
    Classified,
    for_each_class,
    sparse_arrays,
    stored,
    stored_matrix,
)
from separatrix.models.parallel.threads import thread_map
from separatrix.models.sparse_matrix import Matrix, Sparse
from separatrix.models.svm.calibration import fit_line
from separatrix.models.svm.kernels import MAX_DEGREE, Gram, Kernel, KernelName, Lifted, even_slices
from separatrix.models.svm.pairs import Pairs
from separatrix.models.svm.sparse_kernels import gram_of

# Stored models name their kernel by position here, so new ones go at the end.
_KERNELS: tuple[KernelName, ...] = get_args(KernelName)
# With this few classes, one product with a mostly zero matrix is cheaper than one for each class.
_FEW_CLASSES = 6
# With this few support vector values, one row's direct distances beat a matrix product.
_FEW_VALUES = 1000
_CHUNK_ROWS = 256
_CHUNK_VALUES = 2**20


@dataclass(frozen=True, eq=False)
class SVMModel:
    """A fitted SVM. The arrays are laid out as in scikit-learn's `SVC`."""

    kernel: Kernel
    support: Indices
    support_vectors: Matrix
    n_support: Indices
    dual_coef: Floats
    intercept: Floats
    calibration: Floats | None
    """Two rows: the slopes and offsets that turn the pairs' decision values into log-odds."""
    one_against_one: bool
    hinge_loss: Floats
    dual_objective: Floats
    n_iter: Indices
    loss_curve: Floats
    converged: bool

    @property
    def n_features(self) -> int:
        return int(self.support_vectors.shape[1])

    @property
    def n_classes(self) -> int:
        return len(self.n_support)

    @property
    def has_probabilities(self) -> bool:
        return self.calibration is not None

    @property
    def values_per_row(self) -> int:
        return self.n_classes**2

    def work(self, values: int) -> int:
        vectors = 0 if self._has_weight_vectors else len(self.support)
        products = vectors + self.n_classes**2 + self.n_classes
        return products * (values + WORK_PER_VALUE)

    @cached_property
    def coef(self) -> Floats:
        """Each pair's weight vector, which means something only for the linear kernel."""
        vectors, slices = self.support_vectors, self._class_slices
        if isinstance(vectors, Sparse):
            parts = [vectors[own].column_sums(self.dual_coef[:, own].T) for own in slices]
        else:
            # A pair's coefficients sum to zero, so centring changes only the rounding error.
            moved = vectors - self._gram.origin
            parts = [moved[own].T @ self.dual_coef[:, own].T for own in slices]
        return np.ascontiguousarray(self._join_classes(parts).T)

    @property
    def margin_width(self) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(2 / np.linalg.norm(self.coef, axis=1))

    @np.errstate(all="ignore")
    def classify(self, X: Matrix) -> Classified:
        """Each row's class (-1 if it overflows), and its probabilities if the model has them."""
        return self._classify(X, self._sums(X))

    @staticmethod
    @np.errstate(all="ignore")
    def classify_chain(models: Sequence["SVMModel"], X: Matrix) -> list[Classified]:
        """Each model's `classify`, for fits to the same rows that differ only in C.

        They share most support vectors, whose kernel values are computed once.
        """
        kernel = models[0].kernel
        if kernel.name == "linear" or models[0].n_classes > _FEW_CLASSES or isinstance(X, Sparse):
            return [model.classify(X) for model in models]
        support = np.unique(np.concatenate([model.support for model in models]))
        vectors: Any = np.empty((len(support), X.shape[1]))
        coef = np.zeros((len(support), len(models), len(models[0].intercept)))
        for index, model in enumerate(models):
            own = support.searchsorted(model.support)
            vectors[own], coef[own, index] = model.support_vectors, model.coef_by_pair
        gram = Gram(kernel, vectors)
        sums = gram.product(gram.left(X), gram.right(vectors), coef.reshape(len(support), -1))
        parts = np.hsplit(sums, len(models))
        return [model._classify(X, part) for model, part in zip(models, parts, strict=True)]

    def _classify(self, X: Matrix, sums: Floats) -> Classified:
        decisions, overflowed = self._pair_decisions(X, sums)
        probabilities = None
        if self.calibration is None:
            classes = self._pairs.votes(decisions).argmax(axis=1)
        else:
            probabilities = self._pairs.couple(_log_odds(decisions, self.calibration))
            classes = probabilities.argmax(axis=1)
        if overflowed is not None:
            classes[overflowed] = -1
        return classes, probabilities

    @np.errstate(all="ignore")
    def decision(self, X: Matrix) -> Floats:
        """Decision values, as `SVMClassifier.decision_function` gives them. NaN on overflow."""
        values, overflowed = self._pair_decisions(X, self._sums(X))
        if self.n_classes == 2:
            if self.calibration is not None:
                values = _log_odds(values, self.calibration)
            values = values[:, 0]
        elif not self.one_against_one:
            if self.calibration is None:
                values = self._pairs.one_against_rest(values)
            else:
                values = np.log(self._pairs.couple(_log_odds(values, self.calibration)))
        if overflowed is not None:
            values[overflowed] = np.nan
        return values

    @np.errstate(all="ignore")
    def class_scores(self, X: Matrix) -> Floats:
        """Each class's log-odds, log-probability less the mean, or else its decision value."""
        if self.n_classes == 2:
            return for_each_class(self.decision(X)[None]).T
        values, _ = self._pair_decisions(X, self._sums(X))
        if self.calibration is None:
            return self._pairs.one_against_rest(values)
        probabilities = self._pairs.couple(_log_odds(values, self.calibration))
        return for_each_class(np.log(np.maximum(probabilities.T, np.finfo(float).tiny))).T

    def class_slopes(self) -> Floats | None:
        """The coefficients of `class_scores`, which only a linear SVM of two classes has."""
        if self.n_classes > 2 or not self._has_weight_vectors:
            return None
        return for_each_class(self.coef * (1 if self.calibration is None else self.calibration[0]))

    @np.errstate(all="ignore")
    def calibrated_on(self, X: Matrix, y: Indices, weights: Floats | None) -> Self:
        """The model with probabilities, from rows of every class that it was not fitted on."""
        decisions, _ = self._pair_decisions(X, self._sums(X))
        weights, lines = np.ones(len(y)) if weights is None else weights, []
        for pair, classes in enumerate(
            zip(self._pairs.positive, self._pairs.negative, strict=True)
        ):
            rows = np.flatnonzero((y == classes[0]) | (y == classes[1]))
            signs = np.where(y[rows] == classes[0], 1.0, -1.0)
            lines.append(fit_line(decisions[rows, pair], signs, weights[rows]))
        return replace(self, calibration=np.array(lines).T)

    def parameters(self) -> dict[str, Any]:
        """The learned values. Intercepts, losses, objectives and margins are one for each pair."""
        vectors = "support", "support_vectors", "n_support", "dual_coef"
        by_pair = "intercept", "hinge_loss", "dual_objective"
        values = {name: getattr(self, name) for name in (*vectors, *by_pair)}
        values["gamma"] = self.kernel.gamma
        if self._has_weight_vectors:
            values |= {"coef": self.coef, "margin_width": self.margin_width}
        return values

    def to_arrays(self) -> Arrays:
        """Everything needed to rebuild the model, as numeric arrays."""
        values: dict[str, Any] = {"kernel": _KERNELS.index(self.kernel.name)}
        values |= {name: getattr(self.kernel, name) for name in ("gamma", "degree", "coef0")}
        values |= {f.name: getattr(self, f.name) for f in fields(self) if f.name != "kernel"}
        if isinstance(self.support_vectors, Sparse):
            del values["support_vectors"]
            values |= sparse_arrays("support_vectors", self.support_vectors)
        return {name: np.asarray(value) for name, value in values.items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The inverse of `to_arrays`. Raises `ArtifactError` if the arrays do not fit together."""
        n_support = stored(arrays, "n_support", np.intp, None)
        vectors = stored_matrix(arrays, "support_vectors")
        n_classes, n_vectors = len(n_support), len(vectors)
        n_pairs = n_classes * (n_classes - 1) // 2
        if n_classes < 2 or sum(n_support.tolist()) != n_vectors:
            raise ArtifactError("the SVM's n_support does not match its support_vectors")
        code, degree = (int(stored(arrays, name, np.intp)) for name in ("kernel", "degree"))
        gamma, coef0 = (float(stored(arrays, name, np.float64)) for name in ("gamma", "coef0"))
        if code >= len(_KERNELS) or degree > MAX_DEGREE or gamma <= 0:
            raise ArtifactError("the SVM's kernel, degree or gamma is out of range")
        calibration = None
        if "calibration" in arrays:
            calibration = stored(arrays, "calibration", np.float64, 2, n_pairs)
            if (calibration[0] <= 0).any():
                raise ArtifactError("the SVM's calibration has a slope that is not positive")
        return cls(
            kernel=Kernel(_KERNELS[code], gamma, degree, coef0),
            support=stored(arrays, "support", np.intp, n_vectors),
            support_vectors=vectors,
            n_support=n_support,
            dual_coef=stored(arrays, "dual_coef", np.float64, n_classes - 1, n_vectors),
            intercept=stored(arrays, "intercept", np.float64, n_pairs),
            calibration=calibration,
            one_against_one=bool(stored(arrays, "one_against_one", np.bool_)),
            hinge_loss=stored(arrays, "hinge_loss", np.float64, n_pairs),
            dual_objective=stored(arrays, "dual_objective", np.float64, n_pairs),
            n_iter=stored(arrays, "n_iter", np.intp, n_pairs),
            loss_curve=stored(arrays, "loss_curve", np.float64, None),
            converged=bool(stored(arrays, "converged", np.bool_)),
        )

    def _pair_decisions(self, X: Matrix, sums: Floats) -> tuple[Floats, NDArray[np.bool_] | None]:
        """Each pair's decision value, and the rows that overflowed, if any. Those hold zeros."""
        decisions = sums + self.intercept
        # An overflow can vanish inside exp or tanh, so the rows' own norms are looked at too.
        norms = X.squared_norms() if isinstance(X, Sparse) else np.vecdot(X, X)
        if math.isfinite(np.vdot(decisions, decisions) + np.vdot(norms, norms)):
            return decisions, None
        finite = np.isfinite(decisions.sum(axis=1) + norms)
        decisions[~finite] = 0
        return decisions, ~finite

    def _sums(self, X: Matrix) -> Floats:
        """Decision values before the intercept. A kernel value serves every pair that needs it."""
        if self._has_weight_vectors:
            return X @ self.coef.T
        vectors = self.support_vectors
        if isinstance(vectors, Sparse):
            X = X if isinstance(X, Sparse) else Sparse.of_array(X)
        elif isinstance(X, Sparse):
            parts = even_slices(len(X), max(1, _CHUNK_VALUES // X.shape[1]))
            return np.concatenate([self._sums(X[rows].toarray()) for rows in parts])
        elif len(X) == 1 and self._is_small_rbf:
            differences = vectors - X
            distances = np.vecdot(differences, differences)
            return np.asarray(np.exp(-self.kernel.gamma * distances).dot(self.coef_by_pair)[None])
        left = self._gram.left(X)
        if self.kernel.name == "linear":
            return self._kernel_sums(left) + self._origin_sums
        return self._kernel_sums(left)

    @cached_property
    def _origin_sums(self) -> Floats:
        """What moving the origin takes from the sums of the linear kernel."""
        products = self._gram.origin_products(self._right)[None]
        return self._join_classes(
            [products[:, own] @ self.dual_coef[:, own].T for own in self._class_slices]
        )

    def _kernel_sums(self, left: Lifted) -> Floats:
        if self.n_classes <= _FEW_CLASSES:
            return self._gram.product(left, self._right, self.coef_by_pair)
        sums = np.empty((len(left), len(self._pairs)))
        chunk = max(1, min(_CHUNK_ROWS, _CHUNK_VALUES // self.n_classes**2))

        def fill(rows: slice) -> None:
            parts = [
                self._gram.product(left[rows], right, self.dual_coef[:, own].T)
                for own, right in zip(self._class_slices, self._right_by_class, strict=True)
            ]
            sums[rows] = self._join_classes(parts)

        thread_map(fill, even_slices(len(left), chunk))
        return sums

    def _join_classes(self, parts: list[Floats]) -> Floats:
        """Add up each pair's two halves. `parts[c]` has a column for each row of `dual_coef`."""
        pairs, stacked = self._pairs, np.stack(parts, axis=1)
        positive = stacked[:, pairs.positive, pairs.positive_row]
        return np.asarray(positive + stacked[:, pairs.negative, pairs.negative_row])

    @cached_property
    def _is_small_rbf(self) -> bool:
        small = self.support_vectors.size <= _FEW_VALUES and self.n_classes <= _FEW_CLASSES
        return small and self.kernel.name == "rbf"

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs(self.n_classes)

    @cached_property
    def _gram(self) -> Gram:
        return gram_of(self.kernel, self.support_vectors)

    @cached_property
    def _right(self) -> Lifted:
        return self._gram.right(self.support_vectors)

    @cached_property
    def _right_by_class(self) -> list[Lifted]:
        return [self._right[own] for own in self._class_slices]

    @cached_property
    def _has_weight_vectors(self) -> bool:
        """On sparse rows of many classes, a vector for each pair would dwarf the model."""
        small = len(self._pairs) * self.n_features <= max(_CHUNK_VALUES, self.support_vectors.size)
        is_dense = not isinstance(self.support_vectors, Sparse)
        return self.kernel.name == "linear" and (small or is_dense)

    @cached_property
    def _class_slices(self) -> list[slice]:
        ends = np.cumsum(self.n_support)
        return [slice(end - count, end) for end, count in zip(ends, self.n_support, strict=True)]

    @cached_property
    def coef_by_pair(self) -> Floats:
        labels = np.repeat(np.arange(self.n_classes), self.n_support)[:, None]
        parts = [self.dual_coef.T * (labels == label) for label in range(self.n_classes)]
        return np.ascontiguousarray(self._join_classes(parts))


def _log_odds(decisions: Floats, calibration: Floats) -> Floats:
    return np.asarray(decisions * calibration[:1] + calibration[1:])
