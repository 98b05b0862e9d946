"""Reading annotations from the watched folder's files and from the inbound stream."""

import io
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

import msgspec

from aldaemon import limits
from aldaemon.errors import BadRecord
from aldaemon.formats.answers import AnswerFields
from aldaemon.formats.brat import brat_annotations
from aldaemon.formats.files import file_records
from aldaemon.formats.json_records import decoded, document_values, line_records, not_an_object
from aldaemon.formats.layouts import Layouts
from aldaemon.formats.names import OUR_FIELDS, Header
from aldaemon.formats.reading import Reading
from aldaemon.formats.sources import (
    TABLES,
    TOO_LONG,
    BadFile,
    Kind,
    Record,
    in_mebibytes,
    is_packed,
    kind_of,
    opened_text,
    rejection,
    storable,
    unpacked,
    unpacked_limit,
)
from aldaemon.formats.tools import doccano, tool_annotations
from aldaemon.records import Annotation, Rejection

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


def can_be_read_in_parts(path: Path, first_bytes: bytes, reading: Reading) -> bool:
    """Whether lines that are added to this file mean the same without the lines before them."""
    if kind_of(path) != "jsonl" or is_packed(path):
        return False
    if reading.files.format:
        return reading.files.format == "aldaemon"
    lines = first_bytes.decode(errors="replace").split("\n")[:-1]
    records = [entry[1] for entry in line_records(filter(None, lines)) if type(entry) is tuple]
    return bool(records) and all(map(OUR_FIELDS.issuperset, records))


def read_annotation_file(path: Path, data: Data, reading: Reading, *, settled: bool) -> Entries:
    """Yield each annotation with its line. Never raises, whatever the bytes.

    A file that has not settled may still be being written: only records that are certainly
    complete are read, and its unfinished end is no fault.
    """
    try:
        yield from _file_entries(path, data, reading, settled)
    except BadFile as error:
        if settled:
            yield rejection(0, error)


def _file_entries(path: Path, data: Data, reading: Reading, settled: bool) -> Entries:
    if (kind := _kind(path)) is None:
        raise BadFile("not a type of file that annotations are read from")
    if kind == "brat":
        if isinstance(data, Path):
            raise BadFile("too large to be the annotations of one document")
        yield from brat_annotations(path, data, reading) if settled else ()
        return
    if not data:
        return
    if is_packed(path):
        with _opened(path, data) as stream:
            while stream.read(limits.MEBIBYTE):
                pass
        settled = True  # its checksum shows that it is whole
    if kind == "json":
        kind = _json_kind(path, data)
    reader = _Reader(reading, storable(path.name), cells=kind in TABLES)
    header = Header.of_annotations(reading.columns)
    with _opened(path, data) as stream:
        for entry in file_records(stream, kind, header, reading.files.encoding, settled):
            if isinstance(entry, Rejection):
                yield entry
                continue
            line, record = entry
            try:
                for annotation in reader.annotations(record):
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


def read_stream_entry(payload: bytes, reading: Reading) -> Entries:
    """Yield an entry's annotation, or each of its list, with its position from 1."""
    reader = _stream_reader(reading)
    try:
        for position, source in enumerate(_stream_sources(payload), 1):
            try:
                if not isinstance(record := decoded(source), dict):
                    raise BadRecord(not_an_object(record))
                for annotation in reader.annotations(record):
                    yield position, annotation
            except BadRecord as error:
                yield rejection(position, error, source)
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


class _Layout(NamedTuple):
    is_ours: bool  # it has no field that could be a tool's
    answers: AnswerFields
    doccano_columns: dict[str, str] | None


class _Reader:
    """Turns records into annotations, whether they are our own or a tool's."""

    def __init__(self, reading: Reading, file_name: str, cells: bool, strict: bool = False) -> None:
        self.reading = reading
        self._file_name = file_name
        self._strict = strict
        self._layouts = Layouts(
            lambda fields: _Layout(
                OUR_FIELDS.issuperset(fields),
                AnswerFields(fields, reading, cells),
                doccano.resaved_columns(fields) if cells else None,
            )
        )

    def annotations(self, record: Record) -> list[Annotation]:
        is_ours, answers, doccano_columns = self._layouts[tuple(record)]
        if not is_ours and (found := self._of_a_tool(record, doccano_columns)) is not None:
            return found
        if annotation := answers.annotation(record):
            return [annotation]
        if self._strict:
            raise BadRecord("no answer: expected a label, labels, spans, tags, skip or retract")
        return []

    def _of_a_tool(self, record: Record, columns: dict[str, str] | None) -> list[Annotation] | None:
        found = tool_annotations(record, self.reading, self._file_name)
        if found is None and columns:
            exported = {name: str(record[field]) for name, field in columns.items()}
            return tool_annotations(exported, self.reading, self._file_name)
        return found


_last_stream_reader: list[_Reader] = []


def _stream_reader(reading: Reading) -> _Reader:
    """Entries often hold one annotation each, so what is known of their fields is kept."""
    if not _last_stream_reader or _last_stream_reader[0].reading is not reading:
        _last_stream_reader[:] = [_Reader(reading, "", cells=False, strict=True)]
    return _last_stream_reader[0]
