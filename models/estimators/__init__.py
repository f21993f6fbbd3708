"""scikit-learn estimators around the same NumPy core that the service runs."""

from .softmax import SoftmaxClassifier
from .svm import SVMClassifier

__all__ = ["SVMClassifier", "SoftmaxClassifier"]
