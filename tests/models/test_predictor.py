"""A model that is trained, saved and used with no service."""

import io

import numpy as np
import pytest

from separatrix import InvalidInputError, Predictor, train_model
from tests.samples import columns, customers, to_csv

NEW = customers(12, seed=1)


@pytest.fixture(scope="module")
def churn():
    return train_model(to_csv(customers()), target="churn", algorithm="softmax")


def test_rows_a_file_and_a_saved_model_agree(churn, tmp_path):
    (tmp_path / "new.csv").write_bytes(to_csv(NEW))
    churn.save(tmp_path / "churn.zip")
    by_name = churn.predict(NEW)
    in_order = [[row[feature.name] for feature in churn.card.features] for row in NEW]
    loaded = Predictor.load(tmp_path / "churn.zip").predict(tmp_path / "new.csv")
    for other in (churn.predict(in_order), churn.predict(to_csv(NEW)), loaded):
        assert other.labels == by_name.labels
        np.testing.assert_allclose(other.probabilities, by_name.probabilities, atol=1e-12)
    assert set(by_name.labels) == {"yes", "no"}
    assert loaded.batch.ids == {"customer_id": [row["customer_id"] for row in NEW]}


def test_warnings_and_errors_name_their_rows(churn):
    rows = [NEW[1], NEW[1] | {"plan": "weekly"}, NEW[1] | {"spend": "lots"}]
    with pytest.raises(InvalidInputError, match="row 3: spend must be a number, not text"):
        churn.predict(rows)
    reported = churn.predict(rows, on_error="report")
    assert [label is None for label in reported.labels] == [False, False, True]
    assert [warning.message for warning in reported.warnings] == [
        "plan has a value that training never saw in 1 row (row 2): 'weekly'"
    ]


def test_only_the_first_rows_that_lack_most_of_many_features_are_told_which():
    table = np.random.default_rng(0).normal(size=(20, 500)).round(2)
    names = [f"x{i}" for i in range(500)]
    wide = columns(**dict(zip(names, table.T, strict=True)), y=[0, 1] * 10)
    whole = dict(zip(map(str.upper, names), table[1].tolist(), strict=True))
    rows = [*({name: 1} for name in names), whole]
    prediction = train_model(wide, algorithm="softmax").predict(rows, on_error="report")
    assert prediction.labels == [None] * 500 + [1]
    assert prediction.batch.errors[0].message.endswith("are missing")
    assert prediction.batch.errors[499].message == "row 500: expected 500 features, got 1"


def test_bad_calls_are_refused_with_their_cause(churn):
    with pytest.raises(InvalidInputError, match="did you mean 'threshold'"):
        churn.predict(NEW, treshold=0.3)
    with pytest.raises(InvalidInputError, match="did you mean 'target'"):
        train_model(to_csv(NEW), targt="churn")
    for nothing in ([], NEW[0], iter(NEW)):
        with pytest.raises(InvalidInputError, match="a list of one row or more"):
            churn.predict(nothing)


def test_a_matrix_is_scored_as_its_rows_are():
    model = train_model(columns(a=np.arange(20) / 3, y=[0] * 10 + [1] * 10), algorithm="softmax")
    assert model.predict(np.array([[0.5], [6]], np.float32)).labels == [0, 1]
    assert model.predict([np.array([0.5]), np.array([6])]).labels == [0, 1]
    with pytest.raises(InvalidInputError, match="row 2: a must be a finite number"):
        model.predict(np.array([[0.5], [np.inf]]))


@pytest.mark.parametrize("codes", [[1, 2, 3], [0.2, 10, 2.5]])
def test_codes_that_numpy_saved_are_known_in_any_spelling(codes):
    table, file = np.array([[code, label] for label, code in enumerate(codes)] * 10), io.BytesIO()
    np.savetxt(file, table, delimiter=",", header="c,y", comments="")
    model = train_model(file.getvalue(), categorical="c", algorithm="softmax")
    for rows in (file.getvalue(), table[:, :1].tolist(), columns(c=codes * 10)):
        prediction = model.predict(rows)
        assert (prediction.labels, prediction.warnings) == ([0, 1, 2] * 10, [])


def test_a_gap_is_never_taken_for_a_category_that_resembles_it():
    ions = ["Na", "Ca", "Mg", "NA"] * 10
    model = train_model(columns(ion=ions, y=[0, 1, 1, 1] * 10), algorithm="softmax")
    prediction = model.predict([["Na"], ["NA"]])
    assert prediction.labels == [0, 1]
    assert [warning.code for warning in prediction.warnings] == ["missing_filled"]
