"""Reads records from CSV and TSV, as people and spreadsheets save them."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from aldaemon.config.limits import MAX_COLUMNS, MAX_RECORD_BYTES, MAX_RECORD_PARTS
from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers import TOO_LONG, BadFile, Record, Records, rejection
from aldaemon.formats.containers.decoding import UNDECODABLE, check_line, wrong_encoding
from aldaemon.formats.containers.field_names import Header, folded, listed

HEADER_SEARCH_ROWS = 30
_LONGEST_HEADER = 256 * 1024
_OPEN_QUOTE = "a quoted cell is never closed"

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES + 1))


class Table:
    """Names the cells of the rows below a header."""

    def __init__(self, headings: Sequence[str], header: Header) -> None:
        given = [heading.strip().lstrip("\ufeff") for heading in headings]
        while not given[-1]:
            given.pop()
        if len(given) > MAX_COLUMNS:
            raise BadFile(f"the table has more than the limit of {MAX_COLUMNS:,} columns")
        names: dict[str, bool] = {}
        for number, heading in enumerate(given, 1):
            if heading in names and folded(heading) in header.known:
                raise BadFile(f"two columns are named {short_repr(heading)}; rename or remove one")
            name = heading or f"column_{number}"
            while name in names:
                name = f"{name}_{number}"
            names[name] = bool(heading)
        self.names = list(names)
        self.width = len(names)
        self._unnamed = [name for name, is_named in names.items() if not is_named]

    def record(self, cells: list[Any]) -> Record:
        """A row may lack empty cells at its end, or have extra empty ones."""
        if len(cells) != self.width:
            if "".join(cells[self.width :]).strip():
                raise BadRecord(
                    f"the row has more cells than the header's {self.width}; "
                    "name every column, and quote a cell that holds the separator"
                )
            cells = cells + [""] * (self.width - len(cells))
        record = dict(zip(self.names, cells))  # noqa: B905 - a keyword would slow every row
        for name in self._unnamed:
            if record[name] == "":
                del record[name]
        return record


def header_among(rows: Sequence[tuple[int, Sequence[str]]], header: Header) -> int | None:
    """Return the place of the row with the most known names. Each row comes with its line."""
    scores = [header.score(cells) for _, cells in rows]
    if not any(scores):
        return None
    best = scores.index(max(scores))
    line, cells = rows[best]
    # One known word below a row of the same width is a value under an unknown header.
    width = sum(map(bool, cells))
    as_wide = {at for at, other in rows if sum(map(bool, other)) >= width}
    if scores[best] == 1 and width > 1 and line > rows[0][0] and {rows[0][0], line - 1} <= as_wide:
        return None
    return best


def no_header(header: Header, rows: Sequence[Sequence[str]]) -> BadFile:
    likeliest = max(rows, key=lambda row: sum(map(bool, row)), default=[])
    return BadFile(f"{header.if_missing} (the columns are {listed(likeliest)})")


def table_records(
    lines: Iterator[str], usual_separator: str, header: Header, encoding: str, settled: bool = True
) -> Records:
    top = _top_lines(lines)
    if not any(line.strip() for line in top):
        return
    place, separator, cells = _find_header(top, usual_separator, header, encoding)
    table, first_name = Table(cells, header), cells[0]
    # A header such as "id, text" shows that the space after each separator is only layout.
    spaced = len(cells) > 1 and f"{separator} " in top[place] and separator != "\t"
    rows = _Rows(chain(top[place + 1 :], lines), separator, spaced, table.width, settled)
    for line, source, row in rows.read(first_line=place + 2):
        try:
            if isinstance(row, str):
                raise BadRecord(row)
            if UNDECODABLE in source:
                check_line(source, encoding)
            if not row or (not row[0].strip() and not "".join(row).strip()):
                continue
            if row[0].endswith(first_name) and [row[0].lstrip("\ufeff"), *row[1:]] == cells:
                continue  # Files that were joined end to end repeat the header.
            yield line, table.record(row)
        except BadRecord as error:
            yield rejection(line, error, source)


def _top_lines(lines: Iterator[str]) -> list[str]:
    top: list[str] = []
    for line in islice(lines, HEADER_SEARCH_ROWS):
        top.append(line)
        if len(line) > _LONGEST_HEADER:
            break
    return top


def _find_header(
    top: list[str], usual_separator: str, header: Header, encoding: str
) -> tuple[int, str, list[str]]:
    """Find the line and the separator that give the most known column names."""
    tried = []
    for place, line in enumerate(top):
        for separator in dict.fromkeys((usual_separator, ",", ";", "\t", "|")):
            with suppress(csv.Error):
                reader = csv.reader(
                    [line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True
                )
                tried.append((place, separator, next(reader)))
    if (found := header_among([(place, cells) for place, _, cells in tried], header)) is None:
        if any(UNDECODABLE in line or "\0" in line for line in top):
            raise BadFile(wrong_encoding(encoding))
        raise no_header(header, [cells for place, _, cells in tried if place < 5])
    best = tried[found]
    if UNDECODABLE in top[best[0]]:
        raise BadFile(wrong_encoding(encoding))
    if len(top[best[0]]) > _LONGEST_HEADER:
        raise BadFile(f"the header is longer than the limit of {_LONGEST_HEADER:,} characters")
    return best


class _Rows:
    """Splits lines into cells. A stray quote costs its own line, but not the lines after it."""

    def __init__(
        self, lines: Iterator[str], separator: str, spaced: bool, width: int, settled: bool
    ) -> None:
        self._lines = lines
        self._separator = separator
        self._spaced = spaced
        self._width = width
        self._settled = settled
        self._again: deque[str] = deque()
        self._held: list[str] = []
        self._new_row = self._ended = False

    def read(self, first_line: int) -> Iterator[tuple[int, str, list[str] | str]]:
        """Yield each row's line, its source, and its cells or else what is wrong with it."""
        number, read_twice = first_line, 0
        again, held, separator, spaced = self._again, self._held, self._separator, self._spaced
        reader = self._reader()
        while line := again.popleft() if again else next(self._lines, ""):
            if len(line) > MAX_RECORD_BYTES:
                yield number, line, TOO_LONG
            elif '"' not in line and not spaced:
                yield number, line, line.rstrip("\r\n").split(separator, MAX_COLUMNS)
            else:
                held[:], self._new_row = [line], True
                try:
                    cells = next(reader)
                    if len(held) > 1 and self._width > 1 and all(map(self._is_bare_row, held)):
                        raise BadRecord(_OPEN_QUOTE)
                except (csv.Error, BadRecord) as error:
                    if self._ended and not self._settled:
                        return
                    if (read_twice := read_twice + len(held) - 1) > 10 * number + 1_000_000:
                        raise BadFile(
                            f"line {number}: the file has too many unbalanced quotes"
                        ) from None
                    again.extendleft(reversed(held[1:]))
                    reader = self._reader()
                    yield number, line, self._without_quoting(line, error)
                else:
                    yield number, "".join(held), cells
                    number += len(held) - 1
            number += 1

    def _reader(self) -> Iterator[list[str]]:
        self._ended = False
        feed = self._feed()
        return csv.reader(
            feed, delimiter=self._separator, skipinitialspace=self._spaced, strict=True
        )

    def _feed(self) -> Iterator[str]:
        """Give the row's first line, and further lines only while the row stays open."""
        held = self._held
        while True:
            line, size, cells, self._new_row = held[0], 0, 0, False
            while True:
                size, cells = size + len(line), cells + line.count(self._separator)
                if size > MAX_RECORD_BYTES:
                    raise BadRecord(f"{_OPEN_QUOTE}, or {TOO_LONG}")
                if cells > MAX_RECORD_PARTS:
                    raise BadRecord(f"{_OPEN_QUOTE}, or the row has far too many cells")
                yield line
                if self._new_row:
                    break
                line = self._again.popleft() if self._again else next(self._lines, "")
                if not line:
                    self._ended = True
                    raise BadRecord(_OPEN_QUOTE)
                held.append(line)

    def _is_bare_row(self, line: str) -> bool:
        """Many TSV files use no quoting, so a line with a tab between all columns is a row."""
        return self._separator == "\t" and line.count("\t") == self._width - 1

    def _without_quoting(self, line: str, error: Exception) -> list[str] | str:
        if self._is_bare_row(line):
            return line.rstrip("\r\n").split("\t")
        if isinstance(error, BadRecord):
            return str(error)
        return 'a quote is out of place; inside a quoted cell, write each " twice'
