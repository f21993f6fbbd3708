import pytest

from separatrix.models.tables.read import read_table
from tests.tables.reading import contents, force_bulk, messages, read

QUOTED = "'town','n'\n'Ayr',1\n'Rye',2\n"


@pytest.mark.parametrize("bulk", [False, True])
@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", " "])
@pytest.mark.parametrize("apostrophe", ["''", "'", "\\'"])
def test_single_quotes_around_all_text(monkeypatch, bulk, separator, apostrophe):
    if bulk:
        force_bulk(monkeypatch, 400)
    rows = [["'a, b; c'", "1", "'x'"], ["''", "NA", "'5\" nail'"]] * 60
    rows = [["'full name'", "'n'", "'y'"], [f"'O{apostrophe}Neil'", "2", "'z'"], *rows, *rows]
    content = "".join(separator.join(row) + "\n" for row in [*rows, rows[1], *rows[2:]]).encode()
    table = read(content)
    assert contents(table) == {
        "full name": ["O'Neil", *["a, b; c", None] * 120] * 2,
        "n": [2, *[1, None] * 120] * 2,
        "y": ["z", *["x", '5" nail'] * 120] * 2,
    }
    assert contents(read_table(content, table.reading)) == contents(table)


@pytest.mark.parametrize(
    "values", [["'Tis", "dogs'"], ["'Heroes'", "Low"], ["'007", "'008"], ["5'11", "O'Neil"]]
)
def test_apostrophes_are_text(values):
    content = "v,w\n" + "".join(f"{value},{value}\n" for value in values)
    assert contents(read(content, header=True)) == {"v": values, "w": values}


def test_titles_need_no_quotes():
    assert contents(read(f"Towns we know\n\n{QUOTED}")) == {"town": ["Ayr", "Rye"], "n": [1, 2]}


def test_quotes_below_a_plain_header_are_kept_and_reported():
    table = read(QUOTED.replace("'town','n'", "town,n"))
    assert contents(table)["town"] == ["'Ayr'", "'Rye'"]
    assert "quote='" in messages(table)


def test_a_model_or_a_reading_that_kept_the_quotes_still_gets_them():
    kept = {"'town'": ["'Ayr'", "'Rye'"], "'n'": [1, 2]}
    assert contents(read(QUOTED, expected=list(kept))) == kept
    assert contents(read(QUOTED, separator=",", header=True, skip_rows=0, skip_footer=0)) == kept
    assert contents(read(QUOTED, expected=["town", "n"]))["town"] == ["Ayr", "Rye"]
