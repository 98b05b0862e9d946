"""Reads records from an Excel workbook."""

import datetime
import math
import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, Any

import openpyxl

from aldaemon.config import limits
from aldaemon.formats.containers import TOO_LONG, BadFile, Records
from aldaemon.formats.containers.decoding import too_large_unpacked, unpacked_limit
from aldaemon.formats.containers.field_names import Header
from aldaemon.formats.containers.tables import HEADER_SEARCH_ROWS, Table, header_among, no_header

_ROWS_IN_A_SHEET = 1_048_576
# A workbook uses these escapes for the control characters that XML cannot hold.
_CONTROL_CHARACTER = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_PARSED_PART = re.compile(r"worksheets/|sharedStrings|styles|workbook|Content_Types|docProps/.*xml")
_STRICT = re.compile(rb"""(=["'])http://purl\.oclc\.org/ooxml/(\w+)/""")
_USUAL = rb"\1http://schemas.openxmlformats.org/\2/2006/"

# openpyxl warns of features that it would drop on saving, but these files are never saved.
warnings.filterwarnings("ignore", module="openpyxl")


def workbook_records(stream: IO[bytes], header: Header) -> Records:
    """Read each visible sheet that holds a table. A record's line is its row."""
    try:
        _check_size(stream)
        with _transitional(stream) as usual:
            book = openpyxl.load_workbook(usual, read_only=True, data_only=True, keep_links=False)
            if not book.worksheets:
                raise BadFile("no sheet of the workbook can be read; save it again as .xlsx")
            yield from _book_records(book, header)
    except BadFile:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise.
        raise BadFile(
            f"this is not a whole xlsx workbook, or it has a password: {str(error)[:200]}"
        ) from None


def _check_size(stream: IO[bytes]) -> None:
    limit = min(limits.MAX_WORKBOOK_BYTES, unpacked_limit(stream.seek(0, 2)))
    with zipfile.ZipFile(stream) as archive:
        if sum(part.file_size for part in archive.infolist()) > limit:
            raise too_large_unpacked(limit)
        for part in archive.infolist():
            if part.file_size > limits.MEBIBYTE and _PARSED_PART.search(part.filename):
                with archive.open(part) as xml:
                    _check_rows(xml)


def _check_rows(xml: IO[bytes]) -> None:
    """Each row, string or part without rows is parsed in one piece, so none may be huge."""
    size = tags = 0
    while chunk := xml.read(256 * 1024):
        size, tags = size + len(chunk), tags + chunk.count(b"<")
        if size > 2 * limits.MAX_RECORD_BYTES or tags > limits.MAX_RECORD_PARTS:
            raise BadFile(f"in a row of the workbook or in its styles, {TOO_LONG}")
        if b"row>" in chunk or b"si>" in chunk or b"<row " in chunk:
            size = tags = 0


@contextmanager
def _transitional(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """Convert a Strict workbook to the usual namespaces, without which openpyxl finds no sheet."""
    with zipfile.ZipFile(stream) as archive:
        is_strict = False
        if "_rels/.rels" in archive.namelist():
            with archive.open("_rels/.rels") as relations:
                is_strict = bool(_STRICT.search(relations.read(limits.MEBIBYTE)))
        if not is_strict:
            yield stream
            return
        with tempfile.TemporaryFile() as copy:
            with zipfile.ZipFile(copy, "w") as usual:
                for name in dict.fromkeys(archive.namelist()):
                    with archive.open(name) as old, usual.open(name, "w") as new:
                        # A part names its namespaces at its start.
                        new.write(_STRICT.sub(_USUAL, old.read(limits.MEBIBYTE)))
                        shutil.copyfileobj(old, new)
            yield copy


def _book_records(book: openpyxl.Workbook, header: Header) -> Records:
    tables, tops = [], []
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Some programs write the wrong dimensions.
            rows = enumerate(islice(sheet.iter_rows(values_only=True), _ROWS_IN_A_SHEET), 1)
            top = list(islice(rows, HEADER_SEARCH_ROWS))
            spelt = [(n, [str(_value(cell)) for cell in row]) for n, row in top]
            tops += [cells for _, cells in spelt[:5]]
            if (place := header_among(spelt, header)) is not None:
                tables.append((spelt[place][1], chain(top[place + 1 :], rows)))
    if not tables and any(map(any, tops)):
        raise no_header(header, tops)
    # Beside a real table, a sheet with one known heading is a list of labels or a note.
    real = [table for table in tables if header.score(table[0]) > 1]
    for cells, body in real or tables:
        yield from _sheet_records(Table(cells, header), body)


def _sheet_records(table: Table, rows: Iterator[tuple[int, Sequence[Any]]]) -> Records:
    for number, row in rows:
        # Unlike in CSV, cells to the right of the table do not mean that its columns shifted.
        cells = [_value(cell) for cell in row[: table.width]]
        if any(str(cell).strip() for cell in cells) and cells != table.names:
            yield number, table.record(cells)


def _value(cell: Any) -> Any:
    if isinstance(cell, str):
        return _CONTROL_CHARACTER.sub(lambda m: chr(int(m[1], 16)), cell) if "_x" in cell else cell
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat().removesuffix("T00:00:00")
    if isinstance(cell, float) and not math.isfinite(cell):
        return str(cell)
    return "" if cell is None else str(cell) if isinstance(cell, datetime.timedelta) else cell
