"""What headers say: the `charset` of a body or a form's part, and what a client accepts."""

import codecs
import re
from functools import lru_cache

from pydantic import ValidationError
from python_multipart.multipart import parse_options_header

from separatrix.models.errors import InvalidInputError
from separatrix.models.tables.options import ReadOptions
from separatrix.models.wording import quoted

BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# What `file --mime` says when it cannot name an encoding.
_NO_ENCODING = ("", "binary", "unknown-8bit")
_WEIGHT = re.compile(r";\s*q\s*=\s*([01](?:\.\d*)?)")


@lru_cache(maxsize=64)
def prefers(accept: str, offer: str, usual: str) -> bool:
    """Whether the header names `offer` and ranks it above `usual`: by weight, then by order."""
    ranks: dict[str, tuple[float, int]] = {}
    for position, entry in enumerate(accept.lower().split(",")):
        weight = float(found[1]) if (found := _WEIGHT.search(entry)) else 1.0
        ranks.setdefault(entry.partition(";")[0].strip(), (weight, -position))
    if offer not in ranks or not ranks[offer][0]:
        return False
    if usual in ranks:
        return ranks[offer] > ranks[usual]
    wildcards = (f"{usual.partition('/')[0]}/*", "*/*", "*")
    return ranks[offer][0] >= next((ranks[each][0] for each in wildcards if each in ranks), 0)


def prefers_csv(accept: str) -> bool:
    return prefers(accept, "text/csv", "application/json")


def charset_of(content_type: str) -> str | None:
    if ";" not in content_type:
        return None
    name = parse_options_header(content_type.lower())[1].get(b"charset", b"").decode("latin-1")
    return None if name in _NO_ENCODING else name


def known_encoding(charset: str) -> str:
    try:
        ReadOptions(encoding=charset)
    except ValidationError:
        message = f"the Content-Type's charset {quoted(charset)} is unknown; try utf-8 or cp1252"
        raise InvalidInputError.at(["encoding"], message) from None
    return charset


def decoded(content: bytes, charset: str) -> str:
    try:
        return content.decode(known_encoding(charset))
    except UnicodeError:
        message = f"the text is not {quoted(charset)}, as the Content-Type's charset says"
        raise InvalidInputError(message) from None
