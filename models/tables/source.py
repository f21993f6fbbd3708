"""A file or an upload as bytes or lines, unpacked and decoded as it is read."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from itertools import accumulate, count
from pathlib import Path
from typing import IO, cast

from separatrix.models.errors import InvalidInputError
from separatrix.models.tables.limits import BLOCK, Limits

LONGEST_LINE = 1 << 24
# Up to this size, text is read without PyArrow, which a serving process must not load.
SMALL_BYTES = 256 * 1024
USUAL = ("utf-8", "cp1252")

Line = tuple[int, str]
"""A line's number, counted from 1, and its text."""


class Source:
    def __init__(self, content: bytes | Path, limits: Limits) -> None:
        self.content, self.encoding = content, "utf-8"
        self.packed = False
        self.packed = self.head(2) == b"\x1f\x8b"
        if self.packed:
            self._check_gzip(limits)
        self.large = len(self.head(SMALL_BYTES + 1)) > SMALL_BYTES

    def _check_gzip(self, limits: Limits) -> None:
        try:
            for size in accumulate(map(len, self._blocks())):
                limits.check_unpacked(size)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidInputError(f"the gzip file is damaged or cut short ({error})") from None

    def open(self) -> IO[bytes]:
        content = io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content
        if self.packed:
            return cast(IO[bytes], gzip.open(content))
        return content.open("rb") if isinstance(content, Path) else content

    def head(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)

    def _blocks(self) -> Iterator[bytes]:
        with self.open() as file:
            while block := file.read(BLOCK):
                yield block

    def choose_encoding(self, given: str | None) -> None:
        """Sets `encoding`, and refuses a file that is not text in it."""
        sample = b"" if given else self._unlike_utf8()
        if not (given or sample):
            return
        marked = self.head(3) == codecs.BOM_UTF8  # If damaged, this must not pass for cp1252.
        self.encoding = given or ("utf-8" if marked else _detect(sample))
        if line := self._first_undecodable_line(self.encoding):
            tried = self.encoding if given or marked or self.encoding not in USUAL else None
            raise InvalidInputError.at(
                ["encoding"],
                f"line {line} is not {tried or 'UTF-8 or cp1252'} text; if the file is a table, "
                "name its encoding, as in encoding=shift_jis",
            )

    def _unlike_utf8(self) -> bytes:
        """The first stretch that is not UTF-8 text. What is above it may suit cp1252 as well."""
        decoder = codecs.getincrementaldecoder("utf-8")()
        try:
            for block in self._blocks():
                if b"\0" in block:
                    return block
                if not block.isascii() or decoder.getstate()[0]:
                    decoder.decode(block)
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            return error.object[error.start :]
        return b""

    def _first_undecodable_line(self, encoding: str) -> int | None:
        decoder = codecs.getincrementaldecoder(encoding)()
        line = 1
        try:
            for block in self._blocks():
                text = decoder.decode(block)
                if encoding not in USUAL:
                    text.encode()  # A few codecs let lone surrogates through.
                line += text.count("\n")
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            return line + error.object.count(b"\n", 0, error.start)
        except ValueError:
            return line
        return None

    def text(self) -> IO[str]:
        """The decoded file, with every line end as a line feed."""
        return io.TextIOWrapper(self.open(), self.encoding)

    def start(self, size: int = -1) -> str:
        with self.text() as file:
            return file.read(size).lstrip("\ufeff")

    def lines(self) -> Iterator[Line]:
        with self.text() as file:
            yield from checked_lines(file, count(1))


def _detect(sample: bytes) -> str:
    import chardet  # slow to import, and UTF-8 files never need it

    if 4 * sample.count(0) > len(sample):
        allowed = ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]
    else:
        # Otherwise chardet takes stray NULs for UTF-16, and a header such as BMI for an image.
        allowed = [*USUAL, "utf-16", "utf-32"]
        sample = sample.lstrip(bytes(range(128)))
    found = chardet.detect(sample, include_encodings=allowed, compat_names=False)
    return found["encoding"] or "utf-8"


def checked_lines(file: IO[str], numbers: Iterator[int]) -> Iterator[Line]:
    while line := file.readline(LONGEST_LINE):
        number = next(numbers)
        if len(line) == LONGEST_LINE:
            raise InvalidInputError(f"line {number} is over {LONGEST_LINE:,} characters")
        if "\0" in line:
            raise InvalidInputError.at(
                ["encoding"],
                f"line {number} holds a NUL character, so the file is damaged, is not "
                "a table, or needs its encoding named, as in encoding=utf-16-le",
            )
        yield number, line.lstrip("\ufeff")
