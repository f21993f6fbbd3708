"""Softmax regression: the objective, a solver a file, and the fitted model."""

from .fit import fit_softmax
from .model import SoftmaxModel
from .params import SoftmaxParams

__all__ = ["SoftmaxModel", "SoftmaxParams", "fit_softmax"]
