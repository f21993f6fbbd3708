"""PyArrow's path gives what the row-by-row path gives, and is taken only when it should be."""

import gzip
import random
import subprocess
import sys

import pytest

from separatrix.models.errors import InvalidInputError, TooLargeError
from separatrix.models.tables.arrow import BulkNumbers
from separatrix.models.tables.cells import MISSING
from separatrix.models.tables.formats import blocks
from tests.sweeps import sampled
from tests.tables.reading import force_bulk, parquet, read, refusal, typed

WORDS = ["tea", "café", "cafe\u0301", "a,b", "a;b", 'say "hi"', "two\nlines", " x ", "NA", "\xa0"]
GAPS = ["", "", "NA", "-", "?", " ", "nan", "#DIV/0!", "-999"]
SLIPS = ["oops", "007", "inf", "1e999", "1_0", "(3)", "1,234", "1.234", "0,5", "2.", "0", "\u22125"]
SWAPPED = str.maketrans(",.", ".,")
CELLS = [
    lambda rng: repr(rng.gauss(0, 1) * 10 ** rng.randint(-7, 7)),
    lambda rng: str(rng.randint(-50, 5000)),
    lambda rng: str(rng.randrange(10**18, 10**19)),
    lambda rng: f"{rng.uniform(1, 999):.3f}",
    lambda rng: f"{rng.uniform(0, 20):.3f}",
    lambda rng: f"{rng.uniform(1, 9):.3e}",
    lambda rng: f"{rng.uniform(0, 10 ** rng.randint(1, 8)):,.2f}",
    lambda rng: f"{rng.randrange(10 ** rng.choice([2, 5, 5, 6])):,}",
    lambda rng: f"{rng.randrange(3000):04}",
    lambda rng: f"${rng.uniform(0, 99):.2f}",
    lambda rng: f"2024-01-{rng.randint(10, 28)}",
    lambda rng: rng.choice(WORDS),
]


def untidy_file(seed):
    """A file with a random choice of habits and slips, and options to read it with."""
    rng = random.Random(seed)
    n_rows, separator = rng.choice([30, 90, 200]), rng.choice(",,;\t|")
    commas, quote_all = rng.random() < 0.3, rng.random() < 0.2

    def column():
        make, gaps, slips = rng.choice(CELLS), rng.choice([0, 0.1]), rng.choice([0, 0, 0, 0.01])
        for _ in range(n_rows):
            cell = make(rng).translate(SWAPPED if commas else {})
            cell = rng.choice(GAPS) if rng.random() < gaps else cell
            yield rng.choice(SLIPS) if rng.random() < slips else cell

    def field(cell):
        plain = not (quote_all or {separator, '"', "\n"} & set(cell))
        return cell if plain else '"' + cell.replace('"', '""') + '"'

    width = rng.randint(2, 5)
    rows = [[f"c{n}" for n in range(width)], *zip(*(column() for _ in range(width)), strict=True)]
    between = separator + rng.choice(["", "", "", " "])
    lines = [between.join(map(field, row)) for row in rows]
    empty = separator * (width - 1)
    harmless = ["", "", " ", empty, empty.replace(separator, f"\xa0{separator}"), lines[0]]
    broken = ["1", f'5" pipe{empty}', f'"open{empty}', f'"a" b{empty}', "\0", "\ufeff" + lines[1]]
    for _ in range(rng.choice([0, 1, 6])):
        lines.insert(rng.randint(1, len(lines)), rng.choice(harmless * 5 + broken))
    above = rng.choice([[], [], ["Report", ""], [f"sep={separator}"]])
    below = rng.choice([[], [""], [f"Total{empty}9"], ["", "Source: us"], [empty] * 150])
    text = rng.choice(["\n", "\r\n", "\r"]).join(above + lines[rng.random() < 0.1 :] + below)
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]), "replace")
    options = [
        {"decimal": ","},
        {"thousands": "none"},
        {"missing_values": ["-999", "NA"]},
        {"skip_footer": rng.choice([0, 3])},
        {"quote": "none"},
        {"expected": ["c0", "c1"]},
    ]
    return content, rng.choice(options + [{}] * 9)


def outcome(content, options):
    try:
        table = read(content, **options)
    except (InvalidInputError, TooLargeError) as error:
        return str(error)
    columns = [
        (c.name, c.kind, c.unit, typed(c), c.text().missing, [a.tobytes() for a in c.numbers()])
        for c in table.columns
    ]
    return columns, table.notices, table.reading, [*map(table.locate, range(table.n_rows))]


@pytest.fixture
def bulk_rows(monkeypatch):
    """The number of rows in each block that PyArrow splits."""
    sizes, split_block = [], blocks.split_block

    def counted(*arguments):
        block, rest = split_block(*arguments)
        sizes.append(len(block.lines) if block else 0)
        return block, rest

    monkeypatch.setattr(blocks, "split_block", counted)
    return sizes


