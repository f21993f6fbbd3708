"""scikit-learn estimators around the same NumPy core that the service runs."""

from models.estimators.softmax import SoftmaxClassifier
from models.estimators.svm import SVMClassifier

__all__ = ["SVMClassifier", "SoftmaxClassifier"]
