import gzip
import io
import zipfile
from datetime import date
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
import xlwt

from separatrix.models.errors import InvalidInputError, TooLargeError
from separatrix.models.tables.formats.parquet import read_arrow
from separatrix.models.tables.grid import read_grid
from separatrix.models.tables.limits import check_json_depth
from separatrix.models.tables.read import read_table
from tests.tables.reading import contents, messages, parquet, read, refusal, saved, typed, xls, xlsx

ROWS = [["a", "b"], [1.5, "x"], [3, "y"]]
CONTENTS = {"a": [1.5, 3], "b": ["x", "y"]}
ARFF = """% a comment
@RELATION shop
@attribute 'unit price' REAL
@attribute grade {1, 2, NA}
@attribute kind{'it\\'s, good', bad}
@data
1.5, 2, 'it\\'s, good' % why not
?, NA, bad
{2 bad}
"""


def test_the_table_is_found_among_sheets_and_notes():
    rows = [[], [None, "Report"], [], *([None, *row] for row in ROWS), [], [None, "By us"]]
    book = xlsx(about=[["Cite this"]] * 30, data=rows)
    table = read(book)
    assert contents(table) == CONTENTS
    assert (table.reading.sheet, table.locate(0)) == ("data", "row 5")
    assert "sheet 'data'" in messages(table)
    assert table.sheets == ["about", "data"]
    assert contents(read(book, **table.reading.model_dump())) == CONTENTS


def test_a_sheet_is_chosen_by_name_number_or_the_models_columns():
    book = xlsx(big=[["c", "d"], *[[1, 2]] * 9], small=ROWS)
    for choice in ({"sheet": "Small"}, {"sheet": "2"}, {"expected": ["a"]}):
        assert contents(read(book, **choice)) == CONTENTS
    assert "there are big, small" in refusal(book, sheet="smal")
    assert read(xlsx(March=[["a", "b"], [1, 2]]), sheet="February").reading.sheet == "March"


def test_a_sheets_own_types_are_kept():
    table = read(xlsx(s=[["n", "d", "b", "c"], [3.0, date(2024, 1, 5), True, "007"]]))
    assert [c.kind for c in table.columns] == ["number", "date", "boolean", "text"]
    assert [typed(c) for c in table.columns] == [["3"], ["2024-01-05"], ["true"], ["007"]]


def test_typed_thousands_points_are_not_taken_for_stored_decimals():
    book = xlsx(s=[["typed", "stored", "comma"], ["1.720", 1.234, "0,5"]])
    assert "decimal=comma" in refusal(book)
    assert contents(read(book, decimal=",")) == {"typed": [1720], "stored": [1.234], "comma": [0.5]}


@pytest.mark.parametrize(
    "content",
    [
        '[{"a": 1.5, "b": "x"}, {"b": "y", "a": 3}]',
        '{"a": 1.5, "b": "x"}\r\n\r\n{"a": "3", "b": "y"}',
        '{"count": 2, "rows": [{"a": 1.5, "b": "x"}, {"a": 3, "b": "y"}]}',
        '{"columns": ["a", "b"], "data": [[1.5, "x"], [3, "y"]]}',
        '{"a": {"0": 1.5, "1": 3}, "b": {"0": "x", "1": "y"}}',
        '{"0": {"a": 1.5, "b": "x"}, "1": {"a": 3, "b": "y"}}',
        '{"a": [1.5, 3], "b": ["x", "y"]}',
        '[["a", "b"], [1.5, "x"], [3, "y"]]',
        '[{"a": 1.5, "b": "x"},\n{"a": 3, "b": "y"}]',
    ],
)
def test_shapes_of_json(content):
    assert contents(read(content)) == CONTENTS


def test_nested_objects_become_columns():
    table = read('[{"p": {"q": 1}, "r": true}, {"p": null}]')
    assert contents(table) == {"p.q": [1, None], "r": ["true", None]}
    assert table.locate(1) == "record 2"


