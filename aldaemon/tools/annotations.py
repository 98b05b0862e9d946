"""Reading annotations from the watched folder's files and from the inbound stream."""

import io
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, TypeAlias

import msgspec

from aldaemon.config import limits
from aldaemon.errors import BadRecord
from aldaemon.formats.brat import brat_annotations
from aldaemon.formats.containers.files import file_records
from aldaemon.formats.containers.json_records import decoded, document_values, not_an_object
from aldaemon.formats.containers.names import Header
from aldaemon.formats.containers.sources import (
    TABLES,
    TOO_LONG,
    BadFile,
    Kind,
    Records,
    in_mebibytes,
    is_packed,
    kind_of,
    opened_text,
    rejection,
    storable,
    unpacked,
    unpacked_limit,
)
from aldaemon.formats.fields.answers import CATEGORIES
from aldaemon.formats.fields.multi_hot import flags_in
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, Rejection
from aldaemon.tools.detection import (
    OwnReader,
    ToolReader,
    first_records,
    marked_tool,
    may_be_a_tools,
    readable,
    tool_of_file,
)
from aldaemon.tools.exports import Source

Entries: TypeAlias = Iterator[tuple[int, Annotation] | Rejection]
# A file's bytes, or a private copy of them if they are too many to hold.
Data: TypeAlias = bytes | Path

_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".crdownload", ".filepart", ".lock", ".swp")
_LEFT_BEHIND = ("~", ".bak", ":zone.identifier")
_CLUTTER = ("thumbs.db", "desktop.ini")
_BRAT_SETTINGS = ("annotation.conf", "visual.conf", "tools.conf", "kb_shortcuts.conf")

_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


def is_annotation_file(path: Path) -> bool:
    return not _is_temporary(path) and _kind(path) is not None


def is_ignored_quietly(path: Path) -> bool:
    """Whether a file that we do not read is sure to hold no labels of its own."""
    if path.name.lower() in (*_CLUTTER, *_BRAT_SETTINGS):
        return True
    has_spans = (os.path.lexists(path.with_suffix(suffix)) for suffix in (".ann", ".ANN"))
    return _is_temporary(path) or (kind_of(path) == "txt" and any(has_spans))


def _is_temporary(path: Path) -> bool:
    name = path.name.lower()
    return name.startswith((".", "~$")) or name.endswith((*_UNFINISHED, *_LEFT_BEHIND, "#"))


def _kind(path: Path) -> Kind | None:
    if path.name.isascii() and path.name.isdigit():
        return "json"  # Label Studio's storage names each file after its annotation
    kind = kind_of(path)
    return None if kind in ("txt", "parquet") else kind


def can_be_read_in_parts(path: Path, first_bytes: bytes, reading: ReadOptions) -> bool:
    """Whether lines that are added to this file mean the same without the lines before them."""
    if kind_of(path) != "jsonl" or is_packed(path):
        return False
    whole_lines = first_bytes[: first_bytes.rfind(b"\n") + 1]
    start, _, _ = first_records(_file_records(path, whole_lines, "jsonl", reading, False))
    if not start or any(flags_in(value, False) for one in start for value in one.values()):
        return False
    if reading.files.format:
        return tool_of_file(start, Source(lambda: start), reading) is None
    return not may_be_a_tools(start)


def read_annotation_file(path: Path, data: Data, reading: ReadOptions, *, settled: bool) -> Entries:
    """Yield each annotation with its line. Never raises, whatever the bytes.

    A file that has not settled may still be being written: only records that are certainly
    complete are read, and its unfinished end is no fault.
    """
    try:
        yield from _file_entries(path, data, reading, settled)
    except BadFile as error:
        if settled:
            yield rejection(0, error)


def _file_entries(path: Path, data: Data, reading: ReadOptions, settled: bool) -> Entries:
    if (kind := _kind(path)) is None:
        raise BadFile("not a type of file that annotations are read from")
    if kind == "brat":
        if isinstance(data, Path):
            raise BadFile("too large to be the annotations of one document")
        return brat_annotations(path, data, reading) if settled else iter(())
    if not data:
        return iter(())
    if is_packed(path):
        with _opened(path, data) as stream:
            while stream.read(limits.MEBIBYTE):
                pass
        settled = True  # its checksum shows that it is whole
    if kind == "json":
        kind = _json_kind(path, data)
    again = partial(_file_records, path, data, kind, reading, settled)
    start, is_all, records = first_records(again())
    cells = kind in TABLES
    source = Source(lambda: start if is_all else readable(again()), storable(path.name), cells)
    if (tool := tool_of_file(start, source, reading)) is None:
        return _entries(records, OwnReader(reading, cells, start))
    if settled or kind in ("json", "xlsx"):
        return _entries(records, ToolReader(tool, source, reading))
    return iter(())  # what is still to come may change the meaning of what has come


