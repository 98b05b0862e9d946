"""Which files in `labelled/` hold annotations, and how their bytes become records."""

import io
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from aldaemon.config.limits import MAX_ANNOTATION_FILE_BYTES, MEBIBYTE
from aldaemon.formats.containers import BadFile, Records, rejection
from aldaemon.formats.containers.decoding import opened_text, unpacked, unpacked_limit
from aldaemon.formats.containers.field_names import Header
from aldaemon.formats.containers.file_kinds import Kind, file_records, is_gzipped, kind_of
from aldaemon.formats.containers.json_records import document_values
from aldaemon.formats.fields.answers import CATEGORIES
from aldaemon.formats.options import ReadOptions

_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".crdownload", ".filepart", ".lock", ".swp")
_LEFT_BEHIND = ("~", ".bak", ":zone.identifier")
_CLUTTER = ("thumbs.db", "desktop.ini")
_BRAT_SETTINGS = ("annotation.conf", "visual.conf", "tools.conf", "kb_shortcuts.conf")


def is_annotation_file(path: Path) -> bool:
    return not _is_temporary(path) and _kind(path) is not None


def is_ignored_quietly(path: Path) -> bool:
    """Whether a file that is not read certainly holds no labels, so it needs no warning."""
    if path.name.lower() in (*_CLUTTER, *_BRAT_SETTINGS):
        return True
    has_spans = (os.path.lexists(path.with_suffix(suffix)) for suffix in (".ann", ".ANN"))
    return _is_temporary(path) or (kind_of(path) == "txt" and any(has_spans))


def _is_temporary(path: Path) -> bool:
    name = path.name.lower()
    return name.startswith((".", "~$")) or name.endswith((*_UNFINISHED, *_LEFT_BEHIND, "#"))


def _kind(path: Path) -> Kind | None:
    if path.name.isascii() and path.name.isdigit():
        return "json"  # Label Studio's storage names each file by its annotation's id.
    kind = kind_of(path)
    return None if kind in ("txt", "parquet") else kind


class AnnotationFile:
    """`data` is the file's bytes, or the path of a private copy if they are too many to hold.

    Raises BadFile if the file as a whole cannot be read.
    """

    def __init__(self, path: Path, data: bytes | Path, options: ReadOptions, settled: bool) -> None:
        if (kind := _kind(path)) is None:
            raise BadFile("annotations cannot be read from this type of file")
        self._path, self._data, self._options = path, data, options
        self.kind, self.settled = kind, settled
        if data and is_gzipped(path):
            with self._opened() as stream:
                while stream.read(MEBIBYTE):
                    pass
            self.settled = True  # Its checksum has shown that it is complete.
        if data and kind == "json":
            self.kind = self._json_kind()

    def records(self) -> Records:
        """Each call reads from the start of the file."""
        header = Header.of_annotations(self._options.columns)
        header = replace(header, needed=header.needed | {CATEGORIES})
        encoding = self._options.files.encoding
        try:
            with self._opened() as stream:
                yield from file_records(stream, self.kind, header, encoding, self.settled)
        except BadFile as error:
            if self.settled:
                yield rejection(0, error)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        data = self._data
        size = data.stat().st_size if isinstance(data, Path) else len(data)
        limit = min(MAX_ANNOTATION_FILE_BYTES, unpacked_limit(size))
        with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as stream:
            yield unpacked(stream, limit) if is_gzipped(self._path) else stream

    def _json_kind(self) -> Kind:
        """Check that a document is complete before any of it counts. It may also be JSON lines."""
        with self._opened() as stream, opened_text(stream, None) as text:
            values = document_values(text)
            first = next(values, None)
            try:
                deque(values, maxlen=0)
            except BadFile:
                if first is None or first[2] or "\n" in first[1]:
                    raise
                return "jsonl"
        return "json"