def test_arff():
    table = read(ARFF)
    assert contents(table) == {
        "unit price": [1.5, None, 0],
        "grade": ["2", "NA", "1"],
        "kind": ["it's, good", "bad", "bad"],
    }
    assert (table.target, table.locate(0)) == ("kind", "line 7")


def test_libsvm():
    table = read("# made by hand\n+1 1:0.50 3:2 # first\n-1\n-1 qid:4 2:1e1\n")
    assert contents(table) == {
        "x1": [0.5, 0, 0],
        "x2": [0, 0, 10],
        "x3": [2, 0, 0],
        "label": [1, -1, -1],
    }
    assert (table.sparse, table.target) == (True, "label")
    assert [typed(table.columns[i])[0] for i in (0, 3)] == ["0.50", "+1"]


def test_libsvm_from_zero_and_without_labels():
    assert contents(read("0:5 1:6\n")) == {"x1": [5], "x2": [6]}
    assert contents(read("1:6\n", zero_based=True)) == {"x1": [0], "x2": [6]}
    assert "zero_based=true" in refusal("1 0:5\n", zero_based=False)


def test_parquet_keeps_its_types():
    ids = [2**62, 2**62 + 1, None]
    columns = {
        "zip": ["10115", "80331", None],
        "grade": pa.array(["1", "2", "1"]).dictionary_encode(),
        "id": ids,
        "single": pa.array([0.1, None, float("inf")], pa.float32()),
        "price": [Decimal("1.10"), None, Decimal("2.25")],
        "paid": [True, None, False],
        "day": [None, date(2024, 1, 5), date(2024, 1, 6)],
        "nothing": pa.array([None, float("nan"), None], pa.float64()),
        "tags": [[1], [], None],
    }
    for table in (read(parquet(columns)), read_arrow(pa.table(columns))):
        kinds = " ".join(column.kind for column in table.columns)
        assert kinds == "text text number number number boolean date empty text"
        found = contents(table)
        assert (found["zip"], found["price"]) == (columns["zip"], [1.1, None, 2.25])
        assert (found["paid"], found["day"][1]) == (["true", None, "false"], "2024-01-05")
        assert (found["single"], table.columns[3].numbers()[1].tolist()) == ([0.1, None, None], [2])
        assert typed(table.columns[2]) == [str(ids[0]), str(ids[1]), None]
        assert (table.columns[2].n_distinct(), table.locate(2)) == (2, "row 3")


def test_a_file_is_read_with_no_options_or_limits(tmp_path):
    (tmp_path / "t").write_text("a,b\n1.5,x\n3,y\n")
    assert contents(read_table(tmp_path / "t")) == CONTENTS


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"a": 1},\n {"a": 2} 3]', "line 2, character 11"),
        ('[{"a": 1},\n {"a": 2},]', "line 2"),
        ('{"a": 1}\n{"a": 2}\n{"a"', "line 3"),
        ('[{"a": 1, "a": 2}]', "'a' twice"),
        ('[{"a": 1}, 2]', "record 2 must be an object"),
        ('[{"a": "\\ud800"}]', "half a character"),
        ("[]", "no records"),
        (ARFF + "1,2\n", "line 10 has 2 values"),
        (ARFF + "{7 1}\n", "line 10"),
        (ARFF.replace("REAL", "relational"), "line 3"),
        ("1 1:2\n1 2:x\n", "line 2: '2:x'"),
        ("1 1:2 1:3\n", "index 1 twice"),
        (zipped("xl/workbook.xml", "<"), "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "binary",
)
def test_broken_files_are_refused_with_the_cause(content, cause):
    assert cause in refusal(content)


@pytest.mark.parametrize(
    "make",
    [
        lambda: "a,b\n1.5,x\n3,y\n",
        lambda: '[{"a": 1.5, "b": "x"}, {"a": 3, "b": "y"}]',
        lambda: "@relation r\n@attribute a real\n@attribute b string\n@data\n1,x\n2,y\n",
        lambda: xlsx(s=ROWS),
        lambda: parquet(CONTENTS),
    ],
)
@pytest.mark.parametrize(("limit", "size"), [("max_rows", 2), ("max_columns", 2), ("max_cells", 4)])
def test_every_format_reads_up_to_each_limit_and_no_further(make, limit, size):
    content = make()
    assert read(content, limits={limit: size}).n_rows == 2
    message = refusal(content, TooLargeError, limits={limit: size - 1})
    assert f"Limits.{limit}" in message


