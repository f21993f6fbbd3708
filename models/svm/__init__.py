"""Support vector machines, trained by sequential minimal optimisation."""

from separatrix.models.learning.learner import Chain
from separatrix.models.svm.fit import fit_chains, fit_svm, gamma_of
from separatrix.models.svm.model import SVMModel
from separatrix.models.svm.params import SVMParams

__all__ = ["Chain", "SVMModel", "SVMParams", "fit_chains", "fit_svm", "gamma_of"]
