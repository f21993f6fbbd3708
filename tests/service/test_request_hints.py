"""What a request says of its encoding, and what a reply says of a likely mistake."""

import json

import pytest

from tests.harness import SETOSA, ok, refusal
from tests.samples import columns, from_csv

CITIES = ["Москва", "Казань"]


@pytest.fixture(scope="module")
def cities(server):
    table = columns(home_city=CITIES * 10, rooms=[1, 2, 4, 3] * 5, y=["a", "b"] * 10)
    server.train_on(table, name="cities", algorithm="softmax")
    return "/predict?model=cities"


def test_a_charset_is_obeyed_below_an_encoding_and_a_byte_order_mark(server, cities):
    text = "home_city,rooms\nМосква,2\nКазань,2\n"  # noqa: RUF001
    rows = json.dumps({"instances": [[city, 2] for city in CITIES]}, ensure_ascii=False)
    labelled = {"Content-Type": 'text/csv; Charset="Windows-1251"'}
    part = ("new.csv", text.encode("koi8-r"), "text/csv; charset=koi8-r")
    for reply in (
        server.post(cities, content=text.encode("cp1251"), headers=labelled),
        server.post(cities, content=rows.encode("cp1251"), headers=labelled),
        server.post(cities, files={"file": part}),
        server.post(f"{cities}&encoding=koi8-r", content=part[1], headers=labelled),
        server.post(cities, content=text.encode("utf-8-sig"), headers=labelled),
        server.post(cities, files={"file": ("new.csv", text, "text/csv; charset=binary")}),
    ):
        assert (ok(reply)["predictions"], ok(reply)["warnings"]) == (["a", "b"], [])
    unknown = {"Content-Type": "text/csv; charset=klingon"}
    assert "'klingon' is unknown" in refusal(server.post(cities, content=text, headers=unknown))


def test_a_charset_is_obeyed_in_training(server):
    table = columns(x=[0.5, 8.5] * 10, y=CITIES * 10).decode().encode("cp1251")
    headers = {"Content-Type": "text/csv; charset=cp1251"}
    reply = server.post("/train?name=charset&algorithm=softmax", content=table, headers=headers)
    assert server.version_from(reply)["classes"] == sorted(CITIES)


def test_a_row_for_another_model_is_told_so(server, cities):
    for row in ({"home_city": CITIES[0], "rooms": 2}, [CITIES[0], 2]):
        message = refusal(server.post("/predict", json={"features": row}))
        assert "this went to softmax, but the row fits" in message
        assert "cities" in message
        assert "fits" not in refusal(server.post("/predict?model=softmax", json={"features": row}))
    for row in ({"home_city": CITIES[0]}, ["elsewhere", 2]):
        assert "cities" not in refusal(server.post("/predict", json={"features": row}))


def test_a_csv_reply_can_carry_the_warnings_whole(server):
    request = {"instances": [SETOSA, [51, 3.5, 1.4, 0.2]], "all_warnings": True}
    rows = from_csv(server.post("/predict", json=request, headers={"Accept": "text/csv"}).text)
    (warning,) = ok(server.post("/predict", json=request))["warnings"]
    assert (json.loads(rows[0]["all_warnings"]), rows[1]["all_warnings"]) == ([warning], "")
