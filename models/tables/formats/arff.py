"""Weka's ARFF, dense and sparse."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...base.messages import quoted
from ...errors import InvalidInputError
from ..columns import Row, build_table
from ..limits import Limits
from ..options import ReadOptions
from ..source import Source
from ..table import Column, Kind, Table

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]++)[\s,]*+(.+)", re.IGNORECASE)
FIELD = re.compile(rf"""\s*+({QUOTED}|(?!['"])[^,%]*+)\s*+(,|%.*|$)""")
# For Weka a comma is only white space, and a brace is a token by itself.
TOKEN = re.compile(rf"""{QUOTED}|%.*|[^\s,{{}}'"][^\s,{{}}%]*+|[{{}}]|['"].*""")
ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
ESCAPED = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
NUMERIC_TYPES = ("numeric", "real", "integer")


@dataclass(frozen=True)
class Attribute:
    name: str
    type: str
    omitted: str = ""
    """What a sparse row means by leaving this attribute out."""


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

    names = [attribute.name for attribute in attributes]
    plain = options.using(decimal=".", thousands="none")
    table = build_table(names, rows, "line", plain, limits, source.large)
    columns = [
        replace(_as_declared(column, attribute, options), declared=True)
        for column, attribute in zip(table.columns, attributes, strict=True)
    ]
    targets = [column.name for column in columns if column.name.lower() == "class"]
    if attributes[-1].type == "nominal":
        targets.append(columns[-1].name)
    return replace(table, columns=columns, target=targets[0] if targets else None)


def _read_header(lines: Iterator[tuple[int, str]], limits: Limits) -> tuple[list[Attribute], int]:
    attributes: list[Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes, number
        if found := ATTRIBUTE.fullmatch(line):
            attributes.append(_attribute(number, _unquoted(found[1]), found[2]))
            limits.check_shape(0, len(attributes))
        elif not line.lower().startswith("@relation"):
            raise InvalidInputError(f"line {number}: expected @attribute, not {quoted(line)}")
    raise InvalidInputError("the ARFF file has no @data line")


def _attribute(number: int, name: str, declared: str) -> Attribute:
    if declared.startswith("{"):
        first = next((token for token in TOKEN.findall(declared)[1:2] if token != "}"), "")
        return Attribute(name, "nominal", _unquoted(first))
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
    return [_unquoted(field) for field in fields]


def _sparse_row(number: int, tokens: list[str], attributes: list[Attribute]) -> list[str]:
    if tokens[-1:] != ["}"]:
        raise InvalidInputError(f"line {number}: a sparse row must end with a closing brace")
    row = [attribute.omitted for attribute in attributes]
    for index, value in zip(tokens[:-1:2], tokens[1::2], strict=True):
        if value == "}" or not (index.isdecimal() and len(index) < 10 and int(index) < len(row)):
            raise InvalidInputError(
                f"line {number}: {quoted(f'{index} {value}')} is not an index below "
                f"{len(row):,} and a value"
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
