"""A file or an upload as bytes or lines, unpacked and decoded as it is read."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from ..errors import InvalidInputError
from .limits import BLOCK, Limits

LONGEST_LINE = 1 << 24
BYTE_ORDER_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]


class Source:
    def __init__(self, content: bytes | Path, limits: Limits) -> None:
        self.content = content
        self.packed = False
        self.packed = self.head(2) == b"\x1f\x8b"
        if self.packed:
            self._check_gzip(limits)

    def _check_gzip(self, limits: Limits) -> None:
        size = 0
        try:
            for block in self._blocks():
                size += len(block)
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

    def find_encoding(self, given: str | None) -> str:
        """Statistical detectors misread short files, so only marks and validity count."""
        head = self.head(4096)
        declared = given or next((e for bom, e in BYTE_ORDER_MARKS if head.startswith(bom)), None)
        if not declared and head.count(0) > len(head) / 4:
            declared = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
        for encoding in [declared] if declared else ["utf-8", "cp1252"]:
            line = self._first_undecodable_line(encoding)
            if line is None:
                return encoding
        raise InvalidInputError.at(
            ["encoding"],
            f"line {line} is not {declared or 'UTF-8 or cp1252'} text; if the file is a table, "
            "name its encoding, as in encoding=shift_jis",
        )

    def _first_undecodable_line(self, encoding: str) -> int | None:
        decoder = codecs.getincrementaldecoder(encoding)()
        line = 1
        try:
            for block in self._blocks():
                text = decoder.decode(block)
                text.encode()  # A few codecs let lone surrogates through.
                line += text.count("\n")
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            return line + error.object.count(b"\n", 0, error.start)
        except ValueError:
            return line
        return None

    def start(self, encoding: str, size: int = -1) -> str:
        """The first `size` characters, with every line end as a line feed."""
        with io.TextIOWrapper(self.open(), encoding) as file:
            return file.read(size).lstrip("\ufeff")

    def lines(self, encoding: str) -> Iterator[str]:
        with io.TextIOWrapper(self.open(), encoding) as file:
            number = 0
            while line := file.readline(LONGEST_LINE):
                number += 1
                if len(line) == LONGEST_LINE:
                    raise InvalidInputError(f"line {number} is over {LONGEST_LINE:,} characters")
                if "\0" in line:
                    raise InvalidInputError.at(
                        ["encoding"],
                        f"line {number} holds a NUL character, so the file is damaged, is not "
                        "a table, or needs its encoding named, as in encoding=utf-16-le",
                    )
                yield line.lstrip("\ufeff")
