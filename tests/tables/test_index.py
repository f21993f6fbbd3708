import pandas as pd
import pytest

from tests.tables.reading import contents, read

FRAME = pd.DataFrame({"size": [1.5, 2.5, 4.0], "zip": ["10115", "80331", "10115"]}, [0, 2, 7])
TWO_LEVELS = FRAME.set_index([["a", "a", "b"], [1, 2, 1]])


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (FRAME.to_csv(), ["x1"]),
        (FRAME.to_csv(index=False), []),
        (FRAME.to_csv(header=False), []),
        (TWO_LEVELS.to_csv(), ["x1", "x2"]),
        (FRAME.to_parquet(), ["__index_level_0__"]),
        (FRAME.rename_axis("key").to_parquet(), ["key"]),
        (FRAME.reset_index(drop=True).to_parquet(), []),
        (TWO_LEVELS.to_parquet(), ["__index_level_0__", "__index_level_1__"]),
        (",Unnamed: 0,size\n0,3,1.5\n1,5,2.5\n", ["x1", "Unnamed: 0"]),
        ('"size" "kind"\n"1" 1.5 "a"\n"2" 2.5 "b"\n', ["row"]),
        ("row,,size\n1,3,1.5\n2,5,2.5\n", []),
    ],
    ids=range(11),
)
def test_an_index_is_marked(content, names):
    assert [column.name for column in read(content).columns if column.is_index] == names


@pytest.mark.parametrize("options", [{}, {"missing_values": "-999"}])
def test_only_typed_formats_declare_their_columns(options):
    arff = "@relation r\n@attribute a numeric\n@attribute b {1,2}\n@data\n1,2\n"
    for content, declared in [(FRAME.to_parquet(), True), (arff, True), (FRAME.to_csv(), False)]:
        assert {column.declared for column in read(content, **options).columns} == {declared}


def test_what_pandas_notes_beside_a_parquet_file():
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical([1, 2, 1]),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
        },
        pd.RangeIndex(10, 16, 2, name="id"),
    )
    table = read(frame.to_parquet())
    assert [(c.name, c.kind, c.is_index) for c in table.columns] == [
        ("id", "number", True),
        ("grade", "text", False),
        ("month", "date", False),
    ]
    assert (contents(table)["id"], contents(table)["grade"]) == ([10, 12, 14], ["1", "2", "1"])
