import json
import math

import numpy as np
import pytest
from pydantic import ValidationError

from separatrix.models.errors import ModelError
from separatrix.models.learning.params import Params, row_weights
from separatrix.models.softmax.params import SoftmaxParams

Y = np.array([0, 0, 0, 1])


@pytest.mark.parametrize("C", ["inf", math.inf, np.float32("inf")])
def test_an_infinite_C_survives_json(C):
    stored = json.dumps(Params(C=C).model_dump(mode="json"), allow_nan=False)
    assert json.loads(stored)["C"] == "inf"
    assert math.inf == Params.model_validate_json(stored).C


@pytest.mark.parametrize("field", ["C", "learning_rate", "tol", "max_iter", "random_state"])
@pytest.mark.parametrize("value", [True, np.True_, "1", math.nan, -1, -math.inf, [1], 10**400])
def test_a_bad_number_is_refused_by_name(field, value):
    with pytest.raises(ValidationError) as refusal:
        SoftmaxParams(**{field: value})
    assert [error["loc"] for error in refusal.value.errors()] == [(field,)]


@pytest.mark.parametrize(
    "values",
    [
        {"C": 0},
        {"tol": math.inf},
        {"max_iter": 1.5},
        {"batch_size": 0},
        {"penalty": "l1"},
        {"class_weight": "even"},
        {"class_weight": {"a": 0}},
        {"class_weight": {"a": True}},
    ],
)
def test_other_bad_parameters_are_refused_by_name(values):
    with pytest.raises(ValidationError) as refusal:
        SoftmaxParams(**values)
    assert [error["loc"] for error in refusal.value.errors()] == [tuple(values)]


def test_numpy_scalars_become_plain_numbers():
    params = SoftmaxParams(C=np.float32(0.5), max_iter=np.int64(7), class_weight={np.int8(1): 2})
    assert params == SoftmaxParams.model_validate_json(params.model_dump_json())
    assert (params.C, params.max_iter, params.class_weight) == (0.5, 7, {"1": 2.0})


def test_the_schema_states_bounds_and_describes_every_field():
    fields = SoftmaxParams.model_json_schema()["properties"]
    assert {"type": "string", "const": "inf"} in fields["C"]["anyOf"]
    assert fields["learning_rate"]["exclusiveMinimum"] == 0
    assert fields["max_iter"]["minimum"] == 1
    assert all(field["description"] for field in fields.values())


def test_no_weights_stay_none():
    assert row_weights(Y, ["a", "b"], None) is None


@pytest.mark.parametrize("sample_weight", [None, np.array([1.0, 2, 3, 4])])
def test_balanced_classes_share_the_total_weight_equally(sample_weight):
    total = 4 if sample_weight is None else 10
    weights = row_weights(Y, ["a", "b"], "balanced", sample_weight)
    assert np.bincount(Y, weights) == pytest.approx([total / 2, total / 2])


@pytest.mark.parametrize(
    ("classes", "key"),
    [(["a", "b"], "b"), ([3, 7], "7"), (np.array([3, 7]), 7), ([3.0, 7.0], 7), (["7", "07"], "07")],
)
def test_class_weights_are_found_by_label(classes, key):
    assert row_weights(Y, classes, {key: 5}, np.full(4, 2.0)).tolist() == [2, 2, 2, 10]


def test_an_unknown_class_lists_the_known_ones():
    with pytest.raises(ModelError, match="'c'; the classes are a, b"):
        row_weights(Y, ["a", "b"], {"c": 2})
