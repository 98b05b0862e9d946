"""Converts span offsets between tokens, code points and the UTF-16 units of JavaScript."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate

from msgspec.structs import replace

from aldaemon.errors import BadRecord
from aldaemon.records import Item, Span


def in_display_text(item: Item, spans: list[Span]) -> list[Span]:
    """Convert the item's spans to code points of the text that annotators are shown."""
    if item.tokens is None:
        return spans
    starts = _token_starts(item.tokens)
    return [replace(span, start=starts[span.start], end=starts[span.end] - 1) for span in spans]


def in_own_units(item: Item, spans: list[Span]) -> list[Span]:
    """Convert spans in the displayed text to the tokens that they touch, if it has tokens."""
    if item.tokens is None:
        return spans
    starts = _token_starts(item.tokens)
    return [
        replace(s, start=bisect_right(starts, s.start + 1) - 1, end=bisect_left(starts, s.end))
        for s in spans
    ]


def to_utf16(text: str, spans: Iterable[Span]) -> list[Span]:
    units = _units_before(text)
    return [replace(span, start=units[span.start], end=units[span.end]) for span in spans]


def from_utf16(text: str, spans: Iterable[Span]) -> list[Span]:
    """A span that starts or ends inside a character is widened to include that character."""
    units = _units_before(text)
    converted = []
    for span in spans:
        if not 0 <= span.start < span.end <= units[-1]:
            raise BadRecord(
                f"span {span.start}-{span.end} does not lie in a text of {units[-1]} UTF-16 units"
            )
        start, end = bisect_right(units, span.start) - 1, bisect_left(units, span.end)
        converted.append(replace(span, start=start, end=end))
    return converted


def in_code_points(text: str, spans: list[Span], unit: str | None) -> list[Span]:
    """Read offsets whose unit is `files.offsets`, which may be unset where the two units agree."""
    if not spans or unit == "code-points":
        return spans
    if unit == "utf-16":
        return from_utf16(text, spans)
    if max(text[: max(span.end for span in spans)], default="") > "\uffff":
        raise BadRecord(
            "this text has an emoji or a rare character, so the unit of its offsets matters: set "
            'files.offsets = "utf-16" if the spans were drawn in the tool\'s editor, or '
            '"code-points" if a program uploaded them'
        )
    return spans


def _token_starts(tokens: list[str]) -> list[int]:
    return list(accumulate((len(token) + 1 for token in tokens), initial=0))


def _units_before(text: str) -> list[int]:
    return list(accumulate((2 if char > "\uffff" else 1 for char in text), initial=0))