@pytest.mark.parametrize("few", sampled(20, 0))
def test_both_paths_agree_in_values_notices_lines_and_refusals(monkeypatch, bulk_rows, few):
    files = [untidy_file(seed) for seed in range(200)]
    expected = [outcome(*file) for file in files]
    assert not bulk_rows
    force_bulk(monkeypatch)
    monkeypatch.setattr("separatrix.models.tables.arrow.FEW_VALUES", few)
    for seed, file in enumerate(files):
        assert outcome(*file) == expected[seed], seed
    assert 10 < sum(isinstance(each, str) for each in expected) < 100
    assert sum(map(bool, bulk_rows)) > 100


CLEAN = "a,b,c\n" + "".join(f"{n}.5,{n}.25,w{n % 3}\n" for n in range(2000))
HABITS = {
    "title and total": f"Report\n\n{CLEAN}Total,5,\n",
    "blank lines": CLEAN.replace("w1\n", "w1\n\n").replace("w2\n", "w2\n,,\n"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "spaces and quotes": CLEAN.replace("w1", '"w,\n""1"""').replace("5,", "5, "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": "a;b\n" + "".join(f"{n * 1000.5:,};{n}\n" for n in range(2000)),
    "gaps": CLEAN.replace("\n7.5,", "\nNA,").replace("\n900.5,", "\n,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "cp1252": CLEAN.replace("w", "é").encode("cp1252"),
}


@pytest.mark.parametrize("habit", HABITS)
def test_ordinary_untidiness_is_still_read_in_bulk(monkeypatch, bulk_rows, habit):
    force_bulk(monkeypatch, block=20_000)
    table = read(HABITS[habit])
    assert table.n_rows == 2000
    assert sum(bulk_rows) > 1900
    assert isinstance(table.columns[0]._numbers.__self__, BulkNumbers)


@pytest.mark.parametrize("form", ["{}.5", "id{}", " id{} "])
def test_every_spelling_of_a_gap_is_found_among_distinct_values(monkeypatch, form):
    gaps = [gap.upper() for gap in sorted(MISSING) if gap.isascii()]
    content = "k,v\n" + "".join(f"a,{cell}\n" for cell in [*map(form.format, range(300)), *gaps])
    expected = outcome(content, {})
    assert "N/A" in expected[0][1][4]
    force_bulk(monkeypatch)
    assert outcome(content, {}) == expected


@pytest.mark.parametrize("stem", ["a", "é", "customer-", "x" * 60])
@pytest.mark.parametrize("last", ["{}7", " {}7 ", "{}7x", ""])
def test_ids_share_a_code_only_if_they_repeat(monkeypatch, stem, last):
    force_bulk(monkeypatch)
    monkeypatch.setattr("separatrix.models.tables.arrow.SAMPLE_ROWS", 10)
    ids = [*(f"{stem}{n}" for n in range(300)), last.format(stem)]
    column = read("k,id\n" + "".join(f"1,{cell}\n" for cell in ids)).columns[1]
    assert typed(column) == [cell.strip() or None for cell in ids]
    assert column.n_distinct() == 300 + last.endswith("x")


def test_a_limit_is_refused_without_reading_on(monkeypatch, bulk_rows):
    force_bulk(monkeypatch)
    assert "100 rows" in refusal(CLEAN, TooLargeError, limits={"max_rows": 100})
    assert 0 < sum(bulk_rows) < 400


@pytest.mark.parametrize("bulk", [False, True])
def test_long_integers_stay_distinct(monkeypatch, bulk):
    if bulk:
        force_bulk(monkeypatch)
    ids = [str(2**62 + n) for n in range(300)]
    cells = [*ids, f"+{ids[0]}", "7", "7.0", "NA"]
    column = read("id,k\n" + "".join(f"{cell},a\n" for cell in cells)).columns[0]
    assert (column.kind, column.n_distinct(), typed(column)) == ("number", 301, cells)


def test_small_text_needs_no_pyarrow_and_nothing_needs_pandas(tmp_path):
    rows = "".join(f'{n}.5,"w {n}",{n % 2 or "NA"}\n' for n in range(20_000))
    (tmp_path / "small").write_text(f"a,b,c\n{rows[: rows.index('12000.5')]}", "utf-8")
    (tmp_path / "large").write_text(f"a,b,c\n{rows}", "utf-8")
    (tmp_path / "parquet").write_bytes(parquet({"a": [1, None], "b": ["x", None], "c": [True] * 2}))
    script = """
import pathlib, sys
from separatrix.models.tables.read import read_table
for name in ("small", "large", "parquet"):
    for column in read_table(pathlib.Path(sys.argv[1], name)).columns:
        column.numbers(), column.text()
    print(sorted({"pyarrow", "pandas", "scipy"} & set(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert output.splitlines() == ["[]", "['pyarrow']", "['pyarrow']"]
