"""Softmax regression as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from separatrix.models.arrays import Indices
from separatrix.models.estimators.base import Estimator
from separatrix.models.softmax.learner import SoftmaxLearner
from separatrix.models.softmax.model import SoftmaxModel
from separatrix.models.softmax.params import SoftmaxParams

_DEFAULT = SoftmaxParams()


@dataclass(eq=False, repr=False)
class SoftmaxClassifier(Estimator[SoftmaxParams, SoftmaxModel]):
    """Multinomial logistic regression with an L2 penalty. It does not scale its input.

    Parameters:
        C: Inverse strength of the penalty, or "inf" for none.
        solver: "auto", "newton", "newton-cg", "lbfgs", "cg", or "gd" for plain gradient descent.
        tol: Stop when no entry of the gradient is larger than this.
        max_iter: The most steps to take; for "gd", the most epochs.
        learning_rate: The step size of "gd".
        batch_size: Rows in each mini-batch of "gd". By default, all of them.
        class_weight: "balanced", or a weight by label. Classes left out weigh 1.
        random_state: Seed of the row samples and the mini-batches.

    Attributes:
        classes_: The labels, sorted.
        coef_: Shape (classes, features). Two classes have one row, for `classes_[1]`.
        intercept_: One for each row of `coef_`.
        n_iter_: The steps taken, in an array of one.
        converged_: Whether `tol` was met. If not, `fit` gives a `ConvergenceWarning`.
        loss_curve_: The objective at the start and after each step.

    Example:
        >>> model = SoftmaxClassifier(C=10).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.predict([[0.5], [6]]).tolist()
        ['a', 'b']
    """

    C: float | str = _DEFAULT.C
    _: KW_ONLY
    solver: str = _DEFAULT.solver
    tol: float = _DEFAULT.tol
    max_iter: int = _DEFAULT.max_iter
    learning_rate: float = _DEFAULT.learning_rate
    batch_size: int | None = _DEFAULT.batch_size
    class_weight: str | Mapping[Any, float] | None = _DEFAULT.class_weight
    random_state: int | np.random.RandomState | None = _DEFAULT.random_state

    _learner = SoftmaxLearner()
    _convergence_advice = 'Raise max_iter or tol; with solver="gd", also check learning_rate.'

    def _set_attributes(self, model: SoftmaxModel, rows: Indices) -> None:
        self.coef_ = model.coef
        self.intercept_ = model.intercept
        self.n_iter_ = np.array([model.n_iter])
