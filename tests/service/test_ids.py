"""Each prediction comes back beside the input columns that were asked for."""

import pytest

from separatrix import train_model
from tests.harness import SETOSA, VIRGINICA, ok, refusal
from tests.samples import columns, from_csv, to_xlsx

NAMES = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
FLOWER = dict(zip(NAMES, SETOSA, strict=True))
CSV = {"Accept": "text/csv"}
TABLE = f"name,{','.join(NAMES)}\nfirst,5.10,3.5,1.4,.2\n,,,,\n=second,6.7,3.3,5.7,2.5\n".encode()


def test_a_csv_reply_counts_its_rows(server):
    rows = [SETOSA, [500, 300, 1.4, 0.2], [500, "wide", 1.4, 0.2], VIRGINICA]
    headers = server.post("/predict?on_error=report", json={"instances": rows}, headers=CSV).headers
    assert [headers[f"x-rows{kind}"] for kind in ("", "-failed", "-warned")] == ["4", "1", "1"]


def test_an_empty_row_does_not_part_a_prediction_from_its_row(server):
    reply = ok(server.upload("/predict", TABLE, ids="line, Name"))
    assert reply["ids"] == [{"line": "2", "name": "first"}, {"line": "4", "name": "=second"}]
    assert reply["predictions"] == ["setosa", "virginica"]
    assert ok(server.upload("/predict", TABLE))["ids"] == []
    book = to_xlsx([FLOWER, dict.fromkeys(NAMES), FLOWER])
    assert ok(server.upload("/predict?ids=line", book))["ids"] == [{"line": "2"}, {"line": "4"}]


def test_all_gives_the_cells_as_typed_and_safe_in_a_spreadsheet(server):
    reply = server.upload("/predict?ids=all", TABLE, headers=CSV)
    heading, first, second = reply.text.splitlines()
    assert heading == f"name,{','.join(NAMES)},prediction,warnings"
    assert first.startswith("first,5.10,3.5,1.4,.2,setosa,")
    assert second == "'=second,6.7,3.3,5.7,2.5,virginica,"


def test_an_input_column_that_is_named_as_an_output_is_kept(server):
    own = {"prediction": "a", "input_prediction": "b", "warnings": "c", "line": "d", "x,y": "-1,5"}
    table = columns(**{name: [value] for name, value in (own | FLOWER).items()})
    (row,) = from_csv(server.upload("/predict?ids=all,line&decimal=point", table, headers=CSV).text)
    assert {name: cell for name, cell in row.items() if name not in NAMES} == {
        "input_input_prediction": "a",
        "input_prediction": "b",
        "input_warnings": "c",
        "input_line": "d",
        "x,y": "-1,5",
        "line": "2",
        "prediction": "setosa",
        "warnings": "",
    }
    for query in ("ids=x,y&ids=warnings", 'ids=["x,y","warnings"]'):
        reply = ok(server.upload(f"/predict?{query}", table))
        assert reply["ids"] == [{"x,y": "-1,5", "warnings": "c"}]


@pytest.mark.parametrize("ids", ["key,line", ["key", "line"]])
def test_json_rows_return_their_keys_even_when_they_are_bad(server, ids):
    rows = [FLOWER | {"key": 2**70}, {"key": "b"}, VIRGINICA, 7]
    request = {"instances": rows, "ids": ids, "on_error": "report"}
    keys = [str(2**70), "b", "", ""]
    reply = ok(server.post("/predict_proba", json=request))
    assert reply["ids"] == [{"key": key, "line": str(n)} for n, key in enumerate(keys, 1)]
    assert reply["predictions"] == ["setosa", None, "virginica", None]
    written = from_csv(server.post("/predict", json=request, headers=CSV).text)
    assert [row["key"] for row in written] == keys


def test_rows_with_no_names_have_those_of_the_model(server):
    as_text = {name: str(value) for name, value in FLOWER.items()}
    assert ok(server.post("/predict?ids=all", json={"features": SETOSA}))["ids"] == [as_text]
    assert "ids" not in ok(server.post("/predict", json={"features": SETOSA}))
    assert ok(server.upload("/predict?ids=all", b"5.1,3.5,1.4,0.2\n"))["ids"] == [as_text]
    sparse = ok(server.upload("/predict?ids=all,line", b"\n0 1:5.1 2:3.5 3:1.4\n"))
    assert sparse["ids"] == [as_text | {"petal_width": "0", "line": "2"}]


def test_an_unknown_column_is_refused(server):
    assert "did you mean 'name'" in refusal(server.upload("/predict?ids=nane", TABLE))
    assert "no column 'name'" in refusal(
        server.post("/predict?ids=name", json={"features": FLOWER})
    )


def test_the_library_takes_ids_too():
    model = train_model(
        columns(x=[0.5, 1.5, 8.5, 9.5] * 5, y=[0, 0, 1, 1] * 5), algorithm="softmax"
    )
    assert model.predict([{"x": 1, "who": "a"}], ids="who").ids == [{"who": "a"}]
    assert model.predict(b"who,x\na,1\n", ids=["line", "x"]).ids == [{"line": "2", "x": "1"}]
