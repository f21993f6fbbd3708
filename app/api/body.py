"""Receiving a body within the limits, and telling JSON, a form and a table apart.

Clients label bodies badly (`curl -d` calls everything a form), so the content decides.
"""

import asyncio
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from types import TracebackType
from typing import IO

from starlette.requests import ClientDisconnect, Request

from separatrix.app.api.context import header, scoring_of, service_of
from separatrix.app.api.disconnect import while_caller_waits
from separatrix.app.api.headers import BYTE_ORDER_MARKS, charset_of, decoded, known_encoding
from separatrix.app.api.multipart import parse_form
from separatrix.app.api.options import Fields, Options, parse_options, url_fields
from separatrix.app.scoring import ScoringService
from separatrix.app.settings import MB
from separatrix.app.workers.pool import LIGHT_BYTES, ProcessPool, bytes_of, is_heavy, is_large
from separatrix.models.errors import InvalidInputError, TooLargeError
from separatrix.models.tables.limits import check_json_depth
from separatrix.models.wording import quoted

_JSON_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
# Two objects with no comma between them cannot be part of one JSON document.
_JSON_LINES = re.compile(rb"\}[ \t]*[\r\n]\s*\{")
_BARE_ROW = re.compile(rb"\s*\[\s*-?\d[^\[\n]*\]\s*$")
_LINE_BREAK = re.compile(rb"[\r\n]")
_NOT_AN_OBJECT = 'send a JSON object, such as {"features": [5.1, 3.5, 1.4, 0.2]}'
_MULTIPART = re.compile(r"^multipart/form-data|;\s*boundary=", re.IGNORECASE)
# Possessive, since both parts match spaces, and trying each way to share them takes minutes.
_FORM = re.compile(rb"\w+=[^\r\n]*+\s*")


@dataclass(slots=True)
class Payload:
    """A request's body and query. Large content is a scratch file, if the service has any."""

    content: bytes | Path
    is_table: bool
    fields: Fields
    max_json_depth: int
    filename: str | None = None
    content_type: str = ""
    """Of the content: for a form, that of its file."""
    has_empty_file: bool = False

    def read(self) -> bytes:
        return bytes_of(self.content)

    def is_heavy(self) -> bool:
        """Whether a helper process is to read it. A JSON request is judged by its size alone."""
        return is_heavy(self.content) if self.is_table else is_large(self.content)

    def parse(self, schema: type[Options], text: bytes, fields: Fields = ()) -> Options:
        if not text.isascii() and (charset := self._charset()):
            text = decoded(text, charset).encode(errors="replace")
        check_json_depth(text, self.max_json_depth, "SEPARATRIX_MAX_JSON_DEPTH")
        return parse_options(schema, text, fields)

    def options(self, schema: type[Options]) -> Options:
        """The JSON body, merged with the query and the form's fields."""
        if not self.is_table:
            return self.parse(schema, self.read(), self.fields)
        fields = self.fields
        is_open = "encoding" in schema.model_fields and "encoding" not in dict(fields)
        if is_open and (charset := self._charset()):
            fields = [*fields, ("encoding", known_encoding(charset))]
        return self.parse(schema, b"", fields)

    def _charset(self) -> str | None:
        """As in a browser, a byte order mark outranks the header."""
        if not (charset := charset_of(self.content_type)):
            return None
        content = self.content
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as file:
            return None if file.read(4).startswith(BYTE_ORDER_MARKS) else charset

    def small_options(self, schema: type[Options]) -> Options:
        """For the routes whose JSON is only options, and so is parsed on the event loop."""
        if not self.is_table and is_large(self.content):
            limit = f"{LIGHT_BYTES // 1024} KB"
            raise TooLargeError(f"this route takes at most {limit} of JSON options")
        return self.options(schema)


