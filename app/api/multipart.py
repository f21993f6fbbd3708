"""A multipart form, read as it arrives: text fields, and one file that is passed straight on."""

from collections.abc import Callable

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from models.base.messages import quoted
from models.errors import InvalidInputError, TooLargeError

MOST_FIELDS = 1000
MOST_FIELD_BYTES = 1024 * 1024


class FormReader:
    def __init__(self, content_type: str, write_file: Callable[[bytes], None]) -> None:
        self.fields: list[tuple[str, str]] = []
        self.has_file = False
        self.filename: str | None = None
        self._write_file = write_file
        self._headers, self._value = bytearray(), bytearray()
        self._name = ""
        self._parts = self._field_bytes = 0
        self._ended = self._file_has_lines = False
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary or len(boundary) > 200:
            raise InvalidInputError("the multipart Content-Type has no usable boundary")
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header_text,
                "on_header_value": self._on_header_text,
                "on_header_end": lambda: self._headers.extend(b"\n"),
                "on_headers_finished": self._on_headers_finished,
                "on_part_data": self._on_part_data,
                "on_part_end": self._on_part_end,
                "on_end": lambda: setattr(self, "_ended", True),
            },
        )

    def feed(self, chunk: bytes) -> None:
        try:
            self._parser.write(chunk)
        except FormParserError:
            raise InvalidInputError("the body is not a valid multipart form") from None

    def finish(self) -> None:
        if not self._ended:
            raise InvalidInputError("the multipart form is cut off")
        if self.has_file and self.filename is None and not self._file_has_lines:
            message = "the field 'file' is one line of text; with curl, write -F file=@PATH"
            raise InvalidInputError.at(["file"], message)

    def _on_header_text(self, data: bytes, start: int, end: int) -> None:
        self._headers += data[start:end]

    def _on_headers_finished(self) -> None:
        self._parts += 1
        if self._parts > MOST_FIELDS:
            raise TooLargeError(f"the form has more than {MOST_FIELDS:,} fields")
        lines = bytes(self._headers).splitlines()
        self._headers.clear()
        line = next((x for x in lines if x.lower().startswith(b"content-disposition")), b"")
        options = parse_options_header(line[len("content-disposition") :])[1]
        self._name = options.get(b"name", b"").decode(errors="replace")
        if self._name == "file":
            if self.has_file:
                raise InvalidInputError.at(["file"], "send one file at a time")
            self.filename = options.get(b"filename", b"").decode(errors="replace") or None
            self.has_file = self.filename is not None
        elif options.get(b"filename") and self._name != "params":
            message = f"send the table as the field 'file', not {quoted(self._name)}"
            raise InvalidInputError.at(["file"], message)

    def _on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._name == "file":
            self.has_file |= end > start
            self._file_has_lines = self._file_has_lines or b"\n" in data[start:end]
            self._write_file(data[start:end])
            return
        self._field_bytes += end - start
        if self._field_bytes > MOST_FIELD_BYTES:
            raise TooLargeError("the form's fields are over 1 MB; send a table as the field 'file'")
        self._value += data[start:end]

    def _on_part_end(self) -> None:
        # Browsers send the fields that were left blank.
        if self._value:
            self.fields.append((self._name, self._value.decode(errors="replace")))
        self._value.clear()
