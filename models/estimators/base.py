"""What both estimators share: checking input, encoding labels, weights and warnings."""

import warnings
from abc import ABC, abstractmethod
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

from ..base.arrays import Floats, Indices
from ..base.learner import Chain, Learner, M, P
from ..base.params import row_weights
from ..base.progress import Progress
from ..errors import ModelError, NumericalError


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
        """Fit to the rows X and their labels y. A row of weight 2 counts as two rows."""
        params = self._checked_params()
        features, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        check_classification_targets(labels)
        weights = _checked_weights(sample_weight, len(labels))
        rows = np.arange(len(labels))
        if weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
            features, labels, weights = features[rows], labels[rows], weights[rows]

        classes, indices = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ModelError(f"training needs two classes or more, but got one class: {classes[0]}")
        weights = row_weights(indices, classes, params.class_weight, weights)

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

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __getstate__(self) -> dict[str, Any]:
        """`model_` is pickled as plain arrays, so that a pickle names none of our inner modules."""
        state = dict(super().__getstate__())
        if "model_" in state:
            state["model_"] = dict(self.model_.to_arrays())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(state.get("model_"), dict):  # Older pickles hold the model itself.
            state = state | {"model_": self._learner.model_type.from_arrays(state["model_"])}
        super().__setstate__(state)

    def _classify(self, X: ArrayLike) -> tuple[Indices, Floats | None]:
        features = self._checked_rows(X)
        indices, probabilities = self.model_.classify(features)
        _refuse_overflow(indices < 0)
        return indices, probabilities

    def _checked_rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))

    def _checked_params(self) -> Any:
        values = self.get_params()
        seed = values["random_state"]
        if seed is None or isinstance(seed, np.random.RandomState):
            values["random_state"] = check_random_state(seed).randint(2**31 - 1)
        try:
            return self._learner.params_type.model_validate(values)
        except ValidationError as error:
            causes = (": ".join([*map(str, e["loc"][:1]), e["msg"]]) for e in error.errors())
            raise ModelError("; ".join(causes)) from None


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
