"""The SVM as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any

from ..base.arrays import Floats, Indices
from ..svm import SVMModel, SVMParams, fit_svm
from .base import Estimator


class SVMClassifier(Estimator[SVMParams, SVMModel]):
    """A support vector classifier, one against one. It does not scale its input.

    `SVMParams` describes the parameters. They and the fitted attributes mean what they mean in
    scikit-learn's `SVC`. With probabilities on, `predict` is their argmax and `decision_function`
    agrees with it, giving log-odds for two classes and log-probabilities for more.

    Attributes beyond `SVC`'s: `converged_`, `loss_curve_` and, with a value for each pair of
    classes, `dual_objective_`, `hinge_loss_` and (linear kernel) `margin_width_`.
    """

    _params_type = SVMParams

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        probability: bool = True,
        class_weight: str | Mapping[Any, float] | None = None,
        max_iter: int = -1,
        cache_size: float = 200.0,
        decision_function_shape: str = "ovr",
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.probability = probability
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.decision_function_shape = decision_function_shape
        self.random_state = random_state

    @property
    def coef_(self) -> Floats:
        """Each pair's weight vector."""
        return self._linear_only("coef")

    @property
    def margin_width_(self) -> Floats:
        """Each pair's 2 / |w|."""
        return self._linear_only("margin_width")

    def _fit(
        self, X: Floats, y: Indices, params: SVMParams, weights: Floats | None, rows: Indices
    ) -> SVMModel:
        model = fit_svm(X, y, len(self.classes_), params, weights)
        self.support_ = rows[model.support]
        self.support_vectors_ = model.support_vectors
        self.n_support_ = model.n_support
        self.dual_coef_ = model.dual_coef
        self.intercept_ = model.intercept
        self.n_iter_ = model.n_iter
        self.dual_objective_ = model.dual_objective
        self.hinge_loss_ = model.hinge_loss
        return model

    def _gives_probabilities(self) -> bool:
        if not self.probability:
            raise AttributeError("probabilities are off; fit with probability=True")
        return True

    def _linear_only(self, name: str) -> Floats:
        if self.model_.kernel.name != "linear":
            raise AttributeError(f"{name}_ exists only for the linear kernel")
        values: Floats = self.model_.parameters()[name]
        return values
