"""Deciding, once for a file or a stream entry, whose records it holds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import msgspec

from aldaemon.config.limits import MEBIBYTE
from aldaemon.config.tools import TOOLS
from aldaemon.errors import BadRecord
from aldaemon.formats.containers.names import OUR_FIELDS
from aldaemon.formats.containers.sources import Record, Records
from aldaemon.formats.fields.answers import AnswerFields
from aldaemon.formats.fields.layouts import Layouts
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, Rejection
from aldaemon.tools.exports import Source, export_format

_FIRST_RECORDS = 500


def first_records(records: Records, size: int | None = None) -> tuple[list[Record], bool, Records]:
    """The records to decide by, whether they are all that there are, and `records` as it was.

    `size` is that of their source in bytes, if it is known.
    """
    if size is not None and size <= MEBIBYTE:
        held = list(islice(records, _FIRST_RECORDS))
        return list(readable(held)), len(held) < _FIRST_RECORDS, chain(held, records)
    held, size = [], 0
    for entry in islice(records, _FIRST_RECORDS):
        held.append(entry)
        if (size := size + len(msgspec.json.encode(entry))) >= MEBIBYTE:
            break
    is_all = len(held) < _FIRST_RECORDS and size < MEBIBYTE
    return list(readable(held)), is_all, chain(held, records)


def readable(entries: Iterable[tuple[int, Record] | Rejection]) -> Iterator[Record]:
    return (entry[1] for entry in entries if not isinstance(entry, Rejection))


def tool_of(record: Record, cells: bool) -> str | None:
    """The name of the tool whose marks this record has."""
    for tool in TOOLS:
        if export_format(tool).recognises(record, cells):
            return tool
    return None


def marked_tool(start: Sequence[Record], cells: bool) -> str | None:
    """The tool whose marks at least half of these records have."""
    votes = Counter(tool_of(one, cells) for one in start if not OUR_FIELDS.issuperset(one))
    del votes[None]
    return next((tool for tool, count in votes.most_common(1) if 2 * count >= len(start)), None)


def may_be_a_tools(start: Sequence[Record]) -> bool:
    """Whether some part of a JSON file that starts so could pass for a tool's."""
    formats = list(map(export_format, TOOLS))
    return any(
        f.recognises(one, False) or f.resembles(one, False) for one in start for f in formats
    )


def tool_of_file(start: Sequence[Record], source: Source, reading: ReadOptions) -> str | None:
    """None for our own records."""
    if said := reading.files.format:
        # Corrections and filled-in batches, which no tool could have written, are still read.
        fits = said in TOOLS and any(
            export_format(said).may_have_written(record, source.cells) for record in start
        )
        return said if fits else None
    if tool := marked_tool(start, source.cells):
        return tool
    for tool in TOOLS:
        export = export_format(tool)
        alike = [record for record in start if export.resembles(record, source.cells)]
        if 2 * len(alike) > len(start) and export.wrote_unmarked(alike, source, reading):
            return tool
    return None


class ToolReader:
    def __init__(self, tool: str, source: Source, reading: ReadOptions) -> None:
        self._title, self._format, self._cells = (
            TOOLS[tool].title,
            export_format(tool),
            source.cells,
        )
        self._reader = self._format.reader(source, reading)

    def annotations(self, record: Record) -> list[Annotation]:
        if not self._format.may_have_written(record, self._cells):
            raise BadRecord(
                f"the records around it are {self._title}'s, and this one is not; "
                "give each format a file or a stream entry of its own"
            )
        return list(self._reader.read(record))


class OwnReader:
    """Reads our own records. `start` shows which layouts are ours, whatever their values."""

    def __init__(
        self,
        reading: ReadOptions,
        cells: bool,
        start: Sequence[Record] = (),
        *,
        strict: bool = False,
    ) -> None:
        self.reading, self._cells, self._strict = reading, cells, strict
        said = reading.files.format == "aldaemon"
        others = (record for record in start if not OUR_FIELDS.issuperset(record))
        ours = {tuple(record) for record in others if tool_of(record, cells) is None}
        self._layouts = Layouts(
            lambda fields: (
                said or fields in ours or OUR_FIELDS.issuperset(fields),
                AnswerFields(fields, reading, cells, start),
            )
        )

    def annotations(self, record: Record) -> list[Annotation]:
        is_ours, answers = self._layouts[tuple(record)]
        if not is_ours and (tool := tool_of(record, self._cells)):
            raise BadRecord(
                f"this record is {TOOLS[tool].title}'s, unlike those around it or what files.format says; "
                'give each format a file of its own, or set files.format = "aldaemon" if it is not'
            )
        if annotation := answers.annotation(record):
            return [annotation]
        if self._strict:
            raise BadRecord("no answer: expected a label, labels, spans, tags, skip or retract")
        return []
