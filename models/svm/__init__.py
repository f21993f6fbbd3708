"""Support vector machines, trained by sequential minimal optimisation."""

from models.svm.fit import Chain, fit_chains, fit_svm, gamma_of
from models.svm.model import SVMModel
from models.svm.params import SVMParams

__all__ = ["Chain", "SVMModel", "SVMParams", "fit_chains", "fit_svm", "gamma_of"]
