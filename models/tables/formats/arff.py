"""Weka's ARFF, dense and sparse."""

import math
import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice
from separatrix.models.numbers import parse_number
from separatrix.models.sparse_matrix import Sparse
from separatrix.models.tables.cells import is_missing_spelling
from separatrix.models.tables.columns import Row, build_table, distinct_names
from separatrix.models.tables.inference import Cells, encode_text
from separatrix.models.tables.limits import Limits
from separatrix.models.tables.options import ReadOptions
from separatrix.models.tables.source import Source
from separatrix.models.tables.sparse_columns import MAX_SEPARATE_COLUMNS, sparse_columns
from separatrix.models.tables.table import Column, Kind, Table, Text
from separatrix.models.wording import quoted

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]++)[\s,]*+(.+)", re.IGNORECASE)
FIELD = re.compile(rf"""\s*+({QUOTED}|(?!['"])[^,%]*+)\s*+(,|%.*|$)""")
# For Weka a comma is only white space, and a brace is a token by itself.
TOKEN = re.compile(rf"""{QUOTED}|%.*|[^\s,{{}}'"][^\s,{{}}%]*+|[{{}}]|['"].*""")
ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
ESCAPED = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
NUMERIC_TYPES = ("numeric", "real", "integer")
# With fewer, reading sparse rows as dense ones costs little.
MIN_SPARSE_COLUMNS = 50


@dataclass(frozen=True)
class Attribute:
    name: str
    type: str
    omitted: str = ""
    """What a sparse row means by leaving this attribute out."""
    is_flag: bool = False
    """Whether its values are just 0 and 1."""


def looks_like_arff(start: str) -> bool:
    lines = (line.strip() for line in start.split("\n"))
    first = next((line for line in lines if line and line[0] != "%"), "")
    return first.lower().split()[:1] in (["@relation"], ["@attribute"])


def read_arff(
    source: Source, options: ReadOptions, limits: Limits, expected: Sequence[str] | None
) -> Table:
    def content() -> Iterator[tuple[int, str]]:
        for number, line in source.lines():
            if line.strip().lstrip(", \t")[:1] not in ("", "%"):
                yield number, line.strip()

    attributes, data_line = _read_header(content(), limits)

    def rows() -> Iterator[Row]:
        return ((n, _row(n, line, attributes)) for n, line in content() if n > data_line)

    plain = options.using(decimal=".", thousands="none")
    is_sparse = next((line for n, line in content() if n > data_line), "").startswith("{")
    flags = {
        i for i, each in enumerate(attributes[:-1]) if each.is_flag and each.name.lower() != "class"
    }
    if is_sparse and len(flags) > MAX_SEPARATE_COLUMNS:
        attributes = [
            replace(a, type="numeric") if i in flags else a for i, a in enumerate(attributes)
        ]
    if is_sparse and sum(each.type == "numeric" for each in attributes) >= MIN_SPARSE_COLUMNS:
        lines = ((n, line) for n, line in content() if n > data_line)
        table = replace(
            _read_sparse(lines, attributes, plain, limits),
            typed_rows=lambda: (row for _, row in rows()),
        )
    else:
        names = [attribute.name for attribute in attributes]
        table = build_table(names, rows, "line", plain, limits, source.large)
    columns = [
        replace(
            column
            if table.stored and attribute.type == "numeric"
            else _as_declared(column, attribute, options),
            declared=True,
        )
        for column, attribute in zip(table.columns, attributes, strict=True)
    ]
    targets = [column.name for column in columns if column.name.lower() == "class"]
    if attributes[-1].type == "nominal":
        targets.append(columns[-1].name)
    return replace(table, columns=columns, target=targets[0] if targets else None)


def _read_sparse(
    lines: Iterator[tuple[int, str]],
    attributes: list[Attribute],
    options: ReadOptions,
    limits: Limits,
) -> Table:
    """The numbers stay sparse, and the other attributes are read as in any table."""
    notices: list[Notice] = []
    names = distinct_names([attribute.name for attribute in attributes], notices)
    numeric = [i for i, attribute in enumerate(attributes) if attribute.type == "numeric"]
    others = [i for i, attribute in enumerate(attributes) if attribute.type != "numeric"]
    place, rest = {index: place for place, index in enumerate(numeric)}, []
    counts, indices, values = array("q"), array("q"), array("d")
    for number, line in lines:
        cells = _cells(number, line, attributes)
        rest.append((number, [cells.pop(i, attributes[i].omitted) for i in others] or [""]))
        for index, cell in cells.items():
            value = parse_number(cell)
            if math.isinf(value) or (
                math.isnan(value)
                and not is_missing_spelling(cell)
                and cell not in (options.missing_values or ())
            ):
                where = f"line {number}, column {quoted(names[index])}"
                raise InvalidInputError(f"{where}: {quoted(cell)} is not a finite number")
            indices.append(place[index])
            values.append(value)
        counts.append(len(cells))
        limits.check_shape(len(rest), len(others), cells=len(values))
    table = build_table(
        [names[i] for i in others] or [""], lambda: iter(rest), "line", options, limits, False
    )

    def text(column: int) -> Text:
        cells = [
            "" if math.isnan(x) else repr(x).removesuffix(".0")
            for x in numbers[column].numbers()[0].tolist()
        ]
        return Cells("", *encode_text(cells), options).text()

    matrix = Sparse.of_rows(counts, indices, values, len(numeric))
    numbers, stored = sparse_columns([names[i] for i in numeric], matrix, text, options)
    by_index = dict(zip(numeric + others, numbers + table.columns, strict=False))
    columns = [by_index[index] for index in range(len(attributes))]
    return replace(table, columns=columns, notices=notices + table.notices, stored=stored)


