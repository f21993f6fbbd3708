import gzip

import pytest
from pydantic import ValidationError

from separatrix.models.tables.options import ReadOptions
from tests.tables.reading import contents, messages, read, refusal

PLAIN = "size,age,kind\n1.5,30,café\n2.25,41,tea\n3,52,tea\n"
CONTENTS = {"size": [1.5, 2.25, 3], "age": [30, 41, 52], "kind": ["café", "tea", "tea"]}
BODY = PLAIN.partition("\n")[2]

SAME_WITHOUT_A_WORD = {
    "plain": PLAIN,
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", "|"),
    "aligned": "  " + PLAIN.replace(",", "   "),
    "padded": PLAIN.replace(",", " , "),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.strip(),
    "blank end": PLAIN + "\n \n,,\n",
    "quoted": '"size", "age","kind" \n' + BODY.replace("tea", '"tea"'),
    "sep line": "sep=:\n" + PLAIN.replace(",", ":"),
    "decomposed": PLAIN.replace("é", "e\u0301"),
    "gzip": gzip.compress(PLAIN.encode()),
    **{name: PLAIN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")},
}
SAME_WITH_A_NOTICE = {
    "cp1252": (PLAIN.encode("cp1252"), "cp1252"),
    "title": ("Sales report\n\n" + PLAIN, "line 1 above"),
    "padded title": ("Sales report,,\n,,\n" + PLAIN, "line 1 above"),
    "export details": ("Exported,2024-01-05\nRows,3\n\n" + PLAIN, "lines 1 to 2 above"),
    "comments": ("# a, b, c, d\n# e\n" + PLAIN, "lines 1 to 2 above"),
    "group names": ("measured,,label\n" + PLAIN, "line 1 above"),
    "dashes as units": ("size,age,kind\n-,-,\n" + BODY, "line 2 as units"),
    "units": ("size,age,kind\nm,years,\n" + BODY, "line 2 as units"),
    "empty row": (PLAIN.replace("café\n", "café\n\n"), "empty rows: line 3"),
    "joined files": (PLAIN.replace("café\n", "café\nsize,age,kind\n"), "header: line 3"),
    "note": (PLAIN + "Source: our shop\n", "line 5 below"),
    "total": (PLAIN + "Total,123,\n", "line 5 below"),
    "trailing separator": (PLAIN.replace("\n", ",\n"), "empty columns without a name: 4"),
    "decimal commas": (PLAIN.replace(",", ";").replace(".", ","), "decimal marks"),
}


@pytest.mark.parametrize("name", SAME_WITHOUT_A_WORD)
def test_ordinary_spellings_give_the_same_table(name):
    table = read(SAME_WITHOUT_A_WORD[name])
    assert (contents(table), table.notices) == (CONTENTS, [])


@pytest.mark.parametrize("name", SAME_WITH_A_NOTICE)
def test_each_guess_is_reported_and_can_be_passed_back(name):
    content, notice = SAME_WITH_A_NOTICE[name]
    table = read(content)
    assert contents(table) == CONTENTS
    assert notice in messages(table)
    assert contents(read(content, **table.reading.model_dump())) == CONTENTS


@pytest.mark.parametrize(
    ("content", "expected", "named", "n_rows"),
    [
        (BODY, None, False, 3),
        ("1.5,30,tea", None, False, 1),
        ("?,30,tea\n" + BODY, None, False, 4),
        ("3,2,low,high\n1,2,0\n3,4,1\n5,6,0\n", None, False, 3),
        ("0,1,2\n.5,.1,1\n.2,.3,0\n", None, True, 2),
        ("kind,2020,2021\n" + "a,5,3\nb,2,7\n" * 5, None, True, 10),
        ("colour,shape\nred,round\nred,flat\n", None, True, 2),
        ("red,round\nred,flat\nblue,round\n", None, False, 3),
        ("Shape,COLOUR\nround,red\n", ["colour", "shape"], True, 1),
        ("colour,form\nred,round\n", ["colour", "shape"], True, 1),
        ("red,round\n", ["colour", "shape"], False, 1),
        ("red,round\nblue,flat\n", ["x1", "x2"], False, 2),
        ("1,2\n7,8\n", ["1", "2"], True, 1),
        ("1,2\n7,8\n", ["x1", "x2"], False, 2),
        ("a,b\n,\nNA,NA\n", ["a", "b"], True, 1),
    ],
)
def test_header_is_told_from_data(content, expected, named, n_rows):
    table = read(content, expected)
    assert (table.named, table.n_rows) == (named, n_rows)


def test_rows_with_gaps_at_either_end_are_data():
    table = read("a,b,c,kind\n,,,x\n1,2,3,y\n4,5,6,x\n,,,y\n")
    assert contents(table)["kind"] == ["x", "y", "x", "y"]


@pytest.mark.parametrize("end", ["\n,,,y\n", ",,,y\nSource: us\n", "\nNA,,,y\n"])
def test_a_last_row_with_gaps_is_not_taken_for_a_note(end):
    assert contents(read("a,b,c,kind\n1,2,3,x\n4,5,6,x\n" + end))["kind"] == ["x", "x", "y"]


def test_splitting_words_at_spaces_is_reported_unless_the_name_is_known():
    content = "full name\nAnn Lee\nBob Ray\n"
    assert "split at spaces" in messages(read(content))
    assert contents(read(content, ["full name"])) == {"full name": ["Ann Lee", "Bob Ray"]}


def test_titles_do_not_decide_the_width_of_a_headerless_table():
    content = "a,,,,\nb,,,,\nc,,,,\n1,2,3,4,5,6\n7,8,9,1,2,3\n"
    table = read(content)
    assert (table.n_rows, len(table.columns)) == (2, 6)


def test_a_class_named_total_is_data():
    assert read("kind,n\ntotal,1\npartial,2\ntotal,3\n").n_rows == 3


def test_guesses_can_be_overridden():
    assert read(PLAIN + "Total,123,\n", skip_footer=0).n_rows == 4
    assert read(PLAIN, skip_footer=1).n_rows == 2
    assert read(PLAIN, header=False).n_rows == 4
    assert contents(read(PLAIN, skip_rows=3))["x1"] == [3]
    assert contents(read("a\nщи\n".encode("cp1251"), encoding="cp1251")) == {"a": ["щи"]}
    assert contents(read('a\tb\n"x\t1\n', quote="none"))["a"] == ['"x']


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("above", [1, 300_000])
def test_one_accent_shows_the_encoding_wherever_it_is(encoding, above):
    content = ("BMI,drink\n" + "1,tea\n" * above + "2,café").encode(encoding)
    table = read(content, limits={"max_rows": 10**6})
    assert (table.reading.encoding, table.columns[1].text().values) == (encoding, ["tea", "café"])


def test_utf_8_that_goes_on_in_another_encoding_is_refused_at_that_line():
    content = ("n,drink\n" + f"1,{'thé' * 200}\n" * 3000).encode() + "2,café".encode("cp1252")
    assert "line 3002 is not utf-8" in refusal(content)


def test_an_accent_across_two_blocks_is_utf_8(monkeypatch):
    monkeypatch.setattr("separatrix.models.tables.source.BLOCK", PLAIN.index("é") + 1)
    table = read(PLAIN)
    assert (contents(table), table.notices) == (CONTENTS, [])


def test_row_names_of_r_get_a_column():
    assert contents(read('"a";"b"\n"1";.5;"x"\n"2";.7;"y"\n')) == {
        "row": [1, 2],
        "a": [0.5, 0.7],
        "b": ["x", "y"],
    }


def test_repeated_and_absent_names_become_distinct():
    table = read("a,A,a_2,\n1,2,3,4\n")
    assert list(contents(table)) == ["a", "A_3", "a_2", "x4"]
    assert "A_3" in messages(table)


def test_a_headerless_row_keeps_an_expected_last_gap():
    assert contents(read("1,2,\n", ["x1", "x2", "x3"]))["x3"] == [None]


def test_rows_are_located_past_line_breaks_in_quotes():
    table = read('a,b\n1,"x,\n""y"""\n2,z\n')
    assert contents(table)["b"] == ['x,\n"y"', "z"]
    assert table.locate(1) == "line 4"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("a,b\n", "header=false"),
        (PLAIN + "4,63\n", "line 5 has 2 fields"),
        (PLAIN.replace("41", "4,1"), "line 3 has 4 fields"),
        (PLAIN.replace("café", '"café'), "line 2: a quoted field"),
        (PLAIN.replace("café", '"café').replace("52,", '52,"'), "quote=none"),
        ("2.5,oops,2\n" + "7,2,3\n" * 3, "header=true"),
        (PLAIN.replace("tea", "t\0"), "line 3 holds a NUL"),
        (b"\xef\xbb\xbfa,b\n1,caf\xe9\n", "line 2 is not utf-8"),
        (b"%PDF-1.7", "a PDF"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-9], "cut short"),
    ],
)
def test_broken_files_are_refused_with_the_cause(content, cause):
    assert cause in refusal(content)


