"""Aligning an annotation's spans with its item, whose spacing or tokens may be different."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeAlias

from msgspec.structs import replace

from aldaemon.errors import BadRecord, short_repr
from aldaemon.identity import letters, shared_start
from aldaemon.learning.spans.iob import spans_of_tags
from aldaemon.learning.spans.tokens import tokenise
from aldaemon.records import Annotation, Item, Span

Edges: TypeAlias = Sequence[tuple[int, int]]  # where each piece of a text starts and ends


def anchored(annotation: Annotation, item: Item) -> list[Span]:
    """Return the spans in the item's own offsets. Raises BadRecord if they cannot be placed."""
    text = item.display_text if item.tokens != [] else ""
    tagged_tokens = annotation.spans is None and annotation.tokens is not None
    if not tagged_tokens and annotation.text is not None:
        _check_same_letters("its text differs from the item's", annotation.text, text)
    if annotation.spans is not None and annotation.text is not None:
        spans = _within(annotation.spans, len(annotation.text), "characters")
        spans = _moved(spans, annotation.text, text)
    elif annotation.spans is not None and annotation.tokens is None and item.tokens is None:
        spans = _within(annotation.spans, len(text), "characters")
    elif item.tokens is not None and annotation.tokens in (None, item.tokens):
        return _by_token(annotation, len(item.tokens))
    elif annotation.tokens is None:
        edges: Edges = tokenise(text)
        spans = _to_characters(_by_token(annotation, len(edges)), edges)
    else:
        joined, edges = " ".join(annotation.tokens), _joined(annotation.tokens)
        _check_same_letters("its tokens differ from the item's text", joined, text)
        spans = _moved(_to_characters(_by_token(annotation, len(edges)), edges), joined, text)
    return spans if item.tokens is None else _to_pieces(spans, _joined(item.tokens))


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


def _to_pieces(spans: list[Span], edges: Edges) -> list[Span]:
    """Convert character offsets to the indices of the pieces that each span touches."""
    starts, ends = [start for start, _ in edges], [end for _, end in edges]
    moved = []
    for span in spans:
        first, stop = bisect_right(ends, span.start), bisect_left(starts, span.end)
        if first >= stop:
            raise BadRecord(f"span {span.start}-{span.end} holds only white space")
        moved.append(replace(span, start=first, end=stop))
    return moved


def _to_characters(spans: list[Span], edges: Edges) -> list[Span]:
    """Convert the indices of pieces to character offsets."""
    return [replace(span, start=edges[span.start][0], end=edges[span.end - 1][1]) for span in spans]


def _moved(spans: list[Span], theirs: str, ours: str) -> list[Span]:
    """Move spans from one text to another that has the same letters."""
    return (
        spans
        if theirs == ours
        else _to_characters(_to_pieces(spans, _letters(theirs)), _letters(ours))
    )


def _letters(text: str) -> Edges:
    """Return the character that each byte of `letters(text)` comes from."""
    return [(at, at + 1) for at, character in enumerate(text) for _ in letters(character)]


def _joined(tokens: Sequence[str]) -> Edges:
    starts = accumulate((len(token) + 1 for token in tokens), initial=0)
    return [(start, start + len(token)) for start, token in zip(starts, tokens, strict=False)]


def _check_same_letters(complaint: str, theirs: str, ours: str) -> None:
    if theirs == ours or (their_letters := letters(theirs)) == (our_letters := letters(ours)):
        return
    same = shared_start(their_letters, our_letters)
    found, expected = (_from_letter(text, same) for text in (theirs, ours))
    raise BadRecord(
        f"{complaint}, so its spans cannot be placed: {found} where the item has {expected}"
    )


def _from_letter(text: str, number: int) -> str:
    edges = _letters(text)
    at = edges[number][0] if number < len(edges) else len(text)
    return short_repr(text[max(at - 10, 0) : at + 20])
