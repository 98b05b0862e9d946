"""Cutting a source's records into portions that fit in memory, however large or bad they are."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias, TypeVar

import msgspec

from aldaemon.config.limits import MEBIBYTE
from aldaemon.records import Annotation, Rejection

Entry: TypeAlias = tuple[int, Annotation] | Rejection
Part = TypeVar("Part")

MOST_UNREADABLE_RECORDS = 50_000
MOST_PARTS = 5000
_PORTION_BYTES = 8 * MEBIBYTE
_BYTES_FOR_EACH_OBJECT = 64


def portions(parts: Iterable[Part], weigh: Callable[[Part], int]) -> Iterator[list[Part]]:
    portion: list[Part] = []
    size = 0
    for part in parts:
        portion.append(part)
        size += weigh(part)
        if len(portion) >= MOST_PARTS or size >= _PORTION_BYTES:
            yield portion
            portion, size = [], 0
    if portion:
        yield portion


def weight(entry: Entry) -> int:
    """Roughly the bytes that it takes in memory."""
    if isinstance(entry, Rejection):
        return len(entry.record)
    one = entry[1]
    content, answer = one.tokens or one.vector or (), one.tags or one.spans or one.labels or ()
    size = len(one.text or "") + _BYTES_FOR_EACH_OBJECT * (len(content) + len(answer))
    return size + len(msgspec.json.encode(one.extra)) if one.extra else size


def until_hopeless(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Give up on a file or stream entry that is plainly not annotations."""
    unreadable = 0
    for entry in entries:
        if (
            isinstance(entry, Rejection)
            and (unreadable := unreadable + 1) > MOST_UNREADABLE_RECORDS
        ):
            cause = (
                f"more than the limit of {MOST_UNREADABLE_RECORDS:,} records cannot be read, "
                "so nothing was read from here on"
            )
            yield Rejection(entry.line, cause)
            return
        yield entry