def workbook_with(form, rows, place, value):
    """The rows, and one more cell at a row and column counted from 0."""
    if form == "xls":
        return xls([*rows, *[[]] * (place[0] - len(rows)), [*[None] * place[1], value]])
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.active.cell(place[0] + 1, place[1] + 1, value)
    return saved(book)


@pytest.mark.parametrize(
    ("form", "place"),
    [("xlsx", (1_048_575, 4)), ("xlsx", (399, 16_383)), ("xls", (65_535, 4)), ("xls", (99, 255))],
)
def test_the_space_before_a_stray_cell_is_not_read(form, place, monkeypatch):
    sizes = []

    def counting(rows, *arguments, **keywords):
        sizes.extend(len(cells) for _, cells in rows())
        return read_grid(rows, *arguments, **keywords)

    monkeypatch.setattr("separatrix.models.tables.formats.workbook.read_grid", counting)
    table = read(workbook_with(form, ROWS, place, "to be checked"))
    assert contents(table) == CONTENTS
    assert f"skipped row {place[0] + 1} below the table: 'to be checked'" in messages(table)
    assert sum(sizes) <= 1200


def test_data_beyond_a_long_empty_space_is_kept_and_pointed_out():
    table = read(workbook_with("xlsx", ROWS, (4999, 0), 7))
    assert (contents(table)["a"], table.locate(2)) == ([1.5, 3, 7], "row 5000")
    assert "skipped empty rows: rows 4 to 4999" in messages(table)
    table = read(workbook_with("xlsx", [*ROWS, [4, "z"]], (2, 16_383), 7))
    assert list(contents(table).values())[2:] == [[None, 7, None]]
    assert "skipped 16,381 empty columns after column 2" in messages(table)


def test_empty_columns_keep_their_place_for_a_model_that_reads_by_position():
    names = [f"x{n}" for n in range(1, 201)]
    table = read(workbook_with("xlsx", [[1], [2]], (1, 199), 7), expected=names)
    assert contents(table)["x200"] == [None, 7]


def test_a_stray_cell_does_not_make_its_sheet_the_largest():
    book = xlsx(codes=[*ROWS, *[[]] * 500, ["note"]], data=[["c", "d"], *[[1, 2]] * 9])
    assert read(book).reading.sheet == "data"


def test_a_large_workbook_is_given_no_more_than_a_gigabyte():
    # 38 million cells take calamine 1.2 GB, which a picture of this size would have paid for.
    file = io.BytesIO(workbook_with("xlsx", ROWS, (1_048_575, 35), 1))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/media/image1.bmp", bytes(60 << 20))
    message = refusal(file.getvalue(), TooLargeError, limits={"max_unpacked_mb": 2048})
    assert "more than 1,024 MB" in message


@pytest.mark.parametrize(
    ("make", "setting"),
    [
        (lambda: gzip.compress(b"1,2\n" * 2**19), "MAX_UNPACKED_MB"),
        (lambda: zipped("xl/workbook.xml", " " * 2**21), "MAX_UNPACKED_MB"),
        (lambda: workbook_with("xlsx", ROWS, (1_048_575, 16_383), 1), "MAX_CELLS"),
    ],
)
def test_small_files_that_would_take_much_memory_are_refused(make, setting):
    assert setting in refusal(make(), TooLargeError, limits={"max_unpacked_mb": 1}).upper()


def test_json_depth_ignores_brackets_in_strings():
    document = rb'[["[[[\"[[", "\\"], [1], {"a": "{{{{"}]'
    check_json_depth(document, 2, "depth")
    with pytest.raises(InvalidInputError):
        check_json_depth(document, 1, "depth")
    assert "Limits.max_json_depth" in refusal("[" * 100_000)


