"""Appending files in their own dialects, replacing rows by key, windows, and downloads."""

import csv
import io
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from separatrix.models.errors import InvalidInputError
from separatrix.models.recipe import Recipe
from separatrix.models.tables.append import PartFile, with_parts
from separatrix.models.tables.corrections import Correction, Corrections
from separatrix.models.tables.export import export_table
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.read import read_table
from separatrix.models.training.append import write_part
from separatrix.models.training.model import train_model
from tests.samples import columns


def orders(first, count, day="%d/%m/%Y", **more):
    rng, numbers = np.random.default_rng(first), range(first, first + count)
    x = rng.normal(size=count).round(2)
    made = {
        "order_id": [f"A-{n}" for n in numbers],
        "day": [(date(2024, 1, 1) + timedelta(n)).strftime(day) for n in numbers],
        "x": x,
        "y": np.where(3 * x + rng.logistic(size=count) > 0, "yes", "no"),
    }
    return columns(**made | more)


def trained(table, **options):
    return train_model(table, algorithm="softmax", **{"target": "y"} | options).card


class Growing:
    def __init__(self, folder, content, **options):
        self.folder, self.first, self.parts = folder, read_table(content), []
        self.card = trained(content, **options)

    def append(self, content, **options):
        """The codes of the warnings about appending."""
        new, file = read_table(content), self.folder / f"part{len(self.parts)}"
        new.notices.clear()
        recipe = Recipe(**options)
        result = write_part(self.first, self.parts, new, self.card, recipe, Limits(), file)
        self.parts += filter(None, [result.part])
        return [warning.code for warning in result.warnings]

    @property
    def table(self):
        return with_parts(self.first, self.parts, Limits())

    def download(self, kind="csv"):
        export_table(self.table, kind, self.folder / "rows")
        return (self.folder / "rows").read_bytes()

    def cells(self, name):
        return [row[name] for row in csv.DictReader(io.StringIO(self.download().decode()))]


def parquet_of(**arrays):
    pq.write_table(pa.table(arrays), file := io.BytesIO())
    return file.getvalue()


def test_each_file_is_read_in_its_own_date_order_and_the_models_stays(tmp_path):
    grown = Growing(tmp_path, orders(0, 100))
    grown.append(orders(100, 52, "%m/%d/%Y"))
    grown.append(orders(152, 3))  # 1 to 3 June, which could be the sixth of three months
    grown.append(orders(155, 3, "%m/%d/%Y"), day_first=False)
    assert grown.cells("day") == [str(date(2024, 1, 1) + timedelta(n)) for n in range(158)]
    (day,) = (f for f in trained(grown.table, dates="day").features if f.name == "day")
    assert day.date_format.order == "dmy"


def test_dates_that_nothing_settles_are_refused(tmp_path):
    grown = Growing(tmp_path, orders(0, 100, "%Y-%m-%d"), time="day")
    with pytest.raises(InvalidInputError, match="set day_first"):
        grown.append(orders(152, 3))
    with pytest.raises(InvalidInputError, match="save them as dates"):
        grown.append(orders(152, 3, "45%j"))


def test_types_units_codes_and_gaps_survive(tmp_path):
    more = {"share": [f"{n % 50}%" for n in range(80)], "region": ["NA", "EU", "APAC", "EU"] * 20}
    more |= {"release": ["1.1", "1.10"] * 40, "account": [2**60 + n for n in range(80)]}
    grown = Growing(tmp_path, orders(0, 80, **more), categorical="release")
    few = {"share": [45, ""], "region": ["NA", "NA"], "release": ["1.10"] * 2, "account": [7, 8]}
    grown.append(orders(80, 2, **few))
    share = grown.table.columns[4]
    assert (share.kind, share.unit) == ("number", "%")
    np.testing.assert_array_equal(share.numbers()[0][-3:], [29, 45, np.nan])
    assert grown.cells("region")[-2:] == ["NA", "NA"]
    assert grown.cells("release")[-4:] == ["1.1", "1.10", "1.10", "1.10"]
    assert grown.cells("account")[-3:] == [str(2**60 + 79), "7", "8"]
    with pytest.raises(InvalidInputError, match="share is in 'kg'"):
        grown.append(orders(90, 2, **few | {"share": ["1 kg", "2 kg"]}))


def test_declared_types_survive(tmp_path):
    def calls(unit, ticks):
        length = pa.array([ticks * (n % 7) for n in range(40)], pa.duration(unit))
        return parquet_of(length=length, area=["10", "20"] * 20, y=[n % 7 > 3 for n in range(40)])

    grown = Growing(tmp_path, calls("s", 60))
    grown.append(calls("ms", 30_000))
    length, area, _ = grown.table.columns
    assert (length.is_duration, *length.numbers()[0][[1, 41]], area.kind) == (True, 60, 30, "text")


