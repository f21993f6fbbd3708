import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from separatrix.models.errors import NumericalError
from separatrix.models.features.category import CategoryFeature
from separatrix.models.features.feature import UNSEEN
from separatrix.models.features.preprocessor import Preprocessor
from separatrix.models.features.samples import Samples
from tests.models.tables import blobs, numbers


@pytest.mark.parametrize(
    ("scaling", "scaler"),
    [
        ("standard", StandardScaler()),
        ("minmax", MinMaxScaler((-1, 1))),
        ("none", FunctionTransformer()),
    ],
)
def test_numbers_are_filled_and_scaled_as_by_scikit_learn(scaling, scaler):
    samples = blobs()
    samples.raw[::7, 0] = np.nan
    peer = make_pipeline(SimpleImputer(strategy="median"), scaler).fit(samples.raw)
    new = np.array([[np.nan, 50, -1], [1, 2, np.nan]])
    assert Preprocessor.fit(samples, scaling).transform(new) == pytest.approx(peer.transform(new))


def test_constant_and_empty_columns_become_zero():
    X = np.tile([0.1, np.nan], (3, 1))
    assert not Preprocessor.fit(numbers(X, np.arange(3)), "standard").transform(X).any()


def test_values_too_large_to_scale_are_refused_by_name():
    X = np.array([[0, 1e308], [1, -1e308]])
    with pytest.raises(NumericalError, match="x1"):
        Preprocessor.fit(numbers(X, np.arange(2)), "standard")


def test_rare_and_unseen_categories_share_a_column_and_gaps_have_their_own():
    feature = CategoryFeature(name="town", categories=list("abcdefghijkl"))
    raw = np.append(np.repeat(np.arange(12), [6] * 10 + [1, 1]), np.nan)[:, None]
    samples = Samples([feature], [0, 1], raw, np.arange(len(raw)) % 2)
    preprocessor = Preprocessor.fit(samples, "standard")
    X = preprocessor.transform(np.array([[1], [10], [11], [UNSEEN], [np.nan]]))
    names = np.array(preprocessor.column_names([feature]))
    assert names[X.nonzero()[1]].tolist() == ["town=b", *["town=(other)"] * 3, "town=(missing)"]
