"""The same two models behind BentoML."""

import bentoml
import joblib
import numpy as np


@bentoml.service(workers=1, metrics={"enabled": False}, logging={"access": {"enabled": False}})
class Iris:
    def __init__(self) -> None:
        self.softmax, self.svm = joblib.load("softmax.joblib"), joblib.load("svm.joblib")

    @bentoml.api
    async def predict(self, instances: np.ndarray) -> np.ndarray:
        return self.softmax.predict(instances)

    @bentoml.api
    async def predict_proba(self, instances: np.ndarray) -> np.ndarray:
        return self.svm.predict_proba(instances)
