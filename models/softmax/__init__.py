"""Softmax regression: the objective, a solver a file, and the fitted model."""

from typing import TYPE_CHECKING

from ..base.lazy import lazy_names
from .model import SoftmaxModel
from .params import SoftmaxParams

if TYPE_CHECKING:
    from .fit import fit_softmax
else:
    __getattr__ = lazy_names(__name__, fit_softmax=".fit")

__all__ = ["SoftmaxModel", "SoftmaxParams", "fit_softmax"]
