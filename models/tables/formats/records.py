"""JSON and JSON Lines: records, and the other shapes in which data frames are saved."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import Notice
from separatrix.models.tables.columns import Row, build_table
from separatrix.models.tables.grid import read_grid
from separatrix.models.tables.inference import given_mark
from separatrix.models.tables.limits import Limits, check_json_depth
from separatrix.models.tables.nested import checked_parent
from separatrix.models.tables.options import Format, ReadOptions
from separatrix.models.tables.source import Source
from separatrix.models.tables.table import Table
from separatrix.models.wording import listed, quoted

Items = Callable[[], Iterator[tuple[int, Any]]]

START = re.compile(r"""\s*+(?:(?://|```).*+\s++)?(?:\{\s*+["'}]|\[\s*+[\[{\]"]|\[[-\d., ]+\]\n)""")
SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def json_format(start: str) -> Format | None:
    if not START.match(start):
        return None
    first, _, rest = start.lstrip().partition("\n")
    whole = first.rstrip()[-1:] in "}]" and first.count("[") == first.count("]")
    return "jsonl" if whole and rest.lstrip()[:1] == first[0] else "json"


def read_json(
    source: Source, options: ReadOptions, limits: Limits, expected: Sequence[str] | None
) -> Table:
    mark = given_mark(options) or "."
    # Numbers stay text, so that long IDs and 1.50 come back as typed.
    decoder = json.JSONDecoder(
        parse_float=str if mark == "." else lambda text: text.replace(".", mark),
        parse_int=str,
        parse_constant=str,
        object_pairs_hook=_unique_keys,
    )

    def parse(text: str, line: int = 1) -> Any:
        check_json_depth(text.encode(), limits.max_json_depth, limits.setting("max_json_depth"))
        try:
            value = decoder.decode(text)
            if SURROGATE.search(text):
                json.dumps(value, ensure_ascii=False).encode()
        except json.JSONDecodeError as error:
            place = f"line {line + error.lineno - 1}, character {error.colno}"
            raise InvalidInputError(f"{place}: this is not valid JSON ({error.msg})") from None
        except UnicodeEncodeError:
            raise InvalidInputError("the JSON has a \\u escape that is half a character") from None
        return value

    def lines() -> Iterator[tuple[int, Any]]:
        for number, line in source.lines():
            if number > (options.skip_rows or 0) and line.strip():
                yield number, parse(line.rstrip(), number)

    if options.format == "jsonl":
        return _table(lines, "line", options, limits, expected, source.large)
    text = source.start()
    # Every cell but the last is followed by a comma. Twice that leaves room for commas in text.
    limits.check_shape(0, 0, cells=text.count(",") // 2)
    notices: list[Notice] = []
    items, has_names = _items(parse(text), notices)
    if has_names:
        options = options.using(header=True, skip_rows=0, units_row=False, skip_footer=0)
    table = _table(lambda: enumerate(items, 1), "record", options, limits, expected, source.large)
    table.notices.extend(notices)
    return table


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidInputError(f"a JSON object has the key {quoted(key)} twice")
    return record


def _items(document: Any, notices: list[Notice]) -> tuple[list[Any], bool]:
    """The rows of a document, and whether the first is certainly the column names."""
    if isinstance(document, list):
        return document, False
    if not isinstance(document, dict):
        raise InvalidInputError("the JSON must be a list of records")
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]], True
    parts = list(document.values())
    tables = [
        key
        for key, part in document.items()
        if isinstance(part, list) and part and isinstance(part[0], dict | list)
    ]
    if len(tables) > 1:
        raise InvalidInputError(f"the JSON holds several tables ({listed(tables)}); send only one")
    if tables:
        if len(document) > 1:
            message = f"only the records under {quoted(tables[0])} were read"
            notices.append(Notice.of("skipped_keys", message, key=tables[0]))
        return document[tables[0]], False
    if parts and all(isinstance(part, list) for part in parts):
        if len({len(part) for part in parts}) > 1:
            raise InvalidInputError("the JSON's columns are lists of different lengths")
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)], False
    if parts and all(isinstance(p, dict) and p.keys() == parts[0].keys() for p in parts):
        if all(key.isdecimal() for key in parts[0]):  # pandas' default: each column by row number
            return [{name: part[i] for name, part in document.items()} for i in parts[0]], False
        return parts, False
    return [document], False


def _table(
    items: Items,
    unit: str,
    options: ReadOptions,
    limits: Limits,
    expected: Sequence[str] | None,
    use_arrow: bool,
) -> Table:
    first = next(items(), None)
    if first is None:
        raise InvalidInputError("the JSON has no records")
    shape, described = (list, "a list") if isinstance(first[1], list) else (dict, "an object")

    def checked() -> Iterator[tuple[int, Any]]:
        for number, item in items():
            if not isinstance(item, shape):
                raise InvalidInputError(f"{unit} {number} must be {described} of one row's values")
            yield number, item

    def lists() -> Iterator[Row]:
        return ((number, [cell_text(value) for value in item]) for number, item in checked())

    if shape is list:
        return read_grid(lists, unit, options, limits, expected, use_arrow)

    names: dict[str, str] = {}
    for count, (_, record) in enumerate(checked(), 1):
        names.update(_flat(record))
        limits.check_shape(count, len(names))
    # A null in place of a nested object is a gap in that object's columns, not one more column.
    parents = {name.rpartition(".")[0] for name in names if "." in name}
    used = (
        {k for _, r in checked() for k, cell in _flat(r) if cell} if parents & {*names} else names
    )
    keys = [name for name in names if name in used or name not in parents]
    if not keys:
        raise InvalidInputError("the JSON's records are empty")

    def rows() -> Iterator[Row]:
        for number, record in checked():
            cells = dict(_flat(record))
            yield number, [cells.get(key, "") for key in keys]

    return build_table(keys, rows, unit, options, limits, use_arrow)


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, checked_parent(prefix + key) + ".")
        else:
            yield prefix + key, cell_text(value)


def cell_text(value: Any) -> str:
    if isinstance(value, str | bytes):
        return str(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=str)
