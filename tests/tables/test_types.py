"""Every type that a frame or a Parquet file can declare."""

import io
import subprocess
import sys
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import separatrix
from separatrix.client.uploads import as_upload
from separatrix.model.frames import to_arrow
from separatrix.models.errors import InvalidInputError
from separatrix.models.tables.formats.parquet import read_arrow
from tests.tables.reading import contents, parquet, read, refusal, typed, xlsx

NOON = datetime(2024, 7, 1, 12, tzinfo=UTC)


def both_ways(frame):
    """The frame as a local model reads it, and as the service reads what `Client` sends."""
    with as_upload(frame) as (_, content):
        return read_arrow(to_arrow(frame)), read(content)


def with_gap(value, kind=None):
    return pa.array([value, None], kind)


@pytest.mark.parametrize(
    ("values", "kind", "first"),
    [
        (with_gap(3, pa.uint8()), "number", 3),
        (with_gap(np.float16(1.5), pa.float16()), "number", 1.5),
        (with_gap(Decimal("1.25"), pa.decimal256(50, 2)), "number", 1.25),
        (with_gap(timedelta(minutes=2), pa.duration("s")), "number", 120),
        (with_gap(timedelta(milliseconds=-1500), pa.duration("ns")), "number", -1.5),
        (with_gap(date(2024, 7, 1), pa.date64()), "date", "2024-07-01"),
        (with_gap(time(11, 28), pa.time64("us")), "date", "11:28:00.000000"),
        (with_gap(NOON, pa.timestamp("ms", "UTC")), "date", "2024-07-01 12:00:00.000Z"),
        (with_gap(NOON, pa.timestamp("ms", "US/Eastern")), "date", "2024-07-01 08:00:00.000-0400"),
        (with_gap(NOON, pa.timestamp("ms", "+05:30")), "date", "2024-07-01 17:30:00.000+0530"),
        (with_gap("007", pa.string_view()), "text", "007"),
        (with_gap("$3", pa.string_view()), "number", 3),
        (with_gap(b"ab", pa.binary_view()), "text", "ab"),
        (with_gap(b"\xff", pa.binary(1)), "text", "b'\\xff'"),
        (with_gap(5).dictionary_encode(), "text", "5"),
        (with_gap(timedelta(seconds=5)).dictionary_encode(), "number", 5),
        (pc.run_end_encode(with_gap(2.5)), "number", 2.5),
        (with_gap(["a", "b"]), "text", '["a", "b"]'),
        (with_gap([("a", 1)], pa.map_(pa.string(), pa.int8())), "text", '[["a", 1]]'),
        (with_gap(uuid.UUID(int=1).bytes, pa.uuid()), "text", str(uuid.UUID(int=1))),
        (pa.ExtensionArray.from_storage(pa.bool8(), with_gap(1, pa.int8())), "boolean", "true"),
        (pa.nulls(2), "empty", None),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_each_arrow_type(values, kind, first):
    for table in both_ways(pa.table({"a": values})):
        assert (table.columns[0].kind, contents(table)) == (kind, {"a": [first, None]})
        assert len(list(table.typed_rows())) == 2


@pytest.mark.parametrize(
    ("values", "named"),
    [
        (with_gap((1, 2, 3), pa.month_day_nano_interval()), "month_day_nano_interval"),
        (pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]), "sparse_union"),
        (with_gap(0, pa.timestamp("s", "Mars/Olympus")), "Mars/Olympus"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(values, named):
    with pytest.raises(InvalidInputError, match=f"column 'a' has .*{named}"):
        read_arrow(pa.table({"a": values}))


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.list_(pa.float64(), 2), pa.list_view(pa.float64())]
)
def test_lists_of_one_length_and_structs_become_columns(kind):
    lists = pa.array([[9, 9], [0.1, 2], None, [3, None]], kind)
    homes = pa.array([None, {"town": "Graz"}, None, {"town": "Linz"}])
    for table in both_ways(pa.table({"e": lists, "home": homes}).slice(1)):
        assert contents(table) == {
            "e[0]": [0.1, None, 3],
            "e[1]": [2, None, None],
            "home.town": ["Graz", None, "Linz"],
        }


def test_a_model_decides_whether_a_list_stays_whole():
    for content in (parquet({"e": [[1, 2, 3]], "n": [1]}), 'e,n\n"[1, 2, 3]",1\n'):
        assert contents(read(content, ["e", "n"]))["e"] == ["[1, 2, 3]"]
        assert "list of 3 numbers, and had 2" in refusal(content, expected=["e[0]", "e[1]", "n"])
    assert contents(read("e,n\n,1\n", ["e[0]", "e[1]", "n"]))["e[1]"] == [None]
    assert list(contents(read("age,n\n" + '"[18, 25]",1\n' * 4))) == ["age", "n"]


@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h"])
def test_a_period_is_its_start(frequency):
    periods = pd.Series(
        [pd.Period("2024-05-17 13:00", frequency), None], dtype=f"period[{frequency}]"
    )
    frame = pd.DataFrame({"p": periods})
    for table in (*both_ways(frame), read(frame.to_parquet())):
        start, gap = contents(table)["p"]
        assert (pd.Timestamp(start), gap) == (periods[0].start_time, None)


def test_intervals_are_categories_as_pandas_prints_them():
    bins = pd.cut(pd.Series([1, 15, 99]), [0, 10, 20])
    frame = pd.DataFrame({"cut": bins, "own": pd.interval_range(0.5, 3.5, closed="left")})
    for table in both_ways(frame):
        assert contents(table)["cut"] == ["(0, 10]", "(10, 20]", None]
        assert contents(table)["own"] == list(map(str, frame["own"]))


def test_polars_own_types():
    frame = pl.DataFrame(
        [
            pl.Series("wide", [2**100, None], pl.Int128),
            pl.Series("level", ["1", None], pl.Enum(["2", "1"])),
            pl.Series("thing", [uuid.UUID(int=1), None], pl.Object),
        ]
    )
    for table in both_ways(frame):
        assert [c.kind for c in table.columns] == ["number", "text", "text"]
        assert [typed(c)[0] for c in table.columns] == [str(2**100), "1", str(uuid.UUID(int=1))]


def test_sparks_last_day_stays_itself():
    file, last = io.BytesIO(), pa.array([datetime(9999, 12, 31)], pa.timestamp("us"))
    pq.write_table(pa.table({"until": last}), file, use_deprecated_int96_timestamps=True)
    assert contents(read(file.getvalue()))["until"][0].startswith("9999-12-31")


def test_a_declared_zone_is_kept():
    for table in both_ways(pd.DataFrame({"at": [pd.Timestamp("2024-01-05", tz="Europe/Paris")]})):
        assert table.columns[0].zone == "Europe/Paris"


def test_a_workbooks_durations_are_not_times_of_day():
    rows = [["took", "at"], [timedelta(minutes=4, seconds=12.5), time(0, 4, 12)]]
    took, at = read(xlsx(s=rows)).columns
    assert (took.is_duration, took.numbers()[0].tolist(), at.kind) == (True, [252.5], "date")


READ_WITHOUT_PANDAS = """
import pathlib, sys, pyarrow
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.read import read_table

table = read_table(pathlib.Path(sys.argv[1]), limits=Limits(max_unpacked_mb=50))
assert [column.n_distinct() for column in table.columns] == [100_000, 1, 1]
assert table.columns[2].text().values[0].startswith("2024-05-01")
assert pyarrow.default_memory_pool().max_memory() < 100 << 20 and "pandas" not in sys.modules
"""


def test_a_large_dictionary_is_held_once_and_pandas_is_not_needed(tmp_path):
    rows = np.arange(600_000)
    shops = pd.Categorical.from_codes(rows % 100_000, [f"shop {n:09}" for n in range(100_000)])
    months = pd.PeriodIndex(["2024-05"], freq="M").repeat(len(rows))
    pd.DataFrame({"shop": shops, "n": 1, "month": months}).to_parquet(tmp_path / "t")
    subprocess.run([sys.executable, "-c", READ_WITHOUT_PANDAS, tmp_path / "t"], check=True)


def generated(seed, rows=80):
    """A column of each type that pandas, Polars and a CSV can all hold, and a label."""
    rng = np.random.default_rng(seed)

    def whole(high):
        return rng.integers(high, size=rows)

    moments = pd.Timestamp("2023-01-01") + pd.to_timedelta(whole(3 * 10**7), "s")
    frame = pd.DataFrame(
        {
            "small": whole(100).astype("int8"),
            "single": rng.normal(size=rows).astype("float32"),
            "double": rng.normal(size=rows),
            "price": [Decimal(int(n)) / 4 for n in whole(1000)],
            "paid": whole(2) == 1,
            "town": np.array(["Graz", "Linz", "Wels"])[whole(3)],
            "plan": pd.Categorical.from_codes(whole(2), ["free", "paid"]),
            "day": moments.date,
            "naive": moments + pd.to_timedelta(whole(10**6), "s"),
            "zoned": moments.tz_localize("UTC").tz_convert("Europe/Paris"),
            "clock": [time(int(n) // 60, int(n) % 60) for n in whole(1440)],
            "wait": pd.to_timedelta(whole(10**9), "ms"),
            "vector": list(rng.normal(size=(rows, 3)).round(4)),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.05 * frame.columns.isin(["double", "wait"]))
    signal = frame["wait"].rank(pct=True) + [each[0] for each in frame["vector"]]
    return frame.assign(y=np.where(signal > 0.5, "yes", "no"))


@pytest.mark.filterwarnings("ignore::separatrix.SeparatrixWarning")
def test_a_frame_predicts_the_same_however_it_arrives(exhaustive):
    for seed in range(5 if exhaustive else 1):
        frame = generated(seed)
        model = separatrix.train(frame, target="y", algorithm="softmax", tune=False)
        assert {"wait", "zoned", "vector[2]"} <= {each.name for each in model.card.features}
        wanted = model.predict_proba(frame).to_numpy()
        other_units = frame.astype({"wait": "timedelta64[ms]", "naive": "datetime64[s]"})
        forms = {
            "polars": pl.from_pandas(frame),
            "units": other_units,
            "parquet": frame.to_parquet(),
            "csv": frame.to_csv(index=False).encode(),
        }
        for name, form in forms.items():
            found = np.array(model.predict_proba(form))
            np.testing.assert_allclose(found, wanted, atol=1e-9, err_msg=name)


@pytest.mark.filterwarnings("ignore::separatrix.SeparatrixWarning")
def test_lists_and_intervals_through_a_model_and_the_service(server):
    vectors = np.random.default_rng(0).normal(size=(120, 8))
    frame = pd.DataFrame({"e": list(vectors), "band": pd.cut(vectors[:, 0], [-9, 0, 9])})
    row = {"e": [3.0, *[0.0] * 7]}
    model = separatrix.train(frame, target="band", algorithm="softmax")
    assert model.predict([row]) == ["(0, 9]"]
    with pytest.raises(InvalidInputError, match="'e' has a list of 9 numbers, and had 8"):
        model.predict([{"e": [*row["e"], 1.0]}])
    fewer = separatrix.train(
        frame.assign(n=vectors[:, 0]), target="band", ignore=["e"], algorithm="softmax"
    )
    assert [each.name for each in fewer.card.features] == ["n"]

    with separatrix.Client(server.url) as client:
        client.train(frame, target="band", algorithm="softmax", name="spread-lists")
        assert client.predict([row], model="spread-lists") == ["(0, 9]"]
        assert (client.predict(frame, model="spread-lists") == model.predict(frame)).all()
