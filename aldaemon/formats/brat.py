"""brat: spans in `name.ann`, over the text in `name.txt`."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from aldaemon.errors import BadRecord, shown
from aldaemon.formats.reading import Reading
from aldaemon.formats.sources import (
    TOO_LONG,
    BadFile,
    check_line,
    lines_of,
    opened_text,
    rejection,
    storable,
)
from aldaemon.formats.values import span_of
from aldaemon.limits import MAX_RECORD_BYTES
from aldaemon.records import Annotation, Rejection, Span

_SPAN_LINE = re.compile(r"T\S*\s+(\S+) ([0-9]{1,9}) ([0-9]{1,9})(;[0-9; ]+)?(?:[\t ](.*))?")
# Relations, events, attributes, normalisations, notes and equivalences.
_OTHER_LINE = re.compile(r"[REAMN#*]\S*\s")


def brat_annotations(
    path: Path, data: bytes, reading: Reading
) -> Iterator[tuple[int, Annotation] | Rejection]:
    """One annotation for the document. A bad span rejects it all: the rest would teach a gap."""
    if reading.task != "spans":
        raise BadFile(f"a brat file holds spans, but the project is {reading.task}")
    if len(data) > MAX_RECORD_BYTES:
        raise BadFile(TOO_LONG)
    encoding = reading.files.encoding
    capitals = path.with_suffix(".TXT")
    text = _document(capitals if os.path.lexists(capitals) else path.with_suffix(".txt"), encoding)
    spans = []
    with opened_text(io.BytesIO(data), encoding) as file:
        for number, line in enumerate(lines_of(file), 1):
            try:
                check_line(line, encoding)
                if line.strip() and not _OTHER_LINE.match(line):
                    spans.append(_span(line.rstrip("\r\n"), text))
            except BadRecord as error:
                yield rejection(number, error, line)
                return
    if spans or reading.files.confirmed:
        ordered = sorted(set(spans), key=lambda span: (span.start, span.end, span.label))
        yield 1, Annotation(storable(path.stem), spans=ordered, text=text)
    elif reading.files.confirmed is None:
        raise BadFile(
            "the file has no spans, and cannot say whether its text was reviewed; set "
            "files.confirmed = true if such texts hold no spans, or false to pass them over"
        )


def _document(path: Path, encoding: str) -> str:
    # A link would let whoever writes annotations have any file that we can read taken as a text.
    if path.is_symlink() or not path.is_file():
        raise BadFile(f"its text should be in the plain file {path.name} beside it")
    try:
        with opened_text(path.open("rb"), encoding) as file:
            text = file.read(MAX_RECORD_BYTES + 1)
        check_line(text, encoding)
    except OSError as error:
        raise BadFile(f"{path.name}: {error.strerror}") from None
    except BadRecord as error:
        raise BadFile(f"{path.name}: {error}") from None
    if not text.strip():
        raise BadFile(f"{path.name} is empty")
    return text


def _span(line: str, text: str) -> Span:
    if not (match := _SPAN_LINE.fullmatch(line)):
        raise BadRecord("expected a span such as T1<tab>PER 0 5<tab>Odile")
    label, start, end, fragments, quoted = match.groups()
    start, end = int(start), int(end)
    if fragments:
        # brat cuts a span at each line break; only white space may lie between the pieces.
        end = int(re.findall("[0-9]{1,9}", f"{end}{fragments}")[-1])
    for first, last in _readings(start, end, text):
        if last <= len(text) and (quoted is None or text[first:last].split() == quoted.split()):
            return span_of([first, last, label])
    if fragments:
        raise BadRecord("the span is in separate pieces, which a project cannot hold")
    raise BadRecord(f"the text at {start}-{end} is {shown(text[start:end])}, not {shown(quoted)}")


def _readings(start: int, end: int, text: str) -> Iterator[tuple[int, int]]:
    """Offsets as code points, as UTF-16 units, and with CRLF counted once. The quote decides."""
    yield start, end
    units = text.encode("utf-16-le")
    first, last = (len(units[: 2 * at].decode("utf-16-le", "ignore")) for at in (start, end))
    yield first, last
    plain = text.replace("\r\n", "\n")
    yield start + plain.count("\n", 0, start), end + plain.count("\n", 0, end)
