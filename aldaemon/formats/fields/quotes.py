"""Places spans on a text, using the words that a file quotes for each of them."""

import html
import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, product
from operator import eq
from typing import NamedTuple, TypeAlias
from unicodedata import normalize

from msgspec.structs import replace

from aldaemon.errors import BadRecord, short_repr
from aldaemon.formats.fields.offsets import in_own_units
from aldaemon.formats.fields.values import span_of
from aldaemon.formats.options import KnownItems
from aldaemon.records import Annotation, Item, Span

Place: TypeAlias = tuple[int, int]

# Each search goes through the whole text, so their number is limited.
MOST_SEARCHES = 1000
# Label Studio quotes a line end as a backslash and a letter.
_GAP = re.compile(r"(?:[\s\u200b\ufeff]|\\[nr])+")
_MARKUP = re.compile(r"(<[!/A-Za-z][^<>]*>)|&#?\w{1,32};|.", re.DOTALL)


class Quote(NamedTuple):
    span: Span
    words: str | None
    in_pieces: bool = False  # Such a span must not be matched to the same words elsewhere.


class Misquoted(BadRecord):
    def __init__(self, quote: Quote, text: str, times: int = 0) -> None:
        start, end = quote.span.start, quote.span.end
        cause = (
            f"the text at {start}-{end} is {short_repr(text[start:end])}, not "
            f"{short_repr(quote.words)}"
        )
        if quote.in_pieces:
            cause = "the span is in separate pieces, which a project cannot hold"
        elif times > 1:
            cause += f", which is in the text {times} times; correct the span's offsets"
        else:
            cause += "; correct the span, or give the text that it was marked in"
        super().__init__(cause)
        self.quote = quote


def quote_of(value: object) -> Quote:
    words = value.get("text") if isinstance(value, dict) else None
    return Quote(span_of(value), words if isinstance(words, str) and words else None)


def marked_item(annotation: Annotation, known: KnownItems | None) -> Item | None:
    """Return the annotation's own content as an item, or else the item that has its id."""
    if annotation.text is not None or annotation.tokens is not None:
        return Item("", annotation.text, annotation.tokens)
    if known is None or annotation.id is None:
        return None
    if (item := known.with_id(annotation.id)) is None:
        raise BadRecord(
            f"no item has the id {short_repr(annotation.id)}, so the words of its spans cannot be "
            "found; give its text too"
        )
    return item


def placed_on(item: Item, quotes: Sequence[Quote]) -> list[Span]:
    """Place spans whose offsets should be in the item's own unit: code points or tokens."""
    if item.tokens is not None and all(
        words is None or _alike("".join(item.tokens[span.start : span.end]), words)
        for span, words, _ in quotes
    ):
        return list(dict.fromkeys(quote.span for quote in quotes))
    return in_own_units(item, placed(quotes, item.display_text))


def placed(quotes: Sequence[Quote], text: str) -> list[Span]:
    """Return the spans in code points, each lying on its quoted words.

    A word may occur twice, so a way of counting offsets that fits all the spans is preferred.
    Otherwise each span is placed by any way that fits it, or at the only occurrence of its words.
    """
    given = [(quote.span.start, quote.span.end) for quote in quotes]
    found = given
    if not all(_holds(text, *pair, eq) for pair in zip(given, quotes, strict=True)):
        countings = list(dict.fromkeys(_countings(given, text)))
        found = _common_counting(quotes, countings, text) or _one_by_one(quotes, countings, text)
    pairs = zip(quotes, found, strict=True)
    return list(dict.fromkeys(replace(q.span, start=start, end=end) for q, (start, end) in pairs))


def placed_in_html(quotes: Sequence[Quote], source: str) -> list[Span]:
    """Place spans whose offsets and words refer to the page as a browser shows it."""
    shown_parts, starts, ends = [], array("q"), array("q")
    for match in _MARKUP.finditer(source):
        shown_parts.append(part := "" if match[1] else html.unescape(match[0]))
        starts.extend([match.start()] * len(part))
        ends.extend([match.end()] * len(part))
    if not all(quote.words for quote in quotes):
        raise BadRecord("a HyperText region does not quote its words, so it cannot be placed")
    spans = placed(quotes, "".join(shown_parts))
    return [replace(span, start=starts[span.start], end=ends[span.end - 1]) for span in spans]