class RequestBody:
    """`async with RequestBody(request) as payload`: any scratch file lasts as long as the block."""

    def __init__(self, request: Request, only_json: bool = False, predicting: bool = False) -> None:
        service = scoring_of(request)
        self._request, self._max_depth = request, service.settings.max_json_depth
        self._lost_line_breaks = False
        self._helpers = service.scoring_helpers if predicting else service_of(request).helpers
        self._spool = _Spool(service, self._helpers, header(request, b"content-type"), only_json)

    async def __aenter__(self) -> Payload:
        request, spool = self._request, self._spool
        try:
            await _stream(request, spool)
            fields = url_fields(query) if (query := request.scope["query_string"]) else ()
            return await self._form(fields) if spool.is_form else self._bare(fields)
        except BaseException:
            spool.close()
            raise

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        self._spool.close()
        if self._lost_line_breaks and isinstance(error, InvalidInputError | TooLargeError):
            hint = "the body has no line breaks: `curl -d` strips them, so use `-F file=@...`"
            raise error.adding(hint) from None

    async def _form(self, fields: Fields) -> Payload:
        content = self._spool.content()
        parse = partial(parse_form, self._spool.content_type, content)
        if is_large(content):
            form = await while_caller_waits(self._request, self._helpers.run(parse))
        else:
            form = parse()
        self._spool.admit_if_heavy(form.file)
        return Payload(
            form.file,
            form.has_file,
            [*fields, *form.fields],
            self._max_depth,
            form.filename,
            form.file_type,
            form.has_empty_file,
        )

    def _bare(self, fields: Fields) -> Payload:
        spool, depth = self._spool, self._max_depth
        content, content_type = spool.content(), spool.content_type
        if not spool.head or spool.head.isspace():
            return Payload(b"", False, fields, depth)
        if spool.is_json() and not (fields and "format" in dict(fields)):
            return Payload(content, False, fields, depth, None, content_type)
        spool.admit_if_heavy(content)
        if isinstance(content, bytes) and not is_large(content) and _FORM.fullmatch(content):
            if content.startswith((b"features=", b"instances=")):
                raise InvalidInputError(_NOT_AN_OBJECT)
            return Payload(b"", False, [*fields, *url_fields(content.strip())], depth)
        if _BARE_ROW.match(spool.head):
            raise InvalidInputError(_NOT_AN_OBJECT)
        self._lost_line_breaks = "urlencoded" in content_type and not _LINE_BREAK.search(spool.head)
        return Payload(content, True, fields, depth, None, content_type)


class _Spool:
    """Holds what arrives in memory, and moves to a scratch file, if it can, once that is large."""

    _file: IO[bytes] | None = None
    _cleanup: ExitStack | None = None

    def __init__(
        self, service: ScoringService, helpers: ProcessPool, content_type: str, only_json: bool
    ) -> None:
        self._service, self._helpers, self.head = service, helpers, bytearray()
        self.content_type, self._only_json = content_type, only_json
        self.is_form, self._may_be_json = (False, True) if only_json else _kind(content_type)

    def write(self, data: bytes) -> None:
        if self._file:
            self._file.write(data)
            return
        self.head += data
        if len(self.head) > LIGHT_BYTES:
            cleanup = self._admit()
            if scratch := self._service.scratch:
                folder = cleanup.enter_context(scratch.subfolder())
                self._file = cleanup.enter_context((folder / "body").open("wb"))
            else:
                self._file = io.BytesIO()
            self._file.write(self.head)

    def _admit(self) -> ExitStack:
        self._cleanup = ExitStack()
        self._cleanup.enter_context(self._helpers.admission())
        return self._cleanup

    def admit_if_heavy(self, content: bytes | Path) -> None:
        """A small file that may unpack to a large table counts among the heavy requests too."""
        if self._cleanup is None and is_heavy(content):
            self._admit()

    def is_json(self) -> bool:
        if self._only_json:
            return True
        head = self.head
        return bool(self._may_be_json and _JSON_OBJECT.match(head) and not _JSON_LINES.search(head))

    def check_size(self, size: int) -> None:
        settings = self._service.settings
        if size > settings.max_body_mb * MB and self.is_json():
            raise _too_large("JSON body", settings.max_body_mb, "MAX_BODY_MB")
        if size > settings.max_body_mb * MB and not self._service.scratch:  # It stays in memory.
            raise _too_large("body", settings.max_body_mb, "MAX_BODY_MB")
        if size > settings.max_upload_mb * MB:
            raise _too_large("body", settings.max_upload_mb, "MAX_UPLOAD_MB")

    def content(self) -> bytes | Path:
        if self._file is None:
            return bytes(self.head)
        if isinstance(self._file, io.BytesIO):
            return self._file.getvalue()
        self._file.flush()
        return Path(self._file.name)

    def close(self) -> None:
        if self._cleanup:
            self._cleanup.close()


