"""Taking a consistent copy of a watched file that may still be written to, in little memory."""

import io
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple, Self

from xxhash import xxh3_128

from aldaemon.config.limits import MAX_ANNOTATION_FILE_BYTES, MEBIBYTE
from aldaemon.errors import BadRecord
from aldaemon.formats.annotation_files import is_annotation_file
from aldaemon.formats.containers import in_mebibytes
from aldaemon.formats.options import ReadOptions
from aldaemon.ledger.sources import Bookmark, Prefix, Signature
from aldaemon.service.intake.folder_watch import signature_of
from aldaemon.tools.reading import can_be_read_in_parts

_MOST_IN_MEMORY = 8 * MEBIBYTE


class Unreadable(BadRecord):
    """The operating system refused to read the file. A later attempt may succeed."""


class Contents(NamedTuple):
    data: bytes | Path
    skipped: Prefix  # read before, and not in `data`
    whole: Prefix
    lines: Prefix | None  # up to the last newline, if later lines can be read by themselves


class OpenFile:
    """The file's first `signature.size` bytes."""

    def __init__(self, path: Path, signature: Signature) -> None:
        self._path, self._signature = path, signature
        try:
            _check(path, signature)
            self._descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except FileNotFoundError:
            raise
        except OSError as error:
            raise Unreadable(error.strerror) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def starts_with(self, prefix: Prefix) -> bool:
        return self._hashed(prefix.length).digest() == prefix.digest

    def copy(self, earlier: Bookmark | None, spool: Path, options: ReadOptions) -> Contents | None:
        """None if the file was changed other than by growing while it was read."""
        start = next(self._blocks(0, self._signature.size), b"")
        in_parts = can_be_read_in_parts(self._path, start, options)
        skipped = earlier.read if in_parts and earlier and earlier.resumable else Prefix()
        if (hashed := self._hashed(skipped.length)).digest() != skipped.digest:
            skipped, hashed = Prefix(), xxh3_128()
        large = self._signature.size - skipped.length > _MOST_IN_MEMORY
        with spool.open("wb") if large else io.BytesIO() as sink:
            whole, lines = self._copy_to(sink, skipped, hashed)
            data = sink.getvalue() if isinstance(sink, io.BytesIO) else spool
        untouched = signature_of(os.fstat(self._descriptor)) == self._signature
        if whole.length != self._signature.size or not (untouched or self.starts_with(whole)):
            return None
        return Contents(data, skipped, whole, lines if in_parts else None)

    def _copy_to(
        self, sink: BinaryIO, skipped: Prefix, hashed: xxh3_128
    ) -> tuple[Prefix, Prefix | None]:
        length, lines, rest = skipped.length, skipped, b""
        for block in self._blocks(length, self._signature.size):
            sink.write(block)
            end = block.rfind(b"\n") + 1
            hashed.update(memoryview(block)[:end])
            if end:
                lines = Prefix(length + end, lines.lines + block.count(b"\n"), hashed.digest())
            hashed.update(rest := block[end:])
            length += len(block)
        # Readers end a line at a lone CR, so such a line must not be read again as the tail.
        resumable = b"\r" not in rest
        return Prefix(length, lines.lines, hashed.digest()), lines if resumable else None

    def _hashed(self, length: int) -> xxh3_128:
        hashed = xxh3_128()
        for block in self._blocks(0, min(length, self._signature.size)):
            hashed.update(block)
        return hashed

    def _blocks(self, start: int, stop: int) -> Iterator[bytes]:
        try:
            while block := os.pread(self._descriptor, min(stop - start, MEBIBYTE), start):
                start += len(block)
                yield block
        except OSError as error:
            raise Unreadable(error.strerror) from None


def _check(path: Path, signature: Signature) -> None:
    mode = path.lstat().st_mode
    if stat.S_ISDIR(mode):
        raise Unreadable("the daemon may not list this folder")
    # Whoever may write here must not be able to point the daemon at other files, or block it.
    if not stat.S_ISREG(mode):
        raise BadRecord("it is a link or a special file; put the file itself here")
    if not is_annotation_file(path):
        raise BadRecord("annotations are not read from this type of file")
    if signature.size > MAX_ANNOTATION_FILE_BYTES:
        limit = in_mebibytes(MAX_ANNOTATION_FILE_BYTES)
        raise BadRecord(f"it is larger than the limit of {limit}; split it")
