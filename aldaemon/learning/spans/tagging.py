"""Encoding spans as one class for each token: outside, or a span's first, inner, last or only.

A *kind* of span is a label with its level. Class 0 is outside, and the four classes of kind k start
at 1 + 4k. Spans can therefore be read from the classes without knowing where items end.
"""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.arrays import Ints, join_ranges
from aldaemon.records import Span

if TYPE_CHECKING:
    from aldaemon.learning.corpus import Block

Kind: TypeAlias = tuple[str, str | None]

POSITIONS = 4
FIRST, INNER, LAST, ONLY = range(POSITIONS)


class Mentions(NamedTuple):
    """Spans in order and without overlaps: each one's first and last token in a block, and kind."""

    first: Ints
    last: Ints
    kind: Ints

    def shared_with(self, other: "Mentions") -> NDArray[np.bool_]:
        """Mark the mentions that `other` has too."""
        if not len(other.first):
            return np.zeros(len(self.first), bool)
        at = np.minimum(np.searchsorted(other.first, self.first), len(other.first) - 1)
        same: NDArray[np.bool_] = np.all(np.array(other)[:, at] == np.array(self), axis=0)
        return same


def class_names(kinds: Iterable[Kind]) -> tuple[str, ...]:
    """Return names such as `B-PER`, or `B-["person", "named"]` for a kind with a level."""
    names = sorted(
        label if level is None and not label.startswith("[") else json.dumps([label, level])
        for label, level in kinds
    )
    return ("O", *(f"{position}-{name}" for name in names for position in "BIES"))


def kinds_of(classes: Sequence[str]) -> list[Kind]:
    names = (name[2:] for name in classes[1::POSITIONS])
    return [tuple(json.loads(name)) if name.startswith("[") else (name, None) for name in names]


def mentions_of_classes(classes: NDArray[Any]) -> Mentions:
    tokens = np.flatnonzero(classes)
    kind, position = np.divmod(classes[tokens].astype(np.int64) - 1, POSITIONS)
    opens, closes = (position == FIRST) | (position == ONLY), position >= LAST
    return Mentions(tokens[opens], tokens[closes], kind[opens])


def classes_of_mentions(mentions: Mentions, tokens: int) -> Ints:
    """The tokens of a mention whose kind is -1 get the class -1."""
    first, last, kind = mentions
    base = 1 + POSITIONS * kind
    classes = np.zeros(tokens, np.int64)
    classes[join_ranges(first, last + 1)] = np.repeat(base + INNER, last + 1 - first)
    classes[first] = base + FIRST
    classes[last] = base + np.where(first == last, ONLY, LAST)
    classes[join_ranges(first[kind < 0], last[kind < 0] + 1)] = -1
    return classes


def mentions_of_spans(
    block: "Block", answers: Sequence[Sequence[Span]], kinds: Sequence[Kind]
) -> Mentions:
    """Widen each span to whole tokens. Where spans then overlap, keep the longest."""
    assert block.layout is not None
    numbers = {kind: number for number, kind in enumerate(kinds)}
    found = [
        (item, span.start, span.end, numbers.get((span.label, span.level), -1))
        for item, spans in enumerate(answers)
        for span in spans
    ]
    item, start, end, kind = np.array(found, np.int64).reshape(-1, 4).T
    # With the item's number in the high bits, one search serves the whole block.
    owner = block.owners << 32
    first = np.searchsorted(owner + block.layout[:, 1], (item << 32) + start, side="right")
    last = np.searchsorted(owner + block.layout[:, 0], (item << 32) + end) - 1
    kept = np.flatnonzero(first <= last)
    if np.any(first[kept][1:] <= last[kept][:-1]):
        kept = _longest(first, last, kept, len(owner))
    return Mentions(first[kept], last[kept], kind[kept])


def _longest(first: Ints, last: Ints, candidates: Ints, tokens: int) -> Ints:
    taken, kept = np.zeros(tokens, bool), []
    for span in candidates[np.lexsort((first[candidates], (first - last)[candidates]))]:
        covered = taken[first[span] : last[span] + 1]
        if not covered.any():
            covered[:] = True
            kept.append(span)
    return np.array(sorted(kept, key=first.__getitem__), np.int64)


def spans_of_mentions(
    block: "Block", mentions: Mentions, kinds: Sequence[Kind]
) -> list[tuple[Span, ...]]:
    """Return each item's spans, in its own offsets."""
    assert block.layout is not None and block.offsets is not None
    starts, ends = block.layout[mentions.first, 0], block.layout[mentions.last, 1]
    found = zip(starts.tolist(), ends.tolist(), mentions.kind.tolist(), strict=True)
    spans = [Span(start, end, *kinds[kind]) for start, end, kind in found]
    edges = np.searchsorted(mentions.first, block.offsets).tolist()
    return [tuple(spans[edges[item] : edges[item + 1]]) for item in range(len(block))]
