"""Exported ONNX graphs on onnxruntime, against the model's own predictions."""

import json
import math

import numpy as np
import onnx
import pytest

from separatrix.models.export import to_onnx
from separatrix.models.sparse_matrix import Sparse
from tests.export.generated import (
    DEBT,
    INCOME,
    PLAN,
    as_file,
    blended,
    customer_model,
    customers,
    new_customers,
    spelling_model,
    trained,
    without,
)
from tests.export.scoring import assert_agrees, onnx_score, predicted, session_of


def check(model, columns):
    assert_agrees(onnx_score(model, columns), predicted(model, columns), 1e-7)


def ordinary_customers():
    """A polynomial of a far number is so large that its last digits decide."""
    return {name: cells[6:] for name, cells in new_customers().items()}


def test_rules_with_ratios_crosses_and_encodings():
    model = customer_model(900, basis="rules", threshold=0.3)
    check(model, new_customers())
    check(model, without(customers(900), "y"))


@pytest.mark.parametrize(
    "options",
    [
        {"classes": 4},
        {"classes": 4, "kernel": "linear"},
        {"classes": 8, "kernel": "rbf"},
        {"kernel": "laplacian", "basis": "ramps", "loss": "squared", "threshold": 0.7},
        {"classes": 3, "kernel": "laplacian", "gamma": 30.0},
        {"kernel": "poly", "coef0": 1.0, "probability": False},
        {"classes": 4, "kernel": "sigmoid", "probability": False},
    ],
    ids=str,
)
def test_softmax_and_every_kernel(options):
    model = customer_model(**options)
    check(model, ordinary_customers() if options.get("kernel") == "poly" else new_customers())
    check(model, without(customers(200), "y"))


def test_a_blend():
    svm = customer_model(kernel="laplacian", basis="ramps", loss="squared", threshold=0.7)
    check(blended(svm, customer_model(basis="rules")), new_customers())


@pytest.mark.exhaustive
def test_sparse_support_vectors():
    codes = np.random.default_rng(0).permuted(np.tile(np.arange(1000) % 200, (3, 1)), axis=1)
    columns = {f"c{index}": [f"v{code}" for code in own] for index, own in enumerate(codes)}
    model = trained(columns | {"y": (codes[0] % 2).tolist()}, algorithm="svm", keep=list(columns))
    assert isinstance(model.pipeline.classifier.support_vectors, Sparse)
    check(model, columns)


def test_codes_and_truths_are_matched_in_their_usual_spellings():
    columns = new_customers(12)
    columns["_sx1"] = ["1", "1.0", " 2", "3 ", "2.00", "x", "", "-999.0", "NULL", "9", "nan", None]
    columns["member"] = ["True", "FALSE", "yes", "n", "1", "0", "1.0", "t", "F", "maybe", "", " "]
    check(customer_model(classes=4), columns)


def test_other_spellings_of_a_category():
    model, columns = spelling_model()
    assert_agrees(onnx_score(model, columns), model.predict(as_file(columns)))


@pytest.mark.parametrize("rows", [0, 1])
def test_no_rows_and_one_row_of_gaps(rows):
    model = customer_model(classes=4)
    columns = {name: [None] * rows for name in without(customers(1), "y")}
    labels, probabilities = onnx_score(model, columns)
    assert (len(labels), probabilities.shape) == (rows, (rows, 4))
    if rows:
        check(model, columns)


def test_an_infinite_number_gives_nan_in_its_row_alone():
    columns = new_customers(12)
    columns[DEBT][3] = math.inf
    labels, probabilities = onnx_score(customer_model(classes=8, kernel="rbf"), columns)
    assert np.isnan(probabilities).all(axis=1).tolist() == [row == 3 for row in range(12)]
    assert [label not in range(8) for label in labels] == [row == 3 for row in range(12)]


def test_it_has_the_users_names_and_only_standard_operators():
    model = customer_model(classes=4)
    session, graph = session_of(model), onnx.load_from_string(to_onnx(model))
    names = [DEBT, INCOME, PLAN, "shop", "_sx1", "source", "member", "input_label"]
    assert [each.name for each in session.get_inputs()] == names
    assert [each.name for each in session.get_outputs()] == ["label", "probabilities"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == model.card.classes
    assert {each.domain for each in graph.opset_import} == {"", "ai.onnx.ml"}
