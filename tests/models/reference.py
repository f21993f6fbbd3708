"""Fits that the solvers' tests share: ours on one table, and scikit-learn's as a reference."""

import warnings

from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from separatrix.models.learning.learner import Chain
from separatrix.models.progress import no_progress
from separatrix.models.svm.fit import fit_chains


def fit_svm(X, y, n_classes, params, weights=None, progress=no_progress):
    return fit_chains([Chain(X, y, [params], weights)], n_classes, progress)[0][0]


class LogisticRegression(linear_model.LogisticRegression):
    """Next to the optimum, rounding decides whether its line search gives up with a warning.

    That differs between processors. A reference that stopped too early still fails the comparison.
    """

    def fit(self, X, y, sample_weight=None):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*line search")
            warnings.filterwarnings("ignore", category=ConvergenceWarning)
            return super().fit(X, y, sample_weight)
