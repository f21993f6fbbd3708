"""The SVM as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

from separatrix.models.arrays import Floats, Indices
from separatrix.models.estimators.base import Estimator
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.svm.learner import SVMLearner
from separatrix.models.svm.model import SVMModel
from separatrix.models.svm.params import SVMParams

_DEFAULT = SVMParams()


@dataclass(eq=False, repr=False)
class SVMClassifier(Estimator[SVMParams, SVMModel]):
    """A support vector classifier, one against one. It does not scale its input.

    With probabilities on, `predict` is their argmax, and `decision_function` agrees with it: it
    gives log-odds for two classes, and log-probabilities for more.

    Parameters:
        C: The cost of a margin violation, or infinity for a hard margin.
        kernel: "linear", "poly", "rbf", "sigmoid" or "laplacian".
        gamma: The kernel's coefficient: a number, "scale" or "auto", as in scikit-learn's `SVC`.
        degree: The degree of the polynomial kernel.
        coef0: The constant term of the polynomial and sigmoid kernels.
        loss: "hinge", or "squared" for the least-squares SVM.
        tol: The largest violation of the optimality conditions to accept.
        probability: Calibrate probabilities, at the cost of five more fits.
        class_weight: "balanced", or a multiplier of C by label.
        max_iter: The most SMO steps for a pair of classes. -1 allows 10,000 plus 200 a row.
        cache_size: Megabytes in which to keep kernel rows.
        decision_function_shape: "ovr" for one value a class, or "ovo" for one a pair.
        random_state: Seed of the calibration folds.

    Attributes:
        classes_, support_, support_vectors_, n_support_, dual_coef_, intercept_, n_iter_: As in
            `SVC`. So is `coef_`, which only the linear kernel has.
        dual_objective_, hinge_loss_: One for each pair of classes.
        converged_: Whether `tol` was met. If not, `fit` gives a `ConvergenceWarning`.
        loss_curve_: The dual objective, summed over the pairs, after each working set.

    Example:
        >>> model = SVMClassifier(kernel="linear").fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.support_.tolist(), model.margin_width_.round(1).tolist()
        ([1, 2], [3.0])
    """

    C: float = _DEFAULT.C
    _: KW_ONLY
    kernel: str = _DEFAULT.kernel
    gamma: float | str = _DEFAULT.gamma
    degree: int = _DEFAULT.degree
    coef0: float = _DEFAULT.coef0
    loss: str = _DEFAULT.loss
    tol: float = _DEFAULT.tol
    probability: bool = _DEFAULT.probability
    class_weight: str | Mapping[Any, float] | None = _DEFAULT.class_weight
    max_iter: int = _DEFAULT.max_iter
    cache_size: float = _DEFAULT.cache_size
    decision_function_shape: str = _DEFAULT.decision_function_shape
    random_state: Any = _DEFAULT.random_state

    _learner = SVMLearner()

    @property
    def coef_(self) -> Floats:
        """Each pair's weight vector."""
        return self._linear_only("coef")

    @property
    def margin_width_(self) -> Floats:
        """Each pair's 2 / |w|."""
        return self._linear_only("margin_width")

    def _set_attributes(self, model: SVMModel, rows: Indices) -> None:
        self.support_ = rows[model.support]
        vectors = model.support_vectors
        self.support_vectors_ = vectors.sparse_part() if isinstance(vectors, Sparse) else vectors
        self.n_support_ = model.n_support
        self.dual_coef_ = model.dual_coef
        self.intercept_ = model.intercept
        self.n_iter_ = model.n_iter
        self.dual_objective_ = model.dual_objective
        self.hinge_loss_ = model.hinge_loss

    def _gives_probabilities(self) -> bool:
        if not self.probability:
            raise AttributeError("probabilities are off; fit with probability=True")
        return True

    def _linear_only(self, name: str) -> Floats:
        if self.model_.kernel.name != "linear":
            raise AttributeError(f"{name}_ exists only for the linear kernel")
        values: Floats = getattr(self.model_, name)
        return values
