"""A file or an upload as bytes or lines, unpacked and decoded as it is read."""

import codecs
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, chain, count, islice
from pathlib import Path
from typing import IO, Any, cast

from separatrix.models.errors import InvalidInputError
from separatrix.models.messages import setting
from separatrix.models.tables.limits import BLOCK, Limits
from separatrix.models.wording import clipped, listed

LONGEST_LINE = 1 << 24
# Up to this size, text is read without PyArrow, which a serving process must not load.
SMALL_BYTES = 256 * 1024
ENCODINGS = "utf-8 utf-16 utf-32 cp1250 cp1251 cp1252 cp1254 gb18030 big5 cp932 cp949"
UNMARKED_UTF_16 = ["utf-16-le", "utf-16-be"]
# On a few accents chardet's ranking is noise, so the commonest code page starts ahead.
HEAD_START = {"cp1252": 0.02}
SAMPLE_BYTES = 1 << 16
# Such a run says nothing of the encoding, but for the words at its ends.
ASCII_RUN = re.compile(rb"([\x01-\x7f]{32})[\x01-\x7f]+([\x01-\x7f]{32})")
ZIP = b"PK\x03\x04"
WORKBOOK_PARTS = ("xl/", "xl\\", "content.xml")
UNPACKING_ERRORS = (
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
)

Line = tuple[int, str]
"""A line's number, counted from 1, and its text."""


class Source:
    """The content, or what a gzip file or a zip archive of one file holds."""

    def __init__(self, content: bytes | Path, limits: Limits) -> None:
        self.content, self.encoding = content, "utf-8"
        self._unpack: Callable[[Any], Any] | None = None
        packing = "gzip" if self.head(2) == b"\x1f\x8b" else "zip"
        try:
            if packing == "gzip":
                self._unpack = gzip.open
            elif self.head(4) == ZIP and (member := self._only_member()):
                self._unpack = partial(_open_member, member)
            for size in accumulate(map(len, self._blocks() if self._unpack else ())):
                limits.check_unpacked(size)
        except UNPACKING_ERRORS as error:
            cause = f"the {packing} file is damaged, cut short or password-protected"
            raise InvalidInputError(f"{cause} ({clipped(str(error))})") from None
        self.large = len(self.head(SMALL_BYTES + 1)) > SMALL_BYTES

    def _only_member(self) -> zipfile.ZipInfo | None:
        """None for a workbook, which is a zip archive too."""
        with self.open() as file, zipfile.ZipFile(file) as archive:
            members = archive.infolist()
        if any(member.filename.startswith(WORKBOOK_PARTS) for member in members):
            return None
        # macOS adds hidden files of its own.
        files = [m for m in members if not m.is_dir() and "/." not in f"/{m.filename}"]
        if len(files) != 1:
            names = listed([member.filename for member in files]) or "nothing"
            raise InvalidInputError(f"the zip archive holds {names}; send one table by itself")
        # Python unpacks the other methods without a bound on memory.
        if files[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidInputError("the zip archive has an unusual compression; unzip it first")
        return files[0]

    def open(self) -> IO[bytes]:
        content = io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content
        if self._unpack:
            return cast(IO[bytes], self._unpack(content))
        return content.open("rb") if isinstance(content, Path) else content

    def seekable(self) -> IO[bytes]:
        """For a reader that jumps about, which would unpack the file again at each jump back."""
        return io.BytesIO(self.head()) if self._unpack else self.open()

    def head(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)

    def _blocks(self) -> Iterator[bytes]:
        with self.open() as file:
            while block := file.read(BLOCK):
                yield block

    def choose_encoding(self, given: str | None) -> None:
        """Sets `encoding`, and refuses a file that is not text in it."""
        self.encoding, head = given or "utf-8", self.head(64)
        line = self._first_undecodable_line()
        if (line or b"\0" in head) and not (given or head.startswith(codecs.BOM_UTF8)):
            self.encoding = _detect(self._beyond_ascii())
            line = self._first_undecodable_line()
        if line:
            raise InvalidInputError.at(
                ["encoding"],
                f"line {line} is not {self.encoding} text",
                setting("encoding", None, "if the file is a table in another one"),
            )

    def _beyond_ascii(self) -> bytes:
        """A sample of the parts that show the encoding, wherever in the file they are."""
        sample = b""
        for block in self._blocks():
            if len(sample) > SAMPLE_BYTES:
                break
            if b"\0" in block or not block.isascii():
                sample += ASCII_RUN.sub(rb"\1\2", block)
        return sample

    def _first_undecodable_line(self) -> int | None:
        decoder, whole_blocks, above = codecs.getincrementaldecoder(self.encoding)(), 0, b""
        try:
            for block in self._blocks():
                text = decoder.decode(block)
                if self.encoding != "utf-8":
                    text.encode()  # A few codecs let lone surrogates through.
                whole_blocks += 1
            decoder.decode(b"", final=True)
            return None
        except UnicodeDecodeError as error:
            above = error.object[: error.start]
        except ValueError:
            pass
        return 1 + sum(b.count(b"\n") for b in chain(islice(self._blocks(), whole_blocks), [above]))

    def text(self) -> IO[str]:
        """The decoded file, with every line end as a line feed."""
        return io.TextIOWrapper(self.open(), self.encoding)

    def start(self, size: int = -1) -> str:
        with self.text() as file:
            return file.read(size).lstrip("\ufeff")

    def lines(self) -> Iterator[Line]:
        with self.text() as file:
            yield from checked_lines(file, count(1))


def _open_member(member: zipfile.ZipInfo, content: Path | IO[bytes]) -> IO[bytes]:
    with zipfile.ZipFile(content) as archive:  # The member keeps the file open.
        return archive.open(member)


def _detect(sample: bytes) -> str:
    import chardet  # slow to import, and UTF-8 files never need it

    # Stray NULs are not UTF-16, nor is a header such as BMI the start of a bitmap.
    allowed = ENCODINGS.split() + UNMARKED_UTF_16 * (4 * sample.count(0) > len(sample))
    ranked = chardet.detect_all(
        re.sub(rb"\A[ -~]{2}", b"  ", sample) + b"\n\n",
        ignore_threshold=True,
        max_bytes=SAMPLE_BYTES,
        include_encodings=allowed,
        compat_names=False,
    )
    scores = {each["encoding"] or "utf-8": each["confidence"] for each in ranked}
    return max(scores, key=lambda name: scores[name] + HEAD_START.get(name, 0))


def checked_lines(file: IO[str], numbers: Iterator[int]) -> Iterator[Line]:
    while line := file.readline(LONGEST_LINE):
        number = next(numbers)
        if len(line) == LONGEST_LINE:
            raise InvalidInputError(f"line {number} is over {LONGEST_LINE:,} characters")
        if "\0" in line:
            raise InvalidInputError.at(
                ["encoding"],
                f"line {number} holds a NUL character, so the file is damaged or is no table",
                setting("encoding", "utf-16-le", "if it is in that encoding"),
            )
        yield number, line.lstrip("\ufeff")
