"""Run in a peer's own environment: saves scikit-learn's equals of our two Iris models."""

import joblib
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

for name, classifier in {"softmax": LogisticRegression(), "svm": SVC(probability=True)}.items():
    model = make_pipeline(StandardScaler(), classifier).fit(*load_iris(return_X_y=True))
    joblib.dump(model, f"{name}.joblib")
