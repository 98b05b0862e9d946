"""When two items are the same text, and the id of an item that came without one."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from xxhash import xxh3_64_intdigest

from aldaemon.errors import BadRecord
from aldaemon.records import Annotation, Item

# Soft hyphens, zero-width characters, marks of direction, variation selectors and byte-order marks.
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufe00-\ufe0f\ufeff]"
)
_WIDE_SPACE = re.compile(r"[^\S\x00-\x7f]")
_ASCII_SPACES = bytes(code for code in range(128) if chr(code).isspace())
_PROSE = re.compile(r"(?:[^\W\d_]\S*\s+){2}[^\W\d_]|[\u0e00-\u0e7f\u3040-\u9fff]{6}")


def wording(record: Item | Annotation) -> str | None:
    return record.text if record.tokens is None else " ".join(record.tokens)


def normal_form(text: str) -> str:
    """One spelling for all texts that look the same."""
    if not text.isascii():
        text = _WIDE_SPACE.sub(" ", unicodedata.normalize("NFD", _INVISIBLE.sub("", text)))
    return text.strip().replace("\r\n", "\n")


def letters(text: str) -> bytes:
    """The text without its spaces, which is the same however it is cut into tokens."""
    return (text if text.isascii() else normal_form(text)).encode().translate(None, _ASCII_SPACES)


def shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of the beginning that two texts have in common."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))


def content_digest(record: Item | Annotation) -> int | None:
    """A key that all spellings of a content share, or None if the record brings no content."""
    if record.vector is not None and record.tokens is None:
        content = msgspec.msgpack.encode(record.vector)
    elif (text := wording(record)) is not None:
        content = letters(text)
    else:
        return None
    return xxh3_64_intdigest(content) - 2**63


def looks_the_same(one: Item | Annotation, other: Item | Annotation) -> bool:
    if one.vector is not None or other.vector is not None:
        return one.vector == other.vector
    return normal_form(wording(one) or "") == normal_form(wording(other) or "")


def is_exactly_the_same(one: Item | Annotation, other: Item | Annotation) -> bool:
    """Whether the contents are so alike that offsets into one are valid in the other."""
    return (one.text, one.tokens, one.vector) == (other.text, other.tokens, other.vector)


def has_the_same_words(one: Item | Annotation, other: Item | Annotation) -> bool:
    """Tokens may be cut anywhere, but two texts must agree on where their words end."""
    ours, theirs = wording(one) or "", wording(other) or ""
    if one.tokens is not None or other.tokens is not None:
        return letters(ours) == letters(theirs)
    return bool(ours) and normal_form(ours).split() == normal_form(theirs).split()


@dataclass
class ShapeCheck:
    """Rejects an item whose content is of another kind or length than the pool's first item."""

    like: Item | None = None

    def __call__(self, item: Item) -> None:
        like = self.like = self.like or item
        if (item.vector is None) != (like.vector is None):
            kinds = f"{item.content_kind}, but the pool has {like.content_kind}"
            raise BadRecord(f"this item has {kinds}")
        if item.vector is not None and len(item.vector) != (size := len(like.vector or ())):
            raise BadRecord(f"the vector has {len(item.vector)} numbers; the pool's have {size}")


def prose_fields(item: Item) -> dict[str, str]:
    """The other fields that hold a sentence, such as the reply to the question in `text`."""
    return {
        name: value
        for name, value in item.extra.items()
        if isinstance(value, str) and _PROSE.search(value[:1000])
    }


def stable_id(record: Item | Annotation) -> str:
    """An id that depends on the content alone, so it survives reordering and other formats.

    Users keep these ids, so the way in which they are made must never change.
    """
    if record.tokens is not None:
        content = " ".join(record.tokens).encode()
    elif record.vector is not None:
        content = msgspec.msgpack.encode(record.vector)
    else:
        content = (record.text or "").strip().replace("\r\n", "\n").encode()
    return (
        f"t{xxh3_64_intdigest(content):016x}"  # the letter keeps spreadsheets from seeing a number
    )
