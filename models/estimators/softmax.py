"""Softmax regression as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..base.arrays import Floats, Indices
from ..softmax import SoftmaxModel, SoftmaxParams, fit_softmax
from .base import Estimator

_DEFAULT = SoftmaxParams()


class SoftmaxClassifier(Estimator[SoftmaxParams, SoftmaxModel]):
    """Multinomial logistic regression with an L2 penalty. It does not scale its input.

    `SoftmaxParams` describes the parameters. `classes_`, `coef_`, `intercept_` and `n_iter_` are
    as in `LogisticRegression`. `converged_` tells whether `tol` was met, and `loss_curve_` holds
    the objective at the start and after each step.
    """

    _params_type = SoftmaxParams
    _convergence_advice = 'Raise max_iter or tol; with solver="gd", also check learning_rate.'

    def __init__(
        self,
        C: float | str = _DEFAULT.C,
        *,
        solver: str = _DEFAULT.solver,
        tol: float = _DEFAULT.tol,
        max_iter: int = _DEFAULT.max_iter,
        learning_rate: float = _DEFAULT.learning_rate,
        batch_size: int | None = _DEFAULT.batch_size,
        class_weight: str | Mapping[Any, float] | None = _DEFAULT.class_weight,
        random_state: int | np.random.RandomState | None = _DEFAULT.random_state,
    ) -> None:
        self.C = C
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.class_weight = class_weight
        self.random_state = random_state

    def _fit(
        self, X: Floats, y: Indices, params: SoftmaxParams, weights: Floats | None, rows: Indices
    ) -> SoftmaxModel:
        model = fit_softmax(X, y, len(self.classes_), params, weights)
        self.coef_ = model.coef
        self.intercept_ = model.intercept
        self.n_iter_ = np.array([model.n_iter])
        return model
