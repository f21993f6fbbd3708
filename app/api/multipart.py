"""A multipart form: text fields, and at most one table."""

import io
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote_to_bytes

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from separatrix.app.api.headers import charset_of, decoded, known_encoding
from separatrix.models.errors import InvalidInputError, TooLargeError
from separatrix.models.wording import quoted

MOST_FIELDS = 1000
MOST_FIELD_BYTES = 1024 * 1024
_EXTENDED_FILENAME = re.compile(rb"(?i);\s*filename\*\s*=\s*\"?([\w-]+)'[\w-]*'([^;\"\s]+)")


@dataclass
class Form:
    fields: list[tuple[str, str]]
    file: bytes | Path = b""
    filename: str | None = None
    has_file: bool = False
    file_type: str = ""
    has_empty_file: bool = False
    """Whether `file` was sent with nothing chosen, as a browser does."""


def parse_form(content_type: str, body: bytes | Path) -> Form:
    """A body that is a file has a folder of its own, and the table is then left in that folder."""
    form, room = Form([]), MOST_FIELD_BYTES
    for name, filename, part_type, content in _parts(content_type, body):
        with content:
            if name == "file":
                _take_file(form, filename, content, body)
                form.file_type = part_type
                continue
            if filename and name != "params":
                message = f"send the table as the field 'file', not {quoted(name)}"
                raise InvalidInputError.at(["file"], message)
            value = content.read(room + 1)
        if (room := room - len(value)) < 0:
            raise TooLargeError("the form's fields are over 1 MB; send a table as the field 'file'")
        if value:  # Browsers send the fields that were left blank.
            charset = charset_of(part_type)
            text = decoded(value, charset) if charset else value.decode(errors="replace")
            form.fields.append((name, text))
    return form


def _take_file(form: Form, filename: str, content: IO[bytes], body: bytes | Path) -> None:
    if form.has_file:
        raise InvalidInputError.at(["file"], "send one file at a time")
    if not filename and (line := content.readline()) and not line.endswith(b"\n"):
        message = "the field 'file' is one line of text; with curl, write -F file=@PATH"
        raise InvalidInputError.at(["file"], message)
    form.filename, form.has_file = filename or None, bool(filename or content.tell())
    form.has_empty_file = not form.has_file
    if not isinstance(content, io.BytesIO):
        form.file = Path(content.name)
    elif isinstance(body, Path) and form.has_file:
        body.write_bytes(content.getbuffer())
        form.file = body
    else:
        form.file = content.getvalue()


def _parts(content_type: str, body: bytes | Path) -> list[tuple[str, str, str, IO[bytes]]]:
    """Each part's field name, file name, Content-Type and content."""
    boundary = parse_options_header(content_type)[1].get(b"boundary")
    if not boundary or len(boundary) > 200:
        raise InvalidInputError("the multipart Content-Type has no usable boundary")
    parts: list[tuple[str, str, str, IO[bytes]]] = []
    ended: list[bool] = []
    headers = bytearray()

    def add(part: Field | File) -> None:
        if len(parts) == MOST_FIELDS:
            raise TooLargeError(f"the form has more than {MOST_FIELDS:,} fields")
        names = part.field_name, part.file_name if isinstance(part, File) else None
        name, filename = ((each or b"").decode(errors="replace") for each in names)
        if extended := _EXTENDED_FILENAME.search(headers):
            charset = known_encoding(extended[1].decode())
            filename = unquote_to_bytes(bytes(extended[2])).decode(charset, "replace")
        headers.clear()
        content = part.file_object if isinstance(part, File) else io.BytesIO(part.value or b"")
        content.seek(0)
        parts.append((name, filename, part.content_type or "", content))

    # The body's size was limited as it arrived, and the fields are counted above.
    config: dict[str, Any] = {"MAX_FIELDS": MOST_FIELDS + 1, "MAX_FIELD_SIZE": float("inf")}
    if isinstance(body, Path):
        config |= {"UPLOAD_DIR": str(body.parent), "UPLOAD_DELETE_TMP": False}
    else:
        config["MAX_MEMORY_FILE_SIZE"] = len(body)
    parser = FormParser(
        "multipart/form-data", add, add, lambda: ended.append(True), boundary, config=config
    )
    _copy_header_values(parser, headers)
    try:
        with body.open("rb") if isinstance(body, Path) else io.BytesIO(body) as file:
            shutil.copyfileobj(file, parser, 2**20)
    except FormParserError:
        raise InvalidInputError("the body is not a valid multipart form") from None
    if not ended:
        raise InvalidInputError("the multipart form is cut off")
    return parts


def _copy_header_values(parser: Any, copy: bytearray) -> None:
    """The parser ignores `filename*`, in which .NET and others send a name that is not ASCII."""
    callbacks = parser.parser.callbacks
    on_value, on_end = callbacks["on_header_value"], callbacks["on_header_end"]

    def copy_value(data: bytes, start: int, end: int) -> None:
        copy.extend(data[start:end])
        on_value(data, start, end)

    def end_value() -> None:
        copy.extend(b";")
        on_end()

    callbacks.update(on_header_value=copy_value, on_header_end=end_value)
