"""Token features for spans: hashes of a token's own traits, its neighbours' and combinations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self, TypeAlias

import numpy as np

from aldaemon.learning.arrays import Floats, Ints, State
from aldaemon.learning.compiled import compiled
from aldaemon.learning.corpus import Block
from aldaemon.learning.features.lexicon import Lexicon
from aldaemon.learning.features.space import FeatureSpace
from aldaemon.learning.features.token_traits import Hashes, Tokens, Trait
from aldaemon.learning.matrix import Matrix
from aldaemon.records import Item

# A column's number modulo VIEWS says whether it describes the token, its neighbours or both. A
# committee's members can be given different views.
INSIDE, OUTSIDE, BOTH = range(3)
VIEWS = 3

_BITS = 23
_SPARE_COLUMNS = 1 << 16  # for spellings that were not in the sample
_SAMPLE_CHARACTERS = 12_000_000  # about two million words
_CHARACTERS_AT_ONCE = 500_000

Part: TypeAlias = tuple[Trait, int]  # a trait, and its token's position relative to this one


def _at(trait: Trait, *places: int) -> list[Part]:
    return [(trait, place) for place in places]


def _each(trait: Trait, *places: int) -> list[list[Part]]:
    return [[(trait, place)] for place in places]


# The features for selecting single tokens: Vlachos's window of words and parts of speech, with
# spelling and case added.
_WINDOW: list[list[Part]] = [
    *_each(Trait.WORD, -2, -1, 0, 1, 2),
    *_each(Trait.POS, -2, -1, 0, 1, 2),
    *_each(Trait.SHAPE, -1, 0, 1),
    *(_at(affix, 0) for affix in (Trait.PREFIX_3, Trait.SUFFIX_2, Trait.SUFFIX_3)),
    _at(Trait.POS, -1, 0),
    _at(Trait.POS, 0, 1),
    _at(Trait.SHAPE, -1, 0, 1),
    [(Trait.USUAL_CASE, 0), (Trait.SHAPE, 0)],
    [(Trait.PLACE, 0), (Trait.PLACE, 1), (Trait.LINE, 0), (Trait.SHAPE, 0)],
]
_FULL: list[list[Part]] = [
    *_WINDOW,
    _at(Trait.OUTLINE, 0),
    *(_at(affix, 0) for affix in (Trait.PREFIX_1, Trait.PREFIX_2, Trait.PREFIX_4, Trait.PREFIX_5)),
    *(_at(affix, 0) for affix in (Trait.SUFFIX_1, Trait.SUFFIX_4, Trait.SUFFIX_5)),
    *_each(Trait.SUFFIX_3, -1, 1),
    *_each(Trait.NARROW_CLASS, -1, 0, 1),
    *_each(Trait.BROAD_CLASS, -2, -1, 0, 1, 2),
    _at(Trait.WORD, -1, 0),
    _at(Trait.WORD, 0, 1),
    _at(Trait.SHAPE, -2, -1, 0),
    _at(Trait.SHAPE, 0, 1, 2),
    [(Trait.WORD, 0), (Trait.SHAPE, 0)],
    [(Trait.WORD, -1), (Trait.SHAPE, 0)],
    [(Trait.WORD, 1), (Trait.SHAPE, 0)],
]


@dataclass
class TokenSpace(FeatureSpace):
    """Hashed features that all have the same value, in rows of at most unit length."""

    form: ClassVar[str] = "tokens"

    # The templates are stored, so that a later release cannot change a running project's features.
    templates: Ints  # [template, part, trait and position]; unused parts have the trait -1
    lexicon: Lexicon
    hashes: Hashes  # the features seen twice in the sample, commonest first for the CPU's cache
    value: float

    @classmethod
    def fit(cls, items: Sequence[Item], unit: str = "sentence") -> Self:
        chosen = _WINDOW if unit == "token" else _FULL
        tokens = Tokens.of(next(_runs(items, _SAMPLE_CHARACTERS)))
        lexicon = Lexicon.fit(tokens)
        lexicon.describe(tokens)
        templates = np.full((len(chosen), max(map(len, chosen)), 2), -1, np.int64)
        for number, parts in enumerate(chosen):
            templates[number, : len(parts)] = parts
        counts = _count(tokens.traits, tokens.offsets, templates)
        repeated = np.flatnonzero(counts >= 2)
        hashes = repeated[np.argsort(-counts[repeated], kind="stable")].astype(np.uint32)
        per_token = max(int(counts.sum()) / max(len(tokens.traits), 1), 1)
        return cls(templates, lexicon, hashes, per_token**-0.5)

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**{**state, "lexicon": Lexicon(**state["lexicon"])})

    def transform(self, items: Sequence[Item], embeddings: Floats | None = None) -> Block:
        return Block.stack([self._block(run) for run in _runs(items, _CHARACTERS_AT_ONCE)])

    def _block(self, items: Sequence[Item]) -> Block:
        tokens = Tokens.of(items)
        self.lexicon.describe(tokens)
        templates, known = np.array(self.templates), len(self.hashes)
        indptr, indices = _rows(
            tokens.traits, tokens.offsets, templates, _views(templates), self._ranks, known
        )
        values = np.full(len(indices), self.value, np.float32)
        matrix = Matrix.of_sparse(indptr, indices, values, VIEWS * (known + _SPARE_COLUMNS))
        return Block(matrix, tokens.offsets, tokens.edges)

    @cached_property
    def _ranks(self) -> Ints:
        ranks = np.full(1 << _BITS, -1, np.int32)
        ranks[self.hashes] = np.arange(len(self.hashes))
        return ranks


def least_sure_words(block: Block, confidence: Floats) -> Ints:
    """Return a number that stands for the word of each item's least confident token."""
    assert block.offsets is not None
    return _least_sure_words(block.offsets, confidence, block.matrix.indptr, block.matrix.indices)


