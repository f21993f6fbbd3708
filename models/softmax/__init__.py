"""Softmax regression: the objective, a solver a file, and the fitted model."""

from models.softmax.fit import fit_softmax
from models.softmax.model import SoftmaxModel
from models.softmax.params import SoftmaxParams

__all__ = ["SoftmaxModel", "SoftmaxParams", "fit_softmax"]
