"""What both estimators share: checking input, encoding labels, weights and warnings."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar, Generic, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from separatrix.models.arrays import Floats, Indices
from separatrix.models.errors import ModelError, NumericalError
from separatrix.models.learning.learner import Chain, Learner, M, P
from separatrix.models.learning.params import class_index, row_weights
from separatrix.models.progress import Progress
from separatrix.models.sparse_matrix import Matrix, Sparse


class Estimator(ClassifierMixin, BaseEstimator, ABC, Generic[P, M]):  # type: ignore[misc]
    """A subclass is a dataclass with the fields of its learner's parameters."""

    _learner: ClassVar[Learner[Any, Any]]
    _convergence_advice: ClassVar[str] = "Raise max_iter or tol, lower C, or scale the features."

    model_: M
    classes_: NDArray[Any]

    @abstractmethod
    def _set_attributes(self, model: M, rows: Indices) -> None:
        """Set the algorithm's own attributes. `rows` are those of X with a positive weight."""

    def _gives_probabilities(self) -> bool:
        """Whether `predict_proba` exists. May raise `AttributeError` to say why it does not."""
        return True

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows X, dense or sparse, and their labels y.

        A row of weight 2 counts as two rows. A class with no weight is never predicted.
        """
        features, labels = validate_data(
            self, X, y, accept_sparse="csr", dtype=np.float64, order="C"
        )
        check_classification_targets(labels)
        classes, indices = np.unique(labels, return_inverse=True)
        class_weight, unweighted = _split_class_weight(self.get_params()["class_weight"], classes)
        params = self._checked_params(class_weight)
        weights = _checked_weights(sample_weight, len(labels))
        used = ~unweighted[indices] if weights is None else ~unweighted[indices] & (weights > 0)
        features, rows = _as_matrix(features), np.flatnonzero(used)
        if not used.all():
            features, indices = features[rows], indices[rows]
            weights = None if weights is None else weights[rows]
        weights = row_weights(indices, classes, params.class_weight, weights)

        present = np.unique(indices)
        if len(present) < 2:
            found = f"one class: {classes[present[0]]}" if len(present) else "none with any weight"
            raise ModelError(f"training needs two classes or more, but got {found}")
        self.classes_ = classes
        chain = Chain(features, indices, [params], weights)
        self.model_ = self._learner.fit(chain, len(classes), params, Progress())
        self._set_attributes(self.model_, rows)
        self.converged_ = self.model_.converged
        self.loss_curve_ = self.model_.loss_curve
        if not self.converged_:
            message = f"{type(self).__name__} did not converge. {self._convergence_advice}"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Each row's label."""
        indices, _ = self._classify(X)
        return self.classes_[indices]

    @available_if(lambda self: self._gives_probabilities())  # type: ignore[untyped-decorator]
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each row's probabilities, in the order of `classes_`."""
        _, probabilities = self._classify(X)
        if probabilities is None:
            raise ModelError("this model was fitted without probabilities; fit it again")
        return probabilities

    @available_if(lambda self: self._gives_probabilities())  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    def decision_function(self, X: ArrayLike) -> Floats:
        """Decision values. With two classes there is one a row, positive for `classes_[1]`."""
        features = self._checked_rows(X)
        values = self.model_.decision(features)
        _refuse_overflow(np.asarray(~np.isfinite(values).reshape(len(values), -1).all(axis=1)))
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __getstate__(self) -> dict[str, Any]:
        """`model_` is pickled as plain arrays, so that a pickle names none of our inner modules."""
        state = dict(super().__getstate__())
        if "model_" in state:
            state["model_"] = dict(self.model_.to_arrays())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "model_" in state:
            state = state | {"model_": self._learner.model_type.from_arrays(state["model_"])}
        super().__setstate__(state)

    def _classify(self, X: ArrayLike) -> tuple[Indices, Floats | None]:
        features = self._checked_rows(X)
        indices, probabilities = self.model_.classify(features)
        _refuse_overflow(indices < 0)
        return indices, probabilities

    def _checked_rows(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self)
        return _as_matrix(
            validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        )

    def _checked_params(self, class_weight: object) -> Any:
        values = self.get_params() | {"class_weight": class_weight}
        seed = values["random_state"]
        if seed is None or isinstance(seed, np.random.RandomState):
            values["random_state"] = check_random_state(seed).randint(2**31 - 1)
        try:
            return self._learner.params_type.model_validate(values)
        except ValidationError as error:
            causes = (": ".join([*map(str, e["loc"][:1]), e["msg"]]) for e in error.errors())
            raise ModelError("; ".join(causes)) from None


def _as_matrix(X: Any) -> Matrix:
    return np.asarray(X) if isinstance(X, np.ndarray) else Sparse.of_scipy(X)


def _split_class_weight(given: object, classes: NDArray[Any]) -> tuple[object, NDArray[np.bool_]]:
    """The positive weights, and which classes have a weight of zero.

    As in scikit-learn, a weight for an absent class is an error only if some class has none.
    """
    unweighted = np.zeros(len(classes), bool)
    if not isinstance(given, Mapping):
        return given, unweighted
    places = {key: class_index(str(key), classes) for key in given}
    is_complete = len({*places.values()} - {None}) == len(classes)
    positive = {}
    for key, weight in given.items():
        if places[key] is not None and isinstance(weight, Real) and weight == 0:
            unweighted[places[key]] = True
        elif places[key] is not None or not is_complete:
            positive[key] = weight
    return positive, unweighted


def _checked_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights: Floats = check_array(
        sample_weight, dtype=np.float64, ensure_2d=False, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ModelError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows")
    if (weights < 0).any():
        raise ModelError("sample_weight must not be negative")
    if not weights.any():
        raise ModelError("every sample_weight is zero; at least one weight must be positive")
    return weights


def _refuse_overflow(overflowed: NDArray[np.bool_]) -> None:
    if overflowed.any():
        raise NumericalError(f"X[{overflowed.argmax()}] is so large that the result overflows")
