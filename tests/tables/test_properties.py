"""Seeded round trips through every reader, and seeded damage to their files."""

import csv
import gzip
import io
import json
import random

import pytest

from separatrix.models.errors import InvalidInputError, TooLargeError
from tests.tables.reading import contents, parquet, read, xls, xlsx

WORDS = ["tea", "café", "a,b", "a;b", 'say "hi"', "it's", "two\nlines", "50% off", "{x}", "a\\b"]
DAMAGE = [bytes([b]) for b in b"\"',;\t\n\r\0\xff{}[]:%#\\ .-?0"] + [
    b"9" * 5000,
    b"\xc2\xb2",
    b"e999",
]


def generate(rng):
    n_rows = rng.choice([1, 2, 7, 40])
    makers = [
        lambda: rng.randint(-(10**9), 10**9),
        lambda: float(f"{rng.gauss(0, 1) * 10 ** rng.randint(-12, 12):.12g}"),
        lambda: rng.choice(WORDS),
    ]
    columns = {"key": [rng.randint(1, 99) for _ in range(n_rows)]}
    for index in range(rng.randint(1, 5)):
        make = rng.choice(makers)
        values = [make() if row == 0 or rng.random() < 0.8 else None for row in range(n_rows)]
        columns[f"{rng.choice(WORDS)} c{index}"] = values
    return columns


def rows_of(columns):
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def records_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in rows_of(columns)[1:]]


def write_csv(columns, rng):
    file = io.StringIO()
    csv.writer(
        file,
        delimiter=rng.choice(",;\t|"),
        lineterminator=rng.choice(["\n", "\r\n"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(rows_of(columns))
    content = file.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(content, mtime=0) if rng.random() < 0.2 else content


def write_arff(columns, rng):
    lines = ["@relation generated"]
    for name, values in columns.items():
        lines.append(f"@attribute {name!r} {'string' if isinstance(values[0], str) else 'real'}")
    lines.append("@data")
    lines += [",".join("?" if v is None else repr(v) for v in row) for row in rows_of(columns)[1:]]
    return "\n".join(lines).encode()


def write_libsvm(matrix, first):
    rows = (" ".join(f"{i}:{v!r}" for i, v in enumerate(row, first) if v) for row in matrix)
    return "".join(f"{number % 2} {row}\n" for number, row in enumerate(rows)).encode()


WRITERS = {
    "csv": write_csv,
    "json": lambda columns, rng: json.dumps(
        records_of(columns), indent=rng.choice([None, 1])
    ).encode(),
    "jsonl": lambda columns, rng: "\n".join(map(json.dumps, records_of(columns))).encode(),
    "arff": write_arff,
    "parquet": lambda columns, rng: parquet(columns),
    "xlsx": lambda columns, rng: xlsx(data=rows_of(columns)),
    "xls": lambda columns, rng: xls(rows_of(columns)),
}


def repeats(name, usual):
    return range(6 if name.startswith("xls") else usual)  # Each workbook starts a process.


@pytest.mark.parametrize("name", WRITERS)
def test_generated_tables_come_back(name):
    for seed in repeats(name, 100):
        rng = random.Random(seed)
        columns = generate(rng)
        content = WRITERS[name](columns, rng)
        table = read(content)
        assert contents(table) == columns, seed
        assert contents(read(content, **table.reading.model_dump())) == columns, seed


def test_generated_sparse_matrices_come_back():
    for seed in range(50):
        rng = random.Random(seed)
        matrix = [[rng.choice([0, rng.gauss(0, 9)]) for _ in range(6)] for _ in range(9)]
        matrix.append([1] * 6)
        found = contents(read(write_libsvm(matrix, first=seed % 2)))
        assert found.pop("label") == [0, 1] * 5
        assert rows_of(found)[1:] == matrix, seed


def intact(name, rng):
    if name == "libsvm":
        return write_libsvm([[1.5, 0, 2], [0, 3, 0]], 1)
    return WRITERS[name](generate(rng), rng)


def damaged(name, seed):
    rng = random.Random(seed)
    content = bytearray(intact(name, rng))
    for _ in range(rng.randint(1, 6)):
        at = rng.randrange(len(content) + 1)
        piece = rng.choice([*DAMAGE, b"", rng.randbytes(1), content[at // 2 : at]])
        content[at : at + rng.choice([0, len(piece), len(piece), 9])] = piece
    return bytes(content)


def gives_a_table(content):
    """False for a refusal. A table that is not whole fails the test."""
    try:
        table = read(content)
    except (InvalidInputError, TooLargeError):
        return False
    assert table.columns
    assert len({column.name.casefold() for column in table.columns}) == len(table.columns)
    for column in table.columns:
        assert len(column.numbers()[0]) == len(column.text().codes) == table.n_rows > 0
    return True


@pytest.mark.parametrize("name", [*WRITERS, "libsvm"])
def test_a_damaged_file_gives_a_whole_table_or_a_refusal(name):
    assert gives_a_table(intact(name, random.Random(0)))
    outcomes = [gives_a_table(damaged(name, seed)) for seed in repeats(name, 150)]
    assert not all(outcomes)
    # An xlsx file is compressed and checksummed, so hardly any damage leaves it readable.
    assert any(outcomes) or name == "xlsx"