def places(words: str, text: str) -> list[Place]:
    """Find the words as whole words, or else anywhere, since some scripts have no spaces."""
    for first, rest in _patterns(words):
        # Putting a character before the lookbehind makes the search many times faster.
        for pattern in (rf"{first}(?<!\w.){rest}(?!\w)", first + rest):
            if found := [match.span() for match in re.finditer(pattern, text, re.DOTALL)]:
                return found
    return []


def _patterns(words: str) -> Iterator[tuple[str, str]]:
    """Match the words exactly first, and then with any spacing and either form of accents."""
    yield re.escape(words[:1]), re.escape(words[1:])
    for spelling in dict.fromkeys((normalize("NFC", words), normalize("NFD", words))):
        if spaced := _GAP.sub(" ", spelling).strip():
            yield re.escape(spaced[0]), r"\s+".join(map(re.escape, spaced[1:].split(" ")))


def _alike(found: str, words: str) -> bool:
    return normalize("NFC", _GAP.sub("", found)) == normalize("NFC", _GAP.sub("", words))


def _holds(text: str, place: Place, quote: Quote, same: Callable[[str, str], bool]) -> bool:
    if quote.words is None:
        return place[0] >= 0 and place[0] <= place[1]
    start, end = place
    near_in_length = 0 <= start < end <= min(len(text), start + 8 * len(quote.words) + 1000)
    return near_in_length and same(text[start:end], quote.words)


def _countings(given: Sequence[Place], text: str) -> Iterator[tuple[Place, ...]]:
    """Yield the places in code points for each way in which programs count, ours first."""
    # Programs count code points, UTF-16 units or bytes, and count a line end as one or two.
    units = [None] if text.isascii() else [None, "utf-16-le", "utf-8"]
    line_ends = [{}, {"\r": 0}] if "\r\n" in text else [{}, {"\n": 2}] if "\n" in text else [{}]
    characters = set(text)
    for unit, line_end in product(units, line_ends):
        size = len("a".encode(unit or "ascii"))
        widths = {char: len(char.encode(unit)) // size if unit else 1 for char in characters}
        before = array("q", accumulate(map((widths | line_end).__getitem__, text), initial=0))
        for byte_order_mark in (0, -1 if text.startswith("\ufeff") else 1):
            yield tuple(
                (_index(before, start - byte_order_mark), _index(before, end - byte_order_mark))
                for start, end in given
            )


def _index(before: Sequence[int], offset: int) -> int:
    at = bisect_left(before, offset)
    return at if at < len(before) and before[at] == offset else -1


def _common_counting(
    quotes: Sequence[Quote], countings: Sequence[tuple[Place, ...]], text: str
) -> list[Place] | None:
    for same in (eq, _alike):
        suiting = [
            counting
            for counting in countings
            if all(_holds(text, *pair, same) for pair in zip(counting, quotes, strict=True))
        ]
        if len(suiting) == 1 or countings[0] in suiting:
            return list(suiting[0])
    return None


def _one_by_one(
    quotes: Sequence[Quote], countings: Sequence[tuple[Place, ...]], text: str
) -> list[Place]:
    found = []
    for quote, *counted in zip(quotes, *countings, strict=True):
        if quote.words is None:
            raise BadRecord(
                "some offsets do not hold their quoted words, so those of the span "
                f"{quote.span.start}-{quote.span.end}, which quotes none, cannot be trusted"
            )
        suiting = list(dict.fromkeys(at for at in counted if _holds(text, at, quote, _alike)))
        if counted[0] in suiting:
            suiting = counted[:1]
        elif len(suiting) != 1 and not quote.in_pieces and len(quotes) <= MOST_SEARCHES:
            suiting = places(quote.words, text)
        if len(suiting) != 1:
            raise Misquoted(quote, text, len(suiting))
        found.append(suiting[0])
    return found
