"""An annotation's spans, moved from the text or tokens that it brings to its item's own."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeAlias

from msgspec.structs import replace

from aldaemon.errors import BadRecord, shown
from aldaemon.learning.spans.iob import spans_of_tags
from aldaemon.learning.spans.tokens import tokenise
from aldaemon.records import Annotation, Item, Span

Edges: TypeAlias = Sequence[tuple[int, int]]  # where each piece of a text starts and ends

_LINE_END = re.compile(r"\r\n?")
_CHARACTER = re.compile(r"\r\n|.", re.DOTALL)


def anchored(annotation: Annotation, item: Item) -> list[Span]:
    """The spans in the item's own unit. Raises BadRecord if they cannot be placed."""
    text = item.display_text if item.tokens != [] else ""
    tagged_tokens = annotation.spans is None and annotation.tokens is not None
    if (
        not tagged_tokens
        and annotation.text is not None
        and _plain(annotation.text) != _plain(text)
    ):
        raise BadRecord(
            f"its text differs from the item's, so its spans cannot be placed: "
            f"{_difference(_plain(annotation.text), _plain(text))}"
        )
    if annotation.spans is not None and annotation.text is not None:
        spans = _within(annotation.spans, len(annotation.text), "characters")
        if annotation.text != text:
            spans = _onto(_covering(spans, _characters(annotation.text)), _characters(text))
    elif annotation.spans is not None and annotation.tokens is None and item.tokens is None:
        spans = _within(annotation.spans, len(text), "characters")
    elif item.tokens is not None and annotation.tokens in (None, item.tokens):
        return _by_token(annotation, len(item.tokens))
    else:
        edges = tokenise(text) if annotation.tokens is None else _found(annotation.tokens, text)
        spans = _onto(_by_token(annotation, len(edges)), edges)
    return spans if item.tokens is None else _covering(spans, _joined(item.tokens))


def _by_token(annotation: Annotation, length: int) -> list[Span]:
    if annotation.spans is not None:
        return _within(annotation.spans, length, "tokens")
    tags = annotation.tags or []
    if len(tags) != length:
        raise BadRecord(f"needs one tag for each of its {length} tokens, got {len(tags)}")
    return spans_of_tags(tags)


def _within(spans: list[Span], length: int, unit: str) -> list[Span]:
    for span in spans:
        if span.start >= span.end:
            raise BadRecord(f"span {span.start}-{span.end} should end after it starts")
        if span.start < 0 or span.end > length:
            raise BadRecord(f"span {span.start}-{span.end} does not lie within {length} {unit}")
    return spans


def _covering(spans: list[Span], edges: Edges) -> list[Span]:
    """From code points to the numbers of the pieces that each span touches."""
    starts, ends = [start for start, _ in edges], [end for _, end in edges]
    moved = []
    for span in spans:
        first, stop = bisect_right(ends, span.start), bisect_left(starts, span.end)
        if first >= stop:
            raise BadRecord(f"span {span.start}-{span.end} holds only white space")
        moved.append(replace(span, start=first, end=stop))
    return moved


def _onto(spans: list[Span], edges: Edges) -> list[Span]:
    """From the numbers of pieces to code points."""
    return [replace(span, start=edges[span.start][0], end=edges[span.end - 1][1]) for span in spans]


def _plain(text: str) -> str:
    return _LINE_END.sub("\n", text.strip())


def _characters(text: str) -> Edges:
    """Where each character of `_plain(text)` lies in the text."""
    start = len(text) - len(text.lstrip())
    return [match.span() for match in _CHARACTER.finditer(text, start, len(text.rstrip()))]


def _joined(tokens: Sequence[str]) -> Edges:
    starts = accumulate((len(token) + 1 for token in tokens), initial=0)
    return [(start, start + len(token)) for start, token in zip(starts, tokens, strict=False)]


def _found(tokens: Sequence[str], text: str) -> Edges:
    """Where another program's tokens lie in the text, of which they must leave nothing out."""
    edges, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0 or tokenise(text[end:start]):
            raise BadRecord(
                f"its tokens differ from the item's text: "
                f"{shown(token)} where the item has {shown(text[end : end + 30].strip())}"
            )
        end = start + len(token)
        edges.append((start, end))
    if tokenise(text[end:]):
        raise BadRecord(f"its tokens end before the item's {shown(text[end : end + 30].strip())}")
    return edges


def _difference(theirs: str, ours: str) -> str:
    pairs = enumerate(zip(theirs, ours, strict=False))
    at = next((index for index, (a, b) in pairs if a != b), min(len(theirs), len(ours)))
    around = slice(max(at - 10, 0), at + 20)
    return f"{shown(theirs[around])} where the item has {shown(ours[around])}"
