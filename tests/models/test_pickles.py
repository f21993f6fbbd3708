import pickle
import pickletools

import numpy as np
import pytest

from separatrix import SoftmaxClassifier, SVMClassifier
from tests.models.tables import blobs


@pytest.mark.parametrize(
    "estimator",
    [
        SoftmaxClassifier(),
        SVMClassifier(),
        SVMClassifier(kernel="linear", probability=False),
        SVMClassifier(kernel="poly", decision_function_shape="ovo"),
    ],
    ids=repr,
)
def test_a_pickle_names_only_the_estimators_own_module(estimator):
    samples = blobs((20, 20, 20))
    assert pickle.loads(pickle.dumps(estimator)).get_params() == estimator.get_params()
    before = estimator.fit(samples.raw, samples.y).decision_function(samples.raw)
    data = pickle.dumps(estimator)
    texts = {text for _, text, _ in pickletools.genops(data) if isinstance(text, str)}
    assert {text for text in texts if "models." in text} <= {type(estimator).__module__}
    for copy in estimator, pickle.loads(data):
        np.testing.assert_array_equal(copy.decision_function(samples.raw), before)
