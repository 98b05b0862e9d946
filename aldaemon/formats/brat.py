"""Reads brat's format, in which `name.ann` holds the spans of the text in `name.txt`."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from aldaemon.config.limits import MAX_RECORD_BYTES
from aldaemon.errors import BadRecord
from aldaemon.formats.containers import TOO_LONG, BadFile, rejection, storable
from aldaemon.formats.containers.decoding import check_line, lines_of, opened_text, read_document
from aldaemon.formats.fields.quotes import Misquoted, Quote, placed
from aldaemon.formats.fields.values import span_of
from aldaemon.formats.options import ReadOptions
from aldaemon.records import Annotation, Rejection

_SPAN_LINE = re.compile(r"T\S*\s+(\S+) ([0-9]{1,9}) ([0-9]{1,9})(;[0-9; ]+)?(?:[\t ](.*))?")
# These lines hold relations, events, attributes, normalisations, notes and equivalences.
_OTHER_LINE = re.compile(r"[REAMN#*]\S*\s")


def brat_annotations(
    path: Path, data: bytes, options: ReadOptions
) -> Iterator[tuple[int, Annotation] | Rejection]:
    """Yield the document's annotation. One bad span rejects it, since the rest is incomplete."""
    if options.task != "spans":
        raise BadFile(f"a brat file holds spans, but the project is {options.task}")
    if len(data) > MAX_RECORD_BYTES:
        raise BadFile(TOO_LONG)
    encoding = options.files.encoding
    capitals = path.with_suffix(".TXT")
    text = _document(capitals if os.path.lexists(capitals) else path.with_suffix(".txt"), encoding)
    quotes: dict[Quote, tuple[int, str]] = {}
    with opened_text(io.BytesIO(data), encoding) as file:
        for number, line in enumerate(lines_of(file), 1):
            try:
                check_line(line, encoding)
                if line.strip() and not _OTHER_LINE.match(line):
                    quotes[_quote(line.rstrip("\r\n"), text)] = number, line
            except BadRecord as error:
                yield rejection(number, error, line)
                return
    try:
        spans = placed(list(quotes), text)
    except BadRecord as error:
        number, line = quotes[error.quote] if isinstance(error, Misquoted) else (0, "")
        yield rejection(number, error, line)
        return
    if spans or options.files.confirmed:
        ordered = sorted(spans, key=lambda span: (span.start, span.end, span.label))
        yield 1, Annotation(storable(path.stem), spans=ordered, text=text)
    elif options.files.confirmed is None:
        raise BadFile(
            "the file has no spans, and cannot say whether its text was reviewed; set "
            "files.confirmed = true if such texts hold no spans, or false to ignore them"
        )


def _document(path: Path, encoding: str) -> str:
    # Following a symbolic link would let an annotator import any file that the daemon can read.
    if path.is_symlink() or not path.is_file():
        raise BadFile(f"its text should be in the plain file {path.name} beside it")
    try:
        return read_document(path, encoding)
    except BadRecord as error:
        raise BadFile(f"{path.name}: {error}") from None


def _quote(line: str, text: str) -> Quote:
    if not (match := _SPAN_LINE.fullmatch(line)):
        raise BadRecord("the line should be a span such as T1<tab>PER 0 5<tab>Odile")
    label, start, end, fragments, quoted = match.groups()
    start, end = int(start), int(end)
    if fragments:
        # brat cuts a span at each line break, so only white space may lie between the pieces.
        end = int(re.findall("[0-9]{1,9}", f"{end}{fragments}")[-1])
    if fragments and not quoted and text[start:end].split() != _pieces(match, text).split():
        raise Misquoted(Quote(span_of([start, end, label]), None, in_pieces=True), text)
    return Quote(span_of([start, end, label]), quoted or None, in_pieces=bool(fragments))


def _pieces(match: re.Match[str], text: str) -> str:
    edges = list(map(int, re.findall("[0-9]{1,9}", f"{match[2]} {match[3]}{match[4]}")))
    return " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=False))
