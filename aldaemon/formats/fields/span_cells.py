"""Reads and writes spans as a person types them in a cell: `PER: Odile; LOC: Lyon #2`."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial

import msgspec

from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.containers.cells import NO_ANSWER_APPLIES, name_in_cell, says_none
from aldaemon.formats.fields.quotes import MOST_SEARCHES, Place, places
from aldaemon.records import Span

_OCCURRENCE = re.compile(r"(.*\S) +#([1-9][0-9]{0,5})")


def spans_cell(spans: Sequence[Span], text: str) -> str:
    """Spell spans by their words, or as JSON where the words would not read back."""
    if len(spans) <= MOST_SEARCHES and all(name_in_cell(s.label) == s.label for s in spans):
        find = cache(partial(places, text=text))
        cell = "; ".join(_spelt(span, text, find) for span in spans) or NO_ANSWER_APPLIES
        with suppress(BadRecord):
            if not cell.startswith("[") and _spans(cell, find) == list(spans):
                return cell
    quoted = [msgspec.to_builtins(span) | {"text": text[span.start : span.end]} for span in spans]
    return msgspec.json.encode(quoted).decode()


def spans_in_cell(cell: str, text: str) -> list[Span]:
    return _spans(cell, cache(partial(places, text=text)))


def _spelt(span: Span, text: str, find: Callable[[str], list[Place]]) -> str:
    words = text[span.start : span.end]
    found = find(words)
    which = f" #{bisect_left(found, (span.start, span.end)) + 1}" if len(found) > 1 else ""
    return f"{span.label}: {words}{which}"


def _spans(cell: str, find: Callable[[str], list[Place]]) -> list[Span]:
    if says_none(cell):
        return []
    parts = [part.strip() for part in re.split(r"[;\n]", cell) if part.strip()]
    if not 0 < len(parts) <= MOST_SEARCHES:
        raise BadRecord(
            f'a cell should hold 1 to {MOST_SEARCHES} spans or "none", got {short_repr(cell)}'
        )
    return [_span(part, find) for part in parts]


def _span(part: str, find: Callable[[str], list[Place]]) -> Span:
    label, _, words = (piece.strip() for piece in part.partition(":"))
    if not (label and words):
        raise BadRecord(f'a span should be written as "LABEL: its words", got {short_repr(part)}')
    numbered = _OCCURRENCE.fullmatch(words)
    # The text itself may hold words such as "issue #2". Looking for any "#" first saves a search.
    found = find(words) if not numbered or find("#") else []
    if not found and numbered:
        words, which = numbered[1], int(numbered[2])
        found = find(words)[which - 1 : which]
    if not found:
        raise BadRecord(f"the words of the span {short_repr(part)} are not in the text")
    if len(found) > 1:
        raise BadRecord(
            f"{short_repr(words)} is in the text {len(found)} times; "
            f"say which is meant, as in {short_repr(part + ' #1')}"
        )
    return Span(*found[0], label)
