"""Softmax regression: the objective, a solver a file, and the fitted model."""

from typing import TYPE_CHECKING

from separatrix.models.lazy import lazy_names
from separatrix.models.softmax.model import SoftmaxModel
from separatrix.models.softmax.params import SoftmaxParams

if TYPE_CHECKING:
    from separatrix.models.softmax.fit import fit_softmax
else:
    __getattr__ = lazy_names(__name__, fit_softmax=".fit")

__all__ = ["SoftmaxModel", "SoftmaxParams", "fit_softmax"]
