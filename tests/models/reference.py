"""scikit-learn's logistic regression, for use as a reference at a very tight tolerance."""

import warnings

from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning


class LogisticRegression(linear_model.LogisticRegression):
    """Next to the optimum, rounding decides whether its line search gives up with a warning.

    That differs between processors. A reference that stopped too early still fails the comparison.
    """

    def fit(self, X, y, sample_weight=None):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*line search")
            warnings.filterwarnings("ignore", category=ConvergenceWarning)
            return super().fit(X, y, sample_weight)