@pytest.mark.parametrize("key", [None, "order_id"])
def test_rows_that_are_there_add_nothing_however_they_are_saved(tmp_path, key):
    grown = Growing(tmp_path, orders(0, 60))
    assert grown.append(orders(60, 20), key=key) == []
    header, *lines = orders(60, 20).splitlines()
    resaved = b"\n".join([header, *lines[::-1]]).replace(b",", b";").replace(b".", b",")
    for again in (
        orders(60, 20),
        resaved,
        orders(0, 60),
        grown.download(),
        grown.download("parquet"),
    ):
        assert grown.append(again, key=key) == ["already_appended"]
    assert grown.table.n_rows == 80


def test_a_key_replaces_rows_and_without_it_repeats_are_pointed_out(tmp_path):
    grown = Growing(tmp_path, orders(0, 60))
    corrections = orders(55, 10, y=["yes"] * 10)
    assert grown.append(corrections) == ["repeated_identifiers"]
    assert grown.table.n_rows == 70
    assert grown.append(corrections, key="order_id") == ["rows_replaced"]
    grown.append(orders(65, 5))  # Without the key now, the replaced rows still stay away.
    assert grown.cells("order_id") == [f"A-{n}" for n in range(70)]
    assert grown.cells("y")[55:65] == ["yes"] * 10
    with pytest.raises(InvalidInputError, match="'A-1' in line 2 and in line 3"):
        grown.append(orders(0, 2, order_id=["A-1", "A-1"]), key="order_id")


def test_a_key_is_no_feature_and_must_name_one_row():
    card = trained(orders(0, 60, serial=np.random.default_rng(0).random(60)), key="serial")
    assert "serial" in card.origin.id_columns
    assert "serial" not in [feature.name for feature in card.features]
    with pytest.raises(InvalidInputError, match="set group=shop"):
        trained(orders(0, 60, shop=["a", "b", "c"] * 20), key="shop")


@pytest.mark.parametrize("option", ["group", "time"])
def test_new_rows_need_the_columns_that_the_splits_do(tmp_path, option):
    grown = Growing(
        tmp_path, orders(0, 90, week=np.arange(90) // 3), ignore="week", **{option: "week"}
    )
    with pytest.raises(InvalidInputError, match="week is missing"):
        grown.append(orders(90, 30))
    with pytest.raises(InvalidInputError, match="empty in every new row"):
        grown.append(orders(90, 30, week=[""] * 30))


def test_a_window_trains_on_the_latest_span_alone():
    table = orders(0, 300, shop=["closed"] * 100 + ["a", "b"] * 100, week=np.arange(300) // 10)
    recent = trained(table, time="day", window="120d", keep="shop")
    (shop,) = (feature for feature in recent.features if feature.name == "shop")
    assert (recent.rows, sorted(shop.categories)) == (120, ["a", "b"])
    assert trained(table, time="week", window="15").rows == 150
    for options, said in [
        ({"window": "120d"}, "needs time"),
        ({"time": "day", "window": "120"}, "such as 365d"),
        ({"time": "week", "window": "120d"}, "give a number"),
        ({"time": "day", "window": "1h"}, "the window has 1 of 300 rows"),
    ]:
        with pytest.raises(InvalidInputError, match=said):
            trained(table, **options)


def test_libsvm_is_appended_once(tmp_path):
    def lines(first):
        return "".join(
            f"{n % 2} {n % 2 + 1}:{n}.5 4:1\n" for n in range(first, first + 30)
        ).encode()

    grown = Growing(tmp_path, lines(0), target=None)
    assert [grown.append(lines(30)) for _ in range(2)] == [[], ["already_appended"]]
    assert (grown.table.n_rows, grown.table.sparse) == (60, True)


def test_a_download_is_typed_and_holds_no_formula(tmp_path):
    grown = Growing(tmp_path, orders(0, 40, **{"=note": ["=1+1", "@x", "-5", "fine"] * 10}))
    assert grown.cells("'=note")[:4] == ["'=1+1", "'@x", "-5", "fine"]
    typed = pq.read_table(io.BytesIO(grown.download("parquet")))
    assert typed.schema.types[1:3] == [pa.date32(), pa.float64()]
    assert typed["=note"][0].as_py() == "=1+1"


@pytest.mark.parametrize(
    "content", [b"x,y\n1,0\n2,7\n3,1\n", b"0 1:1\n7 1:2\n1 1:3\n"], ids=["csv", "libsvm"]
)
def test_a_corrected_label_replaces_its_cell(content, tmp_path):
    first = read_table(content, ReadOptions())
    fix = Correction(row="1", column=first.columns[-1].name, label="1")
    (tmp_path / "fix").write_text(Corrections(corrections=[fix]).model_dump_json())
    column = with_parts(first, [PartFile(tmp_path / "fix")], Limits()).columns[-1]
    assert (column.numbers()[0].tolist(), column.text().values) == ([0, 1, 1], ["0", "1"])
