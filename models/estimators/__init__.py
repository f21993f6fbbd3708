"""scikit-learn estimators around the same NumPy core that the service runs."""

from .softmax import SoftmaxClassifier
from .svm import SVMClassifier

__all__ = ["SVMClassifier", "SoftmaxClassifier"]


# Pickles then name the class in a way that works whatever this package is loaded as.
SoftmaxClassifier.__module__ = SVMClassifier.__module__ = "separatrix"
