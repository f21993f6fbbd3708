"""HTML, built as a tree. A string can only become text, so nothing from a table can be markup."""

import base64
import hashlib
import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

Content = Element | str | None
"""None is left out."""
Fact = tuple[str, Content]

MOST_ROWS = 300
_ROWS_KEPT_ON_A_PAGE = 12

# Control characters, and those that change the direction of the text after them.
_DECEPTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLE = files(__package__).joinpath("style.css").read_text("ascii")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()

POLICY = (
    f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:; base-uri 'none'; "
    "form-action 'none'"
)
"""The Content Security Policy: no script, no request, and no style but our own."""


def tag(name: str, /, *content: Content, **attributes: object) -> Element:
    """`name` may end in classes, as in `td.number`. A `_` in an attribute's name stands for `-`."""
    name, *classes = name.split(".")
    element = Element(name, {"class": " ".join(classes)} if classes else {})
    for key, value in attributes.items():
        element.set(key.replace("_", "-"), _visible(str(value)))
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif part and len(element):
            element[-1].tail = (element[-1].tail or "") + _visible(part)
        elif part:
            element.text = (element.text or "") + _visible(part)
    return element


def _visible(text: str) -> str:
    return _DECEPTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


def section(title: str, *content: Content) -> Element:
    return tag("section", tag("h2", title), *content)


def note(text: str) -> Element:
    return tag("p.note", text)


def facts(pairs: Iterable[Fact]) -> Element:
    """Headings beside their values. One with no value is left out."""
    shown = (pair for pair in pairs if pair[1] not in (None, ""))
    rows = (
        tag("tr", tag("th", heading, scope="row"), tag("td", value)) for heading, value in shown
    )
    return tag("table.facts", *rows)


def table(heading: Sequence[str], rows: Sequence[Sequence[Content]], *, words: int = 1) -> Element:
    """The first `words` columns have words, and the others figures."""

    def row(name: str, cells: Sequence[Content]) -> Element:
        kinds = (name if i < words else f"{name}.figure" for i in range(len(cells)))
        return tag("tr", *map(tag, kinds, cells))

    body = tag("tbody", *(row("td", cells) for cells in rows[:MOST_ROWS]))
    rest = len(rows) - MOST_ROWS
    return tag(
        "div.table.short" if len(rows) <= _ROWS_KEPT_ON_A_PAGE else "div.table",
        tag("table", tag("thead", row("th", heading)), body),
        note(f"And {rest:,} more, which the model's card lists.") if rest > 0 else None,
    )


def page(title: str, *content: Content) -> str:
    style = Element("style")
    style.text = _STYLE
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),  # Otherwise a browser asks for /favicon.ico.
        tag("title", title),
        style,
    )
    return f"<!doctype html>\n{as_string(tag('html', head, tag('body', *content), lang='en'))}\n"


def as_string(element: Element) -> str:
    """In ASCII, so that it survives being saved in any encoding."""
    return tostring(element, "unicode", "html").encode("ascii", "xmlcharrefreplace").decode()
