"""The `charset` of a body or of a form's part."""

import codecs

from pydantic import ValidationError
from python_multipart.multipart import parse_options_header

from separatrix.models.errors import InvalidInputError
from separatrix.models.tables.options import ReadOptions
from separatrix.models.wording import quoted

BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# What `file --mime` says when it cannot name an encoding.
_NO_ENCODING = ("", "binary", "unknown-8bit")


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
