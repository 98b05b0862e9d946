"""Turns a file's bytes into lines of text, within the limits on size."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from aldaemon.config import limits
from aldaemon.errors import BadRecord
from aldaemon.formats.containers import TOO_LONG, BadFile, in_mebibytes

# Undecodable bytes become a lone surrogate, so that only their own record is rejected.
UNDECODABLE = "\udcff"
codecs.register_error(
    "aldaemon.mark",
    lambda error: (UNDECODABLE, error.end if isinstance(error, UnicodeDecodeError) else 0),
)


def unpacked_limit(packed_size: int) -> int:
    return max(limits.UNPACKED_ALLOWANCE, limits.MAX_UNPACK_RATIO * packed_size)


def too_large_unpacked(limit: int) -> BadFile:
    return BadFile(f"the file unpacks to more than its limit of {in_mebibytes(limit)}")


class _Unpacker(io.RawIOBase):
    def __init__(self, packed: IO[bytes], limit: int) -> None:
        self._source = gzip.GzipFile(fileobj=packed)
        self._limit = limit

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._source.readinto(buffer)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise BadFile(f"this is not a whole gzip file: {error}") from None
        if self._source.tell() > self._limit:
            raise too_large_unpacked(self._limit)
        return size


def unpacked(packed: IO[bytes], limit: int) -> IO[bytes]:
    return io.BufferedReader(_Unpacker(packed, limit), 256 * 1024)


def wrong_encoding(encoding: str | None) -> str:
    if encoding is None:
        return "this is not UTF-8 text; save it as UTF-8 (files.encoding does not apply to JSON)"
    name = "UTF-8" if encoding == "utf-8-sig" else encoding
    return (
        f"this is not {name} text; save the file as UTF-8, or set files.encoding to its encoding, "
        'such as "cp1252" or "utf-16"'
    )


@contextmanager
def opened_text(stream: IO[bytes], encoding: str | None) -> Iterator[IO[str]]:
    """Decode a stream and leave its line ends alone. JSON has no `encoding`, and is UTF-8."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    start = buffered.peek(3)
    # Our own CSV batches are marked as UTF-8, and must read back whatever the setting says.
    codec = "utf-8-sig" if encoding is None or start.startswith(codecs.BOM_UTF8) else encoding
    if codec == "utf-8-sig" and start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise BadFile(wrong_encoding(encoding))
    try:
        with io.TextIOWrapper(buffered, codec, errors="aldaemon.mark", newline="") as text:
            yield text
    except UnicodeError:
        raise BadFile(wrong_encoding(encoding)) from None


def lines_of(text: IO[str], settled: bool = True) -> Iterator[str]:
    """Yield each line with its line end. A line that is too long is cut just past the limit."""
    read, limit = text.readline, limits.MAX_RECORD_BYTES
    while line := read(limit + 1):
        last = line
        while len(last) > limit and last[-1] not in "\r\n":
            last = read(limit + 1)
        if settled or last.endswith(("\n", "\r")):
            yield line


def check_line(line: str, encoding: str | None) -> None:
    if len(line) > limits.MAX_RECORD_BYTES:
        raise BadRecord(TOO_LONG)
    if UNDECODABLE in line:
        raise BadRecord(wrong_encoding(encoding))


def read_document(path: Path, encoding: str) -> str:
    """Read a file that is one item's text. Raises BadRecord if it cannot be used."""
    try:
        with opened_text(path.open("rb"), encoding) as file:
            text = file.read(limits.MAX_RECORD_BYTES + 1)
    except OSError as error:
        raise BadRecord(error.strerror) from None
    check_line(text, encoding)
    if not text.strip():
        raise BadRecord("the text is empty")
    return text
