"""A value means the same, whichever program wrote it and in whichever format."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from separatrix import InvalidInputError, train_model
from separatrix.app.api.protocols import open_inference
from separatrix.app.api.protocols.tensors import Tensor, element_bytes
from separatrix.app.inference.model import ServedModel
from separatrix.app.settings import Settings
from separatrix.models.artifact import Artifact
from separatrix.models.features.feature import UNSEEN
from tests.samples import columns, to_csv, to_xlsx
from tests.sweeps import sampled

PAIRS = [(False, True), ("no", "yes"), ("N", "Y"), ("f", "t"), (0, 1), (0.0, 1.0), ("0", "1")]


def trained_on(values, **options):
    """The class of each value is its position."""
    table = columns(x=list(values) * 10, y=list(range(len(values))) * 10)
    return train_model(table, algorithm="softmax", **options)


def to_parquet(records):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("trained", "options"),
    sampled(((0, 1), {"categorical": "x"}), *((pair, {}) for pair in PAIRS[:6]), always=3),
)
def test_every_spelling_of_yes_and_no_is_known(trained, options):
    model = trained_on(trained, **options)
    for pair in PAIRS:
        records = [{"x": value, "note": "a"} for value in pair]
        for data in (records, [[v] for v in pair], to_csv(records), to_xlsx(records)):
            prediction = model.predict(data)
            assert (prediction.labels, prediction.warnings) == ([0, 1], []), (pair, data)
        assert model.predict(to_parquet(records)).labels == [0, 1]


def test_other_values_are_not_yes_or_no():
    with pytest.raises(InvalidInputError, match="x must be a number, true or false, or yes or no"):
        trained_on([0, 1]).predict([["maybe"]])
    with pytest.raises(InvalidInputError, match=r"row 2 .* not 'maybe'"):
        trained_on([0, 1]).predict(b"x\nyes\nmaybe\n")
    with pytest.raises(InvalidInputError, match="x must be a number, not a boolean"):
        trained_on([0, 1, 2]).predict([[True]])
    for trained, value in ((["F", "M"], False), (["no", "yes", "maybe"], 1), (["no", "yes"], 2)):
        assert trained_on(trained).predict([[value]]).batch.raw.item() == UNSEEN


def test_booleans_are_the_yes_and_no_among_other_values():
    model = trained_on(["No", "No phone", "Yes"])
    assert model.predict([[True], [False], ["TRUE"]]).batch.raw.ravel().tolist() == [2, 0, 2]


def test_spellings_that_are_mixed_in_training_are_two_categories():
    assert trained_on(["True", "False", "1", "0"]).card.features[0].categories == ["0", "1"]
    assert trained_on(["1", "0", "N"]).card.features[0].categories == ["0", "1", "N"]


def test_a_code_survives_a_32_bit_float_but_a_neighbour_is_unseen():
    codes = [0.2, 0.123456789, 250.01, 16777217]
    model = trained_on(codes, categorical="x")
    narrow = np.array([codes[:3]], np.float32).T
    for rows in (narrow, narrow.tolist()):
        prediction = model.predict(rows)
        assert (prediction.labels, prediction.warnings) == ([0, 1, 2], [])
    assert (model.predict([[0.2000000001], [16777216]]).batch.raw == UNSEEN).all()
    assert trained_on(narrow.ravel().tolist(), categorical="x").predict([[0.2]]).labels == [0]


def test_a_missing_value_survives_a_32_bit_float():
    model = trained_on([1.5, 2.5, -99.9], missing_values="-99.9")
    assert np.isnan(model.predict(np.array([[-99.9]], np.float32)).batch.raw).all()


def generated(rng, rows=24):
    def drawn(values):
        return [values[i] for i in rng.permutation(np.arange(rows) % len(values))]

    numbers = (rng.normal(size=rows) * 10.0 ** rng.integers(-3, 7)).tolist()
    words = rng.choice(["red", "Grün", "two words", "a,b", "EU", "x-1", 'say "hi"'], 3, False)
    by_column = {
        "amount": drawn([None, None, *(float(f"{number:.9g}") for number in numbers[2:])]),
        "count": drawn(rng.choice(500, 7, False).tolist()),
        "word": drawn([*words.tolist(), None]),
        "flag": drawn(PAIRS[rng.integers(len(PAIRS))]),
        "boolean": drawn([False, True]),
        "whole_code": drawn(rng.choice(99999, 4, False).tolist()),
        "decimal_code": drawn([*(rng.choice(9999, 3, False) / 100).tolist(), 7.0, None]),
        "y": drawn(["a", "b"]),
    }
    return [dict(zip(by_column, row, strict=True)) for row in zip(*by_column.values(), strict=True)]


def as_tensors(records, names):
    """A binary tensor for each column, with NaN for a gap and 32 bits for the decimal codes."""
    tensors, chunks = [], []
    for name in names:
        cells = [record[name] for record in records]
        kind = type(next(cell for cell in cells if cell is not None))
        datatype, dtype = {bool: ("BOOL", "?"), int: ("INT64", "<i8")}.get(kind, ("FP64", "<f8"))
        if name == "decimal_code":
            datatype, dtype = "FP32", "<f4"
        if kind is str:
            datatype, data = "BYTES", b"".join(element_bytes(cell or "") for cell in cells)
        else:
            data = np.array(cells, dtype).tobytes()
        size = {"binary_data_size": len(data)}
        tensors.append(Tensor(name=name, shape=[len(cells)], datatype=datatype, parameters=size))
        chunks.append(data)
    return tensors, memoryview(b"".join(chunks))


@pytest.mark.parametrize("seed", range(12))
def test_a_training_row_encodes_alike_from_every_format(seed):
    records = generated(np.random.default_rng(seed))
    files = [to_csv(records), to_xlsx(records), to_parquet(records), json.dumps(records).encode()]
    codes = ["whole_code", "decimal_code"]
    trained = train_model(
        files[seed % 4], target="y", algorithm="softmax", categorical=codes, keep="count"
    )
    model = ServedModel("m", 1, Artifact(trained.card, trained.pipeline), Settings())
    features = model.card.features
    assert [feature.name for feature in features] == list(records[0])[:-1]

    def raw(feature, cell):
        if cell is None or feature.type == "number":
            return np.nan if cell is None else float(cell)
        text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
        return [category.lower() for category in feature.categories].index(text.lower())

    expected = [[raw(feature, record[feature.name]) for feature in features] for record in records]
    batches = [model.predict(data).batch for data in (*files, records)]
    batches.append(open_inference._encode(*as_tensors(records, model.rows.names), model))
    for batch in batches:
        assert not batch.errors
        np.testing.assert_array_equal(batch.raw, expected)
