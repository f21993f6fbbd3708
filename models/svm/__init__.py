"""Support vector machines, trained by sequential minimal optimisation."""

from models.svm.fit import fit_svm
from models.svm.model import SVMModel
from models.svm.params import SVMParams

__all__ = ["SVMModel", "SVMParams", "fit_svm"]