def _read_header(lines: Iterator[tuple[int, str]], limits: Limits) -> tuple[list[Attribute], int]:
    attributes: list[Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes, number
        if found := ATTRIBUTE.fullmatch(line):
            attributes.append(_attribute(number, _unquoted(found[1]), found[2]))
            limits.check_sparse_columns(len(attributes))
        elif not line.lower().startswith("@relation"):
            raise InvalidInputError(f"line {number}: expected @attribute, not {quoted(line)}")
    raise InvalidInputError("the ARFF file has no @data line")


def _attribute(number: int, name: str, declared: str) -> Attribute:
    if declared.startswith("{"):
        first = next((token for token in TOKEN.findall(declared)[1:2] if token != "}"), "")
        return Attribute(name, "nominal", _unquoted(first), "".join(declared.split()) == "{0,1}")
    if declared.lower().startswith(NUMERIC_TYPES):
        return Attribute(name, "numeric", "0")
    for kind in ("string", "date"):
        if declared.lower().startswith(kind):
            return Attribute(name, kind)
    raise InvalidInputError(
        f"line {number}: attribute {quoted(name)} has the type {quoted(declared)}; "
        "only numeric, nominal, string and date can be read"
    )


def _row(number: int, line: str, attributes: list[Attribute]) -> list[str]:
    cells = _cells(number, line, attributes)
    if line[0] != "{" and len(cells) == len(attributes):
        return list(cells.values())
    return [cells.get(index, attribute.omitted) for index, attribute in enumerate(attributes)]


def _cells(number: int, line: str, attributes: list[Attribute]) -> dict[int, str]:
    """The cells that the line has, by their attribute's index."""
    # Programs other than Weka leave a gap empty, and put no quotes around a value with spaces.
    fields = [] if line[0] == "{" else _between_commas(line)
    if len(fields) != len(attributes) or not fields[-1] or fields[-1][-1] == "}":
        tokens = _tokens(number, line)
        if tokens[-3::2] == ["{", "}"] and len(tokens) > 3:
            raise InvalidInputError(f"line {number} has a row weight, which cannot be used")
        if tokens[:1] == ["{"]:
            return _sparse_row(number, tokens[1:], attributes)
        if len(tokens) == len(attributes):
            fields = tokens
        elif len(fields) != len(attributes):
            raise InvalidInputError(
                f"line {number} has {len(tokens):,} values for {len(attributes):,} attributes"
            )
    return dict(enumerate(map(_unquoted, fields)))


def _sparse_row(number: int, tokens: list[str], attributes: list[Attribute]) -> dict[int, str]:
    if tokens[-1:] != ["}"]:
        raise InvalidInputError(f"line {number}: a sparse row must end with a closing brace")
    row, width = {}, len(attributes)
    for index, value in zip(tokens[:-1:2], tokens[1::2], strict=True):
        if value == "}" or not (index.isdecimal() and len(index) < 10 and int(index) < width):
            raise InvalidInputError(
                f"line {number}: {quoted(f'{index} {value}')} is not an index below "
                f"{width:,} and a value"
            )
        row[int(index)] = _unquoted(value)
    return row


def _tokens(number: int, line: str) -> list[str]:
    tokens = [token for token in TOKEN.findall(line) if token[0] != "%"]
    if tokens and tokens[-1][0] in "'\"" and not re.fullmatch(QUOTED, tokens[-1]):
        raise InvalidInputError(f"line {number}: the quotes of value {len(tokens)} do not match")
    return tokens


def _between_commas(line: str) -> list[str]:
    """The fields, or none if commas are not all that separates them."""
    if not any(mark in line for mark in "'\"%"):
        return [field.strip() for field in line.split(",")]
    fields, position = [], 0
    while found := FIELD.match(line, position):
        fields.append(found[1].strip())
        if found[2] != ",":
            return fields
        position = found.end()
    return []


def _unquoted(field: str) -> str:
    if field[:1] in ("'", '"') and field[-1] == field[0]:
        return ESCAPE.sub(_unescaped, field[1:-1])
    return "" if field == "?" else field


def _unescaped(found: re.Match[str]) -> str:
    return chr(int(found[1], 8)) if found[1][0] in "01234567" else ESCAPED.get(found[1], found[1])


def _as_declared(column: Column, attribute: Attribute, options: ReadOptions) -> Column:
    if column.kind == "empty" and attribute.type != "nominal":
        return column
    if attribute.type == "numeric":
        kind: Kind = "text" if len(column.numbers()[1]) else "number"
        return Column(column.name, kind, column.numbers, column.text)
    if attribute.type == "date":
        return Column(column.name, "date", column.numbers, column.text)
    text = column.text()
    if options.missing_values is None:
        text = replace(text, missing=frozenset())  # ARFF has only one way to say so.
    return Column(column.name, "text" if text.values else "empty", column.numbers, lambda: text)
