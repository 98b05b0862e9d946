"""Reads annotations from a file in `labelled/` or from an entry of the inbound stream.

The format, either ours or a tool's, is decided once for each file or entry, from its first records.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

import msgspec

from aldaemon.config.limits import MEBIBYTE
from aldaemon.config.tools import TOOLS
from aldaemon.errors import BadRecord
from aldaemon.formats.annotation_files import AnnotationFile
from aldaemon.formats.brat import brat_annotations
from aldaemon.formats.containers import BadFile, Record, Records, rejection, storable
from aldaemon.formats.containers.field_names import OUR_FIELDS, LayoutCache
from aldaemon.formats.containers.file_kinds import TABLES, is_gzipped, kind_of
from aldaemon.formats.containers.json_records import decoded, stream_entry_records
from aldaemon.formats.fields.answers import AnswerFields
from aldaemon.formats.fields.multi_hot import flags_in
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, Rejection
from aldaemon.tools.exports import Source, export_format

Entries: TypeAlias = Iterator[tuple[int, Annotation] | Rejection]
_Read: TypeAlias = Callable[[Record], list[Annotation]]

_FIRST_RECORDS = 500


def read_annotation_file(
    path: Path, data: bytes | Path, options: ReadOptions, *, settled: bool
) -> Entries:
    """Yield each annotation with its line, or a Rejection. No content makes this raise.

    A file that has not settled may still be being written, so only its complete records are read,
    and its unfinished end is not reported.
    """
    try:
        yield from _file_entries(path, data, options, settled)
    except BadFile as error:
        if settled:
            yield rejection(0, error)


def _file_entries(path: Path, data: bytes | Path, options: ReadOptions, settled: bool) -> Entries:
    file = AnnotationFile(path, data, options, settled)
    if file.kind == "brat":
        if isinstance(data, Path):
            raise BadFile("the file is too large to be the annotations of one document")
        return brat_annotations(path, data, options) if settled else iter(())
    if not data:
        return iter(())
    start, is_all, records = _first_records(file.records())
    cells = file.kind in TABLES
    source = Source(
        lambda: start if is_all else _readable(file.records()), storable(path.name), cells
    )
    if (tool := _tool_of_file(start, source, options)) is None:
        return _entries(records, _own_reader(options, cells, start))
    if file.settled or file.kind in ("json", "xlsx"):
        return _entries(records, _tool_reader(tool, source, options))
    return iter(())  # In a tool's export, later records may change the meaning of earlier ones.


def read_stream_entry(payload: bytes, options: ReadOptions) -> Entries:
    """Yield each annotation of the entry with its position, counted from 1."""
    read = _stream_reader(options)
    if payload[:1] == b"{" and len(payload) <= MEBIBYTE:
        # The usual entry is one record in our own format, which needs no detection.
        try:
            (annotation,) = read(decoded(payload.decode()))
        except (BadRecord, UnicodeError):
            pass
        else:
            yield 1, annotation
            return
    start, is_all, records = _first_records(stream_entry_records(payload), len(payload))
    # `files.format` is about files, so here it can only rule the tools out.
    if options.files.format != "aldaemon" and (tool := _marked_tool(start, cells=False)):
        source = Source(lambda: start if is_all else _readable(stream_entry_records(payload)))
        for entry in _entries(records, _tool_reader(tool, source, options)):
            if isinstance(entry, Rejection) and len(start) > 1 and entry.record.startswith("{"):
                # A lone record would be retried, and this one may mean something else on its own.
                entry.record = f"[{entry.record}]"
            yield entry
        return
    if options.task == "multi-label":
        read = _own_reader(options, False, start, strict=True)
    yield from _entries(records, read)


@lru_cache(maxsize=1)
def _stream_reader(options: ReadOptions) -> _Read:
    """Entries often hold one annotation each, so their reader is kept between them."""
    return _own_reader(options, cells=False, strict=True)


def can_be_read_in_parts(path: Path, first_bytes: bytes, options: ReadOptions) -> bool:
    """Whether lines that are added to this file mean the same without the lines before them."""
    if kind_of(path) != "jsonl" or is_gzipped(path):
        return False
    whole_lines = first_bytes[: first_bytes.rfind(b"\n") + 1]
    start, _, _ = _first_records(AnnotationFile(path, whole_lines, options, False).records())
    if not start or any(flags_in(value, False) for one in start for value in one.values()):
        return False
    if options.files.format:
        return _tool_of_file(start, Source(lambda: start), options) is None
    tests = [test for f in map(export_format, TOOLS) for test in (f.recognises, f.resembles)]
    return not any(test(record, False) for record in start for test in tests)


def _first_records(records: Records, size: int | None = None) -> tuple[list[Record], bool, Records]:
    """Return the first records, whether that is all of them, and `records` from its start.

    `size` is the size of their source in bytes, if it is known.
    """
    if size is not None and size <= MEBIBYTE:
        held = list(islice(records, _FIRST_RECORDS))
        return list(_readable(held)), len(held) < _FIRST_RECORDS, chain(held, records)
    held, size = [], 0
    for entry in islice(records, _FIRST_RECORDS):
        held.append(entry)
        if (size := size + len(msgspec.json.encode(entry))) >= MEBIBYTE:
            break
    is_all = len(held) < _FIRST_RECORDS and size < MEBIBYTE
    return list(_readable(held)), is_all, chain(held, records)


def _readable(entries: Iterable[tuple[int, Record] | Rejection]) -> Iterator[Record]:
    return (entry[1] for entry in entries if not isinstance(entry, Rejection))


def _tool_of(record: Record, cells: bool) -> str | None:
    """Return the name of the tool whose marks this record has."""
    for tool in TOOLS:
        if export_format(tool).recognises(record, cells):
            return tool
    return None


def _marked_tool(start: Sequence[Record], cells: bool) -> str | None:
    """Return the tool whose marks at least half of these records have."""
    votes = Counter(_tool_of(one, cells) for one in start if not OUR_FIELDS.issuperset(one))
    del votes[None]
    return next((tool for tool, count in votes.most_common(1) if 2 * count >= len(start)), None)


def _tool_of_file(start: Sequence[Record], source: Source, options: ReadOptions) -> str | None:
    """Return the tool that wrote a file, or None if it is in our own format."""
    if said := options.files.format:
        # Corrections and filled-in batches, which no tool could have written, are still read.
        fits = said in TOOLS and any(
            export_format(said).may_have_written(record, source.cells) for record in start
        )
        return said if fits else None
    if tool := _marked_tool(start, source.cells):
        return tool
    for tool in TOOLS:
        export = export_format(tool)
        alike = [record for record in start if export.resembles(record, source.cells)]
        if 2 * len(alike) > len(start) and export.wrote_unmarked(alike, source, options):
            return tool
    return None


def _tool_reader(tool: str, source: Source, options: ReadOptions) -> _Read:
    export = export_format(tool)
    reader = export.reader(source, options)

    def read(record: Record) -> list[Annotation]:
        if not export.may_have_written(record, source.cells):
            raise BadRecord(
                f"the records around it are {TOOLS[tool].title}'s, and this one is not; "
                "give each format a file or a stream entry of its own"
            )
        return list(reader.read(record))

    return read


def _own_reader(
    options: ReadOptions, cells: bool, start: Sequence[Record] = (), *, strict: bool = False
) -> _Read:
    """Read our own records. A set of fields that is ours in `start` is ours in the whole source."""
    said = options.files.format == "aldaemon"
    others = (record for record in start if not OUR_FIELDS.issuperset(record))
    ours = {tuple(record) for record in others if _tool_of(record, cells) is None}
    layouts = LayoutCache(
        lambda fields: (
            said or fields in ours or OUR_FIELDS.issuperset(fields),
            AnswerFields(fields, options, cells, start),
        )
    )

    def read(record: Record) -> list[Annotation]:
        is_ours, answers = layouts[tuple(record)]
        if not is_ours and (tool := _tool_of(record, cells)):
            raise BadRecord(
                f"this record is {TOOLS[tool].title}'s, unlike those around it or what "
                "files.format says; give each format a file of its own, or set files.format = "
                '"aldaemon" if the record is not from that tool'
            )
        if annotation := answers.annotation(record):
            return [annotation]
        if strict:
            raise BadRecord(
                "the record has no answer: give a label, labels, spans, tags, skip or retract"
            )
        return []

    return read


def _entries(records: Records, read: _Read) -> Entries:
    for entry in records:
        if isinstance(entry, Rejection):
            yield entry
            continue
        line, record = entry
        try:
            for annotation in read(record):
                yield line, annotation
        except BadRecord as error:
            yield rejection(line, error, record)