def _file_records(
    path: Path, data: Data, kind: Kind, reading: ReadOptions, settled: bool
) -> Records:
    header = Header.of_annotations(reading.columns)
    header = replace(header, needed=header.needed | {CATEGORIES})
    try:
        with _opened(path, data) as stream:
            yield from file_records(stream, kind, header, reading.files.encoding, settled)
    except BadFile as error:
        if settled:
            yield rejection(0, error)


def _entries(records: Records, reader: OwnReader | ToolReader) -> Entries:
    annotations = reader.annotations
    for entry in records:
        if isinstance(entry, Rejection):
            yield entry
            continue
        line, record = entry
        try:
            for annotation in annotations(record):
                yield line, annotation
        except BadRecord as error:
            yield rejection(line, error, record)


@contextmanager
def _opened(path: Path, data: Data) -> Iterator[IO[bytes]]:
    size = data.stat().st_size if isinstance(data, Path) else len(data)
    limit = min(limits.MAX_ANNOTATION_FILE_BYTES, unpacked_limit(size))
    with data.open("rb") if isinstance(data, Path) else io.BytesIO(data) as stream:
        yield unpacked(stream, limit) if is_packed(path) else stream


def _json_kind(path: Path, data: Data) -> Kind:
    """Check that a document is whole before any of it counts. JSON lines may have its name."""
    with _opened(path, data) as stream, opened_text(stream, None) as text:
        values = document_values(text)
        first = next(values, None)
        try:
            deque(values, maxlen=0)
        except BadFile:
            if first is None or first[2] or "\n" in first[1]:
                raise
            return "jsonl"
    return "json"


def read_stream_entry(payload: bytes, reading: ReadOptions) -> Entries:
    """Yield an entry's annotation, or each of its list, with its position from 1."""
    reader = _stream_reader(reading)
    if payload[:1] == b"{" and len(payload) <= limits.MEBIBYTE:
        # One record of our own is the usual entry, and leaves nothing to decide.
        try:
            (annotation,) = reader.annotations(decoded(payload.decode()))
        except (BadRecord, UnicodeError):
            pass
        else:
            yield 1, annotation
            return
    start, is_all, records = first_records(_stream_records(payload), len(payload))
    # `files.format` speaks of files, so all that it can do here is to rule the tools out.
    if reading.files.format != "aldaemon" and (tool := marked_tool(start, cells=False)):
        source = Source(lambda: start if is_all else readable(_stream_records(payload)))
        for entry in _entries(records, ToolReader(tool, source, reading)):
            if isinstance(entry, Rejection) and len(start) > 1 and entry.record.startswith("{"):
                # Only a lone record is tried again, and this one may mean something else alone.
                entry.record = f"[{entry.record}]"
            yield entry
        return
    if reading.task == "multi-label":
        reader = OwnReader(reading, False, start, strict=True)
    yield from _entries(records, reader)


def _stream_records(payload: bytes) -> Records:
    try:
        for position, source in enumerate(_stream_sources(payload), 1):
            try:
                if not isinstance(record := decoded(source), dict):
                    raise BadRecord(not_an_object(record))
            except BadRecord as error:
                yield rejection(position, error, source)
            else:
                yield position, record
    except BadFile as error:
        yield rejection(0, error, payload[: 256 * 1024].decode(errors="replace"))


def _stream_sources(payload: bytes) -> Iterator[str]:
    if len(payload) > limits.MAX_STREAM_ENTRY_BYTES:
        limit = in_mebibytes(limits.MAX_STREAM_ENTRY_BYTES)
        raise BadFile(f"the entry is larger than the limit of {limit}")
    if payload[:64].removeprefix(b"\xef\xbb\xbf").lstrip()[:1] != b"[":
        if len(payload) > limits.MAX_RECORD_BYTES:  # as text it might take four times as much
            raise BadFile(TOO_LONG)
        yield payload.decode(errors="aldaemon.mark").removeprefix("\ufeff")
        return
    if len(payload) <= limits.MEBIBYTE:  # the usual case, at several times the speed
        with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
            parts = _split_list(payload)
            yield from (str(part, "utf-8", "aldaemon.mark") for part in parts)
            return
    # Twice over, so that nothing of a broken list counts and none of it is held.
    with opened_text(io.BytesIO(payload), None) as text:
        deque(document_values(text), maxlen=0)
    with opened_text(io.BytesIO(payload), None) as text:
        yield from (source for _, source, _ in document_values(text))


_last_stream_reader: list[OwnReader] = []


def _stream_reader(reading: ReadOptions) -> OwnReader:
    """Entries often hold one annotation each, so what is known of their fields is kept."""
    if not _last_stream_reader or _last_stream_reader[0].reading is not reading:
        _last_stream_reader[:] = [OwnReader(reading, cells=False, strict=True)]
    return _last_stream_reader[0]
