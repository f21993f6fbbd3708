"""A long JSON matrix is read in a faster way, which must change no reply."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from separatrix.app.api.matrix import MATRIX_BYTES, JsonMatrix
from tests.harness import ok, refusal
from tests.samples import to_csv

ROWS = ",".join(["[5.1,3.5,1.4,0.2]", "[7,3,6e0,2.5]"] * 100)


def replies(server, document):
    """To the document, and to one that a tab keeps from being read as a matrix."""
    assert len(document) > MATRIX_BYTES
    usual = document.replace("[[ ", "[[\t", 1)
    assert JsonMatrix.within(usual.encode()) is None
    return [server.post("/predict_proba", content=text) for text in (document, usual)]


@pytest.mark.parametrize(
    ("last_row", "rest", "status"),
    [
        ("[1,2,3,4]", "", 200),
        ("[-0,2E+0, 3 ,4]", ',"model":"svm","decision":true', 200),
        ("[1,2,3,9007199254740993]", ',"ids":"all"', 200),
        (f"[1,2,3,{10**30}]", "", 200),
        (f"[1,2,3,{10**400}]", "", 422),
        ("[1,2,3,1e999]", "", 422),
        ("[1,2,3,1e999]", ',"on_error":"report"', 200),
        ("[1,2,3]", "", 422),
        ("[1,2,3],[1,2,3,4,5]", "", 422),
        ("[1,2,3,]", "", 422),
        ("[1,2,3,04]", "", 422),
        ("[1,2,3,4]5", "", 422),
        ("[1,2,3,4]", ",", 422),
        ("[1,2,3,4]", ',"modle":"svm"', 422),
        ("[1,2,3,4]", ',"instances":null', 422),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_matrix_gets_the_reply_that_other_rows_get(server, last_row, rest, status):
    fast, usual = replies(server, f'{{"instances":[[ 5,3,1,0],{ROWS},{last_row}]{rest}}}')
    assert ok(fast, status) == ok(usual, status)


def test_a_matrix_of_another_width_or_in_another_field_is_refused_as_usual(server):
    for document in (
        f'{{"instances":[[ 1,2]{",[1,2]" * 500}]}}',
        f'{{"features":[[ 5,3,1,0],{ROWS}]}}',
    ):
        fast, usual = replies(server, document)
        assert refusal(fast) == refusal(usual)


def test_numbers_in_a_matrix_can_be_categories_and_gaps(server):
    rows = [{"shop": n % 3, "size": n / 7, "kind": "ab"[n % 3 == 1]} for n in range(60)]
    options = {"categorical": "shop", "missing_values": "-1", "algorithm": "softmax"}
    server.train_on(to_csv(rows), name="numbered-shops", target="kind", **options)
    matrix = f"[[ 0,-1]{',[1,2.5],[2,3]' * 200}]"
    document = f'{{"model":"numbered-shops","missing":"fill","instances":{matrix}}}'
    fast, usual = map(ok, replies(server, document))
    assert fast == usual
    assert fast["predictions"][:3] == ["a", "b", "a"]


NUMBERS = st.integers(-(10**20), 10**20) | st.floats(allow_nan=False, allow_infinity=False)
MATRICES = st.integers(1, 3).flatmap(
    lambda width: st.lists(st.lists(NUMBERS, min_size=width, max_size=width), min_size=1)
)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(MATRICES, st.sampled_from([",", ", "]), st.integers(0), st.text("[], 1-.e", max_size=2))
def test_a_matrix_is_read_as_json_reads_it_or_not_at_all(rows, comma, place, typo):
    text = json.dumps(rows, separators=(comma, ":"))
    assert list(JsonMatrix.within(text.encode())) == rows
    place = 1 + place % (len(text) - 1)
    mistyped = text[:place] + typo + text[place + 1 :]
    if (matrix := JsonMatrix.within(mistyped.encode())) and matrix.rest == b"[[]]":
        assert list(matrix) == json.loads(mistyped)
        np.testing.assert_array_equal(matrix.array, np.array(json.loads(mistyped), float))