@compiled
def _least_sure_words(offsets: Ints, confidence: Floats, indptr: Ints, indices: Hashes) -> Ints:
    words = np.full(len(offsets) - 1, -1, np.int64)
    for item in range(len(words)):
        if offsets[item] < offsets[item + 1]:
            token = offsets[item] + np.argmin(confidence[offsets[item] : offsets[item + 1]])
            for entry in range(indptr[token], indptr[token + 1]):
                if indices[entry] % VIEWS == INSIDE:  # the first such template is the word itself
                    words[item] = indices[entry]
                    break
    return words


def _views(templates: Ints) -> Ints:
    used, own = templates[:, :, 0] >= 0, templates[:, :, 1] == 0
    inside, outside = (used & own).any(axis=1), (used & ~own).any(axis=1)
    return np.where(inside & outside, BOTH, np.where(inside, INSIDE, OUTSIDE))


def _runs(items: Sequence[Item], characters: int) -> Iterator[Sequence[Item]]:
    """Split the items into one or more runs of about this many characters, to limit memory."""
    start = length = 0
    for number, item in enumerate(items):
        if length >= characters:
            yield items[start:number]
            start, length = number, 0
        length += 6 * len(item.tokens) if item.tokens else len(item.text or "")
    yield items[start:]


@compiled
def _hash_token(
    traits: Hashes, start: int, stop: int, token: int, templates: Ints, hashes: Ints
) -> None:
    """Fill in a hash for each template, or -1 where a trait that it needs is absent."""
    for number in range(len(templates)):
        key, present = np.uint64(number + 1) << np.uint64(32), True
        for part in range(templates.shape[1]):
            trait, at = templates[number, part, 0], token + templates[number, part, 1]
            if trait < 0:
                break
            if start <= at < stop:
                value = np.uint64(traits[at, trait])
                present &= value != 0
            else:  # past the item's edge
                value = np.uint64(0xFFFFFFFF)
                present &= traits[token, trait] != 0
            key = (key ^ value) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(29)
        key *= np.uint64(0xFF51AFD7ED558CCD)
        hashes[number] = np.int64(key >> np.uint64(64 - _BITS)) if present else -1


@compiled
def _count(traits: Hashes, offsets: Ints, templates: Ints) -> Ints:
    counts, hashes = np.zeros(1 << _BITS, np.int32), np.empty(len(templates), np.int64)
    for item in range(len(offsets) - 1):
        for token in range(offsets[item], offsets[item + 1]):
            _hash_token(traits, offsets[item], offsets[item + 1], token, templates, hashes)
            for key in hashes:
                if key >= 0:
                    counts[key] += 1
    return counts


@compiled
def _rows(
    traits: Hashes, offsets: Ints, templates: Ints, views: Ints, ranks: Ints, known: int
) -> tuple[Ints, Hashes]:
    indptr, hashes = np.zeros(len(traits) + 1, np.int64), np.empty(len(templates), np.int64)
    indices = np.empty(len(traits) * len(templates), np.uint32)
    used = 0
    for item in range(len(offsets) - 1):
        for token in range(offsets[item], offsets[item + 1]):
            _hash_token(traits, offsets[item], offsets[item + 1], token, templates, hashes)
            for number, key in enumerate(hashes):
                if key >= 0 and (ranks[key] >= 0 or views[number] == INSIDE):
                    rank = ranks[key] if ranks[key] >= 0 else known + key % _SPARE_COLUMNS
                    indices[used] = VIEWS * rank + views[number]
                    used += 1
            indptr[token + 1] = used
    return indptr, indices[:used]
