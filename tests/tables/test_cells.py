import math

import numpy as np
import pytest

from separatrix.models.numbers import parse_number
from tests.tables.reading import cells, contents, force_bulk, messages, read, refusal, typed


def column_file(values, separator="\t"):
    return f"v{separator}k\n" + "".join(f'"{value}"{separator}a\n' for value in values)


def column(values, separator="\t", **options):
    return read(column_file(values, separator), header=True, skip_rows=0, **options).columns[0]


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (["+1", "-.5", "1e3", "2."], [1, -0.5, 1000, 2]),
        (["1,234.5", "2,000", "12,34,567"], [1234.5, 2000, 1234567]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1\u202f234,5", "7"], [1234.5, 7]),
        (["1'234.5"], [1234.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["\u22125", "(6)", "7-", "\uff18"], [-5, -6, -7, 8]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["40 kg", "2.5 kg"], [40, 2.5]),
        (["70kg", "0", "8kg"], [70, 0, 8]),
        ([" $1,234.00 ", " $-   ", " $(12.00)", " $  5.00"], [1234, 0, -12, 5]),
        (["R$ 1.234,56", "R$ 7,00"], [1234.56, 7]),
        (["CHF 12.50", "CHF 1'000.00"], [12.5, 1000]),
        (["12,50 kr.", "3 kr."], [12.5, 3]),
        (["1", "NA", "", "?", "-", "#DIV/0!", "None"], [1, *[None] * 6]),
    ],
)
def test_numbers_as_people_write_them(values, numbers):
    assert cells(column(values)) == numbers


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["007", "120"], "text"),
        (["1_000", "2"], "text"),
        (["1 kg", "2 lb"], "text"),
        (["3G", "4G"], "text"),
        (["4th", "5th"], "text"),
        (["INV 12", "INV 13"], "text"),
        ([*map(str, range(10_000, 10_050)), "02134"], "text"),
        ([*map(str, range(200)), "05"], "number"),
        (["1.2.3", "1.2.4"], "text"),
        (["TRUE", "false", "NA"], "boolean"),
        (["2024-01-05T10:00:00Z", "5/1/2024", "05.01.2024", "5 Jan 2024"], "date"),
        (["", "NA"], "empty"),
    ],
)
def test_kinds(values, kind):
    assert column(values).kind == kind


@pytest.mark.parametrize(
    ("values", "missing"),
    [
        (["male", "female", "NA"], {"NA"}),
        (["YES", "NO", "NA"], {"NA"}),
        (["EU", "APAC", "NA"], set()),
        (["None", "Low", "?"], {"?"}),
        (["+", "-"], set()),
    ],
)
def test_what_is_missing_depends_on_the_column(values, missing):
    assert column(values).text().missing == missing


def test_missing_values_replace_the_usual_spellings():
    assert cells(column(["-999", "4"], missing_values=["-999"])) == [None, 4]
    assert cells(column(["male", "NA"], missing_values=[])) == ["male", "NA"]


def test_a_number_that_means_missing_does_so_in_any_spelling():
    assert cells(column(["-999.0", "4.5"], missing_values=["-999"])) == [None, 4.5]


def test_a_dash_that_may_be_a_zero_is_reported():
    assert "Accounting" in messages(read(column_file(["12.50", " -   "])))
    assert "Accounting" not in messages(read(column_file(["12.50", "0", "-"])))


def test_cells_that_are_not_numbers_are_named():
    numbers, strays = column(["1", "oops", "NA", "inf", "2"]).numbers()
    np.testing.assert_array_equal(numbers, [1, np.nan, np.nan, np.nan, 2])
    assert strays.tolist() == [1, 3]


def test_long_columns_are_read_to_the_last_bit(monkeypatch):
    force_bulk(monkeypatch)
    rng = np.random.default_rng(0)
    numbers = (rng.normal(size=5000) * 10.0 ** rng.integers(-300, 300, 5000)).tolist()
    assert cells(column(map(repr, numbers))) == numbers
    assert cells(column(repr(number).replace(".", ",") for number in numbers)) == numbers


def test_parse_number_takes_plain_notation_only():
    assert [*map(parse_number, [" -1.5 ", "2e3", ".5", "inf"])] == [-1.5, 2000, 0.5, math.inf]
    assert all(math.isnan(parse_number(text)) for text in ["", "1_0", "1,5", "$3", "0x10"])


def test_numbers_come_back_as_typed():
    values = ["+1", "1.50", "12345678901234567890"]
    assert typed(column(values)) == values


def test_a_doubtful_mark_is_refused_reported_or_settled_by_other_columns():
    values = ["7", "1,234"]
    assert "line 3, column 'v'" in refusal(column_file(values))
    assert cells(column(values, decimal=",")) == [7, 1.234]
    assert cells(column(values, thousands=",")) == [7, 1234]
    assert "read as 1234;" in messages(read(column_file(values, ",")))
    assert "read as 1.234;" in messages(read(column_file(values, ";")))
    assert "read as 1.234;" in messages(read(column_file(["7", "1.234"])))
    assert contents(read("a;b\n1.234;0,5\n"))["a"] == [1234]


@pytest.mark.parametrize(
    ("last", "kind", "value"),
    [
        ("1.50", "number", 1.5),
        ("NA", "number", None),
        ("1,234.5", "number", 1234.5),
        ("oops", "text", "oops"),
        ("007", "number", 7),
        ("1_0", "text", "1_0"),
    ],
)
@pytest.mark.parametrize("fraction", ["", ".5"])
def test_a_late_cell_counts_as_much_as_an_early_one(monkeypatch, fraction, last, kind, value):
    force_bulk(monkeypatch)
    values = [*(f"{n}{fraction}" for n in range(500)), last]
    found = column(values)
    assert (found.kind, cells(found)[-1], typed(found)) == (kind, value, values)


@pytest.mark.parametrize("bulk", [False, True])
@pytest.mark.parametrize(
    ("gap", "words", "is_gap"),
    [
        ("NA", ["NNE", "SW"], True),
        ("NA", ["NSW", "SA"], True),
        ("NA", ["EU", "APAC"], False),
        ("NA", ["AF", "AS"], False),
        ("None", ["red", "blue"], True),
        ("None", ["Low", "High"], False),
        ("-", ["red", "blue"], True),
        ("-", ["+", "0"], False),
        (".", ["red", "blue"], True),
    ],
)
def test_words_follow_the_gaps_of_other_columns(monkeypatch, bulk, gap, words, is_gap):
    if bulk:
        force_bulk(monkeypatch)
    content = "w,n\n" + "".join(f"{w},{n}.5\n" for n, w in enumerate([gap, *words] * 20))
    assert contents(read(content))["w"][0] == gap
    content += f"{words[0]},{gap}\n"
    table = read(content)
    assert contents(table)["w"][0] == (None if is_gap else gap)
    assert (f"{gap!r} was read as a gap in w," in messages(table)) == is_gap
    assert contents(read(content, missing_values="?"))["w"][0] == gap


def test_a_bare_number_among_percentages_is_one_unless_it_may_be_a_fraction():
    assert contents(read("a,b\n10%,1\n20%,1\n45,1\n"))["a"] == [10, 20, 45]
    assert read("a,b\n10%,1\n20%,1\n0.45,1\n").columns[0].numbers()[1].tolist() == [2]
