"""What the rest of the project knows about a fitted softmax or SVM."""

from typing import Any, Protocol, Self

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