@pytest.mark.parametrize(("document", "depth"), [(b"[[1], [2], [3]]", 2), (b"[[[]], [], []]", 3)])
def test_json_depth_is_exact_among_many_rows(document, depth):
    check_json_depth(document, depth, "depth")
    with pytest.raises(InvalidInputError):
        check_json_depth(document, depth - 1, "depth")


def merged_workbook(form, rows, merges):
    """The table starts at B2. A merge is its first and last row, then its first and last column."""
    cells = [(r, c, v) for r, row in enumerate(rows) for c, v in enumerate(row) if v is not None]
    if form == "xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("data", cell_overwrite_ok=True)
        for merge in merges:
            sheet.merge(*(place + 1 for place in merge))
        for r, c, value in cells:
            sheet.write(r + 1, c + 1, value)
        return saved(book)
    book = openpyxl.Workbook()
    for r, c, value in cells:
        book.active.cell(r + 2, c + 2, value)
    for top, bottom, left, right in merges:
        book.active.merge_cells(None, top + 2, left + 2, bottom + 2, right + 2)
    return saved(book)


@pytest.mark.parametrize("form", ["xlsx", "xls"])
@pytest.mark.parametrize(
    ("top", "merges"),
    [
        ([["area", "a", "b"]], []),
        ([["Sales"], [], ["area", "a", "b"]], [(0, 1, 0, 2)]),
        ([["area", "Sizes"], [None, "a", "b"]], [(0, 1, 0, 0), (0, 0, 1, 2)]),
        ([["area", "a", "b"], [None, "kg", "cm"]], [(0, 1, 0, 0)]),
        ([["area", "a", "b"], []], [(0, 1, c, c) for c in range(3)]),
    ],
)
def test_a_merged_cell_fills_its_rows(form, top, merges):
    rows = [*top, ["north", 1, 0], [None, 2, None], [None, 3, 7], ["south", 4, 8], [None, 5, 9]]
    first = len(top)
    merges = [*merges, (first, first + 2, 0, 0), (first, first + 1, 2, 2)]
    assert contents(read(merged_workbook(form, rows, merges))) == {
        "area": ["north", "north", "north", "south", None],
        "a": [1, 2, 3, 4, 5],
        "b": [0, 0, 7, 8, 9],
    }


WEKA = (
    "@relation r\n@attribute n numeric\n@attribute s string\n@attribute c {x y} % or {z}\n@data\n"
)


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ("1,a,y,", [1, "a", "y"]),
        (",1,,a,y\n,,,", [1, "a", "y"]),
        ("1 a,y,", [1, "a", "y"]),
        ("1\t'a, b' \"y\"% why", [1, "a, b", "y"]),
        ("1,'\\101\\%',y", [1, "A%", "y"]),
        ("{0 1, 1 '}'} % why", [1, "}", "x"]),
        ("{1 a 2 y,},", [0, "a", "y"]),
        ("1,New York,y", [1, "New York", "y"]),
        ("1,O'Neil,", [1, "O'Neil", None]),
    ],
)
def test_arff_is_split_as_weka_splits_it(line, row):
    assert list(contents(read(WEKA + line)).values()) == [[cell] for cell in row]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,a,y,{2}", "row weight"),
        ("{0 1}, {2}", "row weight"),
        ("{0 1", "closing brace"),
        ("{0 1, 2}", "not an index"),
        ("1,'a,y", "quotes"),
    ],
)
def test_a_broken_arff_row(line, cause):
    assert cause in refusal(WEKA + line)


@pytest.mark.parametrize("zeros", ["1 qid:7\n", "1e+00\n", "1 qid:7 # none\n" * 60])
def test_svmlight_may_start_with_rows_of_zeros(zeros):
    count = zeros.count("\n")
    table = read(zeros + "2 qid:7 1:0.5\n")
    assert contents(table) == {"x1": [0] * count + [0.5], "label": [1] * count + [2]}
