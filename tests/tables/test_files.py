"""Encodings, archives, survey exports, and files that are no table."""

import gzip
import io
import zipfile

import pytest

import separatrix
from separatrix.models.errors import InvalidInputError, TooLargeError
from separatrix.models.tables.cells import normalized
from tests.tables.reading import contents, force_bulk, messages, parquet, read, refusal, xlsx

pytestmark = pytest.mark.filterwarnings("ignore::separatrix.SeparatrixWarning")

TABLES = {
    "gbk": ("城市,金额,是否续费", ["北京", "上海", "广州"], ["是", "否"]),
    "shift_jis": ("都市,金額,結果", ["東京", "大阪", "京都"], ["成功", "失敗"]),
    "cp1251": ("город,сумма,итог", ["Москва", "Казань", "Пермь"], ["да", "нет"]),
    "cp1252": ("BMI,fee,won", ["José Muñoz", "£5", "25°C"], ["yes", "no"]),
    "koi8-r": ("town,fee,won", ["Москва", "Казань", "Пермь"], ["yes", "no"]),
}


def text_in(encoding):
    header, towns, labels = TABLES[encoding]
    rows = (f"{towns[n % 3]},{n * 37 % 101},{labels[n % 3 > 0]}\n" for n in range(60))
    return f"{header}\n{''.join(rows)}"


@pytest.mark.parametrize("encoding", ["gbk", "shift_jis", "cp1251", "cp1252"])
def test_common_encodings_are_read_unaided(encoding):
    table = read(text_in(encoding).encode(encoding))
    assert contents(table) == contents(read(text_in(encoding)))
    assert [notice.code for notice in table.notices] == ["encoding"]


@pytest.mark.parametrize("encoding", ["gbk", "koi8-r"])
def test_trainings_encoding_serves_later_files(encoding):
    text = text_in(encoding)
    model = separatrix.train(
        text.encode(encoding), target="last", encoding=encoding, algorithm="softmax"
    )
    one_row = "\n".join(text.split("\n")[:2])
    for later in (text, one_row):
        assert model.predict_proba(later.encode(encoding)) == model.predict_proba(later.encode())


def test_a_header_in_another_encoding_overrules_trainings():
    text = text_in("gbk")
    model = separatrix.train(
        text.encode("cp932", "replace"), encoding="cp932", target="last", algorithm="softmax"
    )
    later = text.encode("cp932", "replace").decode("cp932").encode("gb18030")
    assert len(model.predict(later)) == 60


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def test_an_archive_of_one_table_is_read():
    wanted = {"a": [1, 2], "b": ["x", "y"]}
    rows = [["a", "b"], [1, "x"], [2, "y"]]
    for content in (b"a,b\n1,x\n2,y\n", parquet(wanted), xlsx(s=rows)):
        archive = zipped({"data/": "", "data/t": content, "__MACOSX/data/._t": "\0"})
        assert contents(read(archive)) == contents(read(gzip.compress(content))) == wanted


def test_archives_that_are_refused():
    assert "holds a.csv, b.csv" in refusal(zipped({"a.csv": "1", "b.csv": "2"}))
    assert "damaged" in refusal(zipped({"a.csv": "a,b\n1,2\n"})[:-30])
    bomb = zipped({"a.csv": "1,2\n" * 2**19})
    assert "unpacks" in refusal(bomb, TooLargeError, limits={"max_unpacked_mb": 1})


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"<stata_dta><header><release>118", "Stata"),
        (b"\x72\x02\x01\x00\x03\x00", "Stata"),
        (b"$FL2@(#) IBM SPSS STATISTICS", "SPSS"),
        (bytes(12) + b"\xc2\xea\x81\x60\xb3\x14", "SAS"),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!", "SAS"),
        (b"GIF89a\x01\x00\x01\x00", "an image"),
        (b'<svg xmlns="http://www.w3.org/2000/svg">', "an image"),
        (b'<?xml version="1.0"?>\n<!DOCTYPE svg>\n<svg>', "an image"),
        (b'<?xml version="1.0"?>\n<rows>', "XML"),
    ],
)
def test_other_programs_files_are_named(start, name):
    assert name in refusal(start + b"\n1,2\n")


ANSWERS = "R_1,5,31,yes\nR_2,2,45,no\nR_3,4,27,yes\n"
QUESTIONS = "Response ID,How was it?,How old are you?,Again?\n"
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(4)) + "\n"


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("Id,Q1,Q2,Q3\n" + QUESTIONS + IMPORT_IDS + ANSWERS, "Id|Q1|Q2|Q3"),
        ("Id,Q1,Q2,Q3\n" + QUESTIONS + ANSWERS, "Id|Q1|Q2|Q3"),
        ("Id,Score,Age,Again?\n,Response,Open,Response\n" + ANSWERS, "Id|Score|Age|Again?"),
        ("Id,Rate,,Again?\n,Food,Staff,Response\n" + ANSWERS, "Id|Rate - Food|Rate - Staff|Again?"),
    ],
)
def test_survey_exports(content, names):
    table = read(content)
    assert (list(contents(table)), table.n_rows) == (names.split("|"), 3)
    assert "units_row=false" in messages(table)
    for again in (read(content, **table.reading.model_dump()), read(content, names.split("|"))):
        assert contents(again) == contents(table)


@pytest.mark.parametrize("in_bulk", [False, True])
def test_an_uneven_row_fails_alone_if_errors_are_reported(in_bulk, monkeypatch):
    model = separatrix.train(text_in("cp1252").encode(), target="won", algorithm="softmax")
    lines = text_in("cp1252").split("\n")
    lines[2], lines[40] = lines[2] + ",more", "£5,1"
    content = "\n".join(lines).encode()
    if in_bulk:
        force_bulk(monkeypatch, 500)
    labels = model.predict(content, on_error="report")
    assert [row for row, label in enumerate(labels) if label is None] == [1, 39]
    with pytest.raises(InvalidInputError, match="line 3 has 4 fields"):
        model.predict(content)


def test_a_run_of_combining_marks_is_sorted_in_short_pieces():
    assert normalized("NFC", "cafe\u0301") == "café"
    marks = "\u0301" * 30 + "\u0323" * 30  # Sorted as a whole, the second mark would come first.
    assert normalized("NFC", "q" + marks) == "q" + marks


def test_a_long_name_is_not_repeated_for_each_of_its_parts():
    assert "over 1,000 characters" in refusal(f'[{{"{"k" * 2000}": {{"a": 1}}}}]')


def test_a_path_may_be_a_string(tmp_path):
    (path := tmp_path / "table.csv").write_text("a,b\n1,x\n2,y\n")
    assert contents(separatrix.read_table(str(path))) == {"a": [1, 2], "b": ["x", "y"]}