def test_options_can_be_given_as_text():
    given = {"separator": "tab", "missing_values": "-999, ?", "header": "false", "skip_rows": "2"}
    assert ReadOptions.model_validate(given, strict=False) == ReadOptions(
        separator="\t", missing_values=["-999", "?"], header=False, skip_rows=2
    )


@pytest.mark.parametrize(
    "given",
    [{"separator": ";;"}, {"encoding": "hex"}, {"encoding": "unicode_escape"}, {"skip_rows": -1}],
)
def test_impossible_options_are_rejected(given):
    with pytest.raises(ValidationError):
        ReadOptions(**given)


def test_years_that_count_down_are_a_header():
    rows = "".join(f"{n}.5,{n}.1,{n}.7,{'ab'[n % 2]}\n" for n in range(20))
    assert list(contents(read("2021,2020,2019,class\n" + rows))) == [
        "2021",
        "2020",
        "2019",
        "class",
    ]


def test_an_empty_last_row_is_reported_where_it_would_have_been_predicted():
    assert "line 3" in messages(read("a,b\n1,1\n,\n", expected=["a", "b"]))
    assert not read("a,b\n1,1\n\n", expected=["a", "b"]).notices


def test_a_lone_dash_above_numbers_is_a_row_of_units():
    assert contents(read("n,w\n-,\n1,a\n2,b\n")) == {"n": [1, 2], "w": ["a", "b"]}
    assert contents(read("n,w\n,-\n1,+\n2,-\n"))["w"] == ["-", "+", "-"]
