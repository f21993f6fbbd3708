"""Support vector machines, trained by sequential minimal optimisation."""

from ..base.learner import Chain
from .fit import fit_chains, fit_svm, gamma_of
from .model import SVMModel
from .params import SVMParams

__all__ = ["Chain", "SVMModel", "SVMParams", "fit_chains", "fit_svm", "gamma_of"]
