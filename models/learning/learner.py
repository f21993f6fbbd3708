"""The interface of a learning algorithm. Training and the search use nothing else of one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from separatrix.models.arrays import Floats, Indices
from separatrix.models.fields import BasisName
from separatrix.models.learning.classifier import Classified, Classifier
from separatrix.models.learning.params import Params
from separatrix.models.progress import Progress
from separatrix.models.sparse_matrix import Matrix
from separatrix.models.splits import Split

P = TypeVar("P", bound=Params)
M = TypeVar("M", bound=Classifier)

Output = Literal["classes", "ranking", "probabilities"]
"""The least that a model must give for the search to score it."""


@dataclass(frozen=True)
class Chain(Generic[P]):
    """A regularisation path: fits to the same rows whose `params` differ only in a rising C."""

    X: Matrix
    y: Indices
    params: Sequence[P]
    weights: Floats | None = None
    splits: Sequence[Split] | None = None
    """Of these rows, for calibration. By default they are stratified folds."""
    held_out: tuple[Matrix, Indices, Floats | None] | None = None
    """In a search: other rows with their labels and weights, which calibrate at less cost."""
    is_learned: bool = False
    """Whether the columns are those of a learned basis."""
    is_averaged: bool = False
    """Whether the fits go into a mean that is served, which needs more precision than a search."""
    counts: Floats | None = None
    """How many rows each one stands for: `weights` without those of the classes."""
    signs: Indices | None = None
    """For softmax: the sign that each of the first columns' coefficients must keep, or else 0."""


class Learner(ABC, Generic[P, M]):
    params_type: type[P]
    model_type: type[M]
    cost_exponent: int
    """A fit's time grows about as this power of its rows."""
    calibration_cost = 1
    """How many times longer a fit takes when it must give probabilities."""
    max_search_rows: int
    """The most rows of a fit in a search that has only one split."""
    coarse_C: Sequence[float]
    bases: Sequence[BasisName]
    """The learned bases that suit it."""
    basis_C: Sequence[float]
    """The values of C to try on those."""
    sparse_C: Sequence[float]
    """Those to try on text and other sparse features, where a fit costs more."""
    max_sparse_classes: float = math.inf
    """With more classes than this, `auto` does not try it on sparse features."""
    text_weight: float
    """The length that a text's TF-IDF vectors are given, beside standardised numbers."""

    @abstractmethod
    def fit(self, rows: Chain[P], n_classes: int, params: P, progress: Progress) -> M:
        """One model of the chain's rows."""

    @abstractmethod
    def fit_paths(
        self, chains: Sequence[Chain[P]], n_classes: int, output: Output, progress: Progress
    ) -> list[list[M]]:
        """Each chain's models, fitted only as precisely as comparing them needs."""

    @abstractmethod
    def variants(self, params: P, n_rows: int) -> list[tuple[BasisName, str | None]]:
        """The bases to try beside the plain columns, each with a kernel if it is to change."""

    def sparse_kernel(self, params: P) -> str | None:
        """The kernel that a search starts from on sparse features, if it is to change."""
        return None

    def classify_path(self, models: Sequence[M], X: Matrix) -> list[Classified]:
        """`classify` of each of one chain's models."""
        return [model.classify(X) for model in models]

    def gamma(self, X: Matrix, params: P, counts: Floats | None) -> float | None:
        """The kernel's gamma on these rows, or None if the model does not depend on one."""
        return None
