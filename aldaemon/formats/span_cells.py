"""Spans as a person writes them in a cell: `PER: Odile; LOC: Lyon #2`."""

import re
from collections.abc import Sequence

import msgspec

from aldaemon.errors import BadRecord, shown
from aldaemon.formats.cells import NO_ANSWER_APPLIES, name_in_cell
from aldaemon.formats.values import span_of
from aldaemon.records import Span

_OCCURRENCE = re.compile(r"(.*\S) +#([1-9][0-9]{0,5})")
_MOST_SPANS = 1000


def spans_cell(spans: Sequence[Span], text: str) -> str:
    """Spell spans by their words, or as JSON where the words would not read back."""
    parts = []
    for span in spans:
        words = text[span.start : span.end]
        starts = _starts(words, text)
        which = f" #{starts.index(span.start) + 1}" if span.start in starts and starts[1:] else ""
        parts.append(f"{span.label}: {words}{which}")
    cell = "; ".join(parts) or NO_ANSWER_APPLIES
    plain = all(name_in_cell(span.label) == span.label for span in spans)
    try:
        if plain and not cell.startswith("[") and spans_in_cell(cell, text) == list(spans):
            return cell
    except BadRecord:
        pass
    quoted = [msgspec.to_builtins(span) | {"text": text[span.start : span.end]} for span in spans]
    return msgspec.json.encode(quoted).decode()


def check_quoted_words(spans: Sequence[object], text: str | None) -> None:
    """A spreadsheet may change a text's line ends, and so move what its offsets point at."""
    for value in spans:
        if text and isinstance(value, dict) and isinstance(words := value.get("text"), str):
            span = span_of(value)
            if (found := text[span.start : span.end]) != words:
                raise BadRecord(
                    f"the text at {span.start}-{span.end} is {shown(found)}, not {shown(words)}"
                )


def spans_in_cell(cell: str, text: str | None) -> list[Span]:
    if cell.strip().casefold() == NO_ANSWER_APPLIES:
        return []
    if text is None:
        raise BadRecord("spans that are given by their words need the row's text column")
    parts = [part.strip() for part in re.split(r"[;\n]", cell) if part.strip()]
    if not 0 < len(parts) <= _MOST_SPANS:
        raise BadRecord(f'a cell should hold 1 to {_MOST_SPANS} spans or "none", got {shown(cell)}')
    return [_span(part, text) for part in parts]


def _span(part: str, text: str) -> Span:
    label, _, words = (piece.strip() for piece in part.partition(":"))
    if not (label and words):
        raise BadRecord(f'a span should be written as "LABEL: its words", got {shown(part)}')
    starts = _starts(words, text)
    if not starts and (numbered := _OCCURRENCE.fullmatch(words)):
        words, which = numbered[1], int(numbered[2])
        starts = _starts(words, text)[which - 1 : which]
    if not starts:
        raise BadRecord(f"the words of the span {shown(part)} are not in the text")
    if len(starts) > 1:
        raise BadRecord(
            f"{shown(words)} is in the text {len(starts)} times; "
            f"say which is meant, as in {shown(part + ' #1')}"
        )
    return Span(starts[0], starts[0] + len(words), label)


def _starts(words: str, text: str) -> list[int]:
    """Where the words stand whole; failing that, as in scripts without spaces, anywhere."""
    escaped = re.escape(words)
    whole = [match.start() for match in re.finditer(rf"(?<!\w){escaped}(?!\w)", text)]
    return whole or [match.start() for match in re.finditer(escaped, text)]
