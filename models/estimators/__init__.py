"""scikit-learn estimators around the same NumPy core that the service runs."""

from separatrix.models.estimators.softmax import SoftmaxClassifier
from separatrix.models.estimators.svm import SVMClassifier

__all__ = ["SVMClassifier", "SoftmaxClassifier"]