@lru_cache(maxsize=16)
def _kind(content_type: str) -> tuple[bool, bool]:
    """Whether a body of this type is a form, and whether it may be one JSON document."""
    # `curl -F` adds its boundary to whatever type it is told to send.
    is_form = bool(_MULTIPART.search(content_type))
    return is_form, not (is_form or "ndjson" in content_type or "jsonl" in content_type)


def _too_large(what: str, limit_mb: float, setting: str) -> TooLargeError:
    return TooLargeError(f"the {what} is over the limit of {limit_mb:g} MB (SEPARATRIX_{setting})")


async def _stream(request: Request, spool: _Spool) -> None:
    """Write the decoded body. A declared length is checked before anything is read."""
    declared, sent, size, more = int(header(request, b"content-length") or 0), 0, 0, True
    spool.check_size(declared)
    encoding = header(request, b"content-encoding").lower()
    decompressor = None if encoding in ("", "identity") else _Decompressor(encoding)
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        received, more = message.get("body", b""), message.get("more_body", False)
        sent += len(received)
        for chunk in decompressor.feed(received, more) if decompressor else (received,):
            size += len(chunk)
            spool.write(chunk)
            # The first check was made before it could be known whether the body is JSON.
            spool.check_size(max(size, sent, declared))
            if decompressor:
                await asyncio.sleep(0)
    # Otherwise /train would see an empty body, and retrain the Iris models.
    if not size and header(request, b"upgrade") and _has_body(request):
        raise InvalidInputError(
            "the server dropped the body because of the Upgrade header; send plain HTTP/1.1"
        )


def _has_body(request: Request) -> bool:
    length = int(header(request, b"content-length") or 0)
    return bool(length or header(request, b"transfer-encoding"))


class _Decompressor:
    _EITHER_HEADER = zlib.MAX_WBITS | 32
    # zlib copies all the input that is left at the end of each member, and members can be tiny.
    _BYTES_AT_ONCE = 16 * 1024

    def __init__(self, encoding: str) -> None:
        if encoding not in ("gzip", "deflate"):
            raise InvalidInputError(
                f"Content-Encoding {quoted(encoding)} is not supported; use gzip"
            )
        self._encoding = encoding
        self._member = zlib.decompressobj(self._EITHER_HEADER)

    def feed(self, data: bytes, more: bool) -> Iterator[bytes]:
        """Yields small pieces, so that the size limit is checked before much is unpacked."""
        try:
            for first in range(0, len(data), self._BYTES_AT_ONCE):
                yield from self._unpack(data[first : first + self._BYTES_AT_ONCE])
            if not more:
                yield self._member.flush()
        except zlib.error:
            raise InvalidInputError(
                f"the body is not valid {self._encoding}, as its header says"
            ) from None
        if not (more or self._member.eof):
            raise InvalidInputError(f"the {self._encoding} body is cut off")

    def _unpack(self, data: bytes) -> Iterator[bytes]:
        while data:
            if self._member.eof:
                self._member = zlib.decompressobj(self._EITHER_HEADER)
            yield self._member.decompress(data, LIGHT_BYTES)
            data = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
