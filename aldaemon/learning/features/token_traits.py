"""Each token's own traits, such as its shape and affixes, as hashes. 0 means absent."""

import unicodedata
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.arrays import Flags, Ints, code_points, join_ranges, offsets_of
from aldaemon.learning.compiled import compiled
from aldaemon.learning.spans.tokens import tokenise
from aldaemon.records import Item

Hashes: TypeAlias = NDArray[np.uint32]


class Trait(IntEnum):
    WORD = 0  # in lower case, with every digit a zero
    SHAPE = 1  # "McCoy-3" is XxXx-9
    OUTLINE = 2  # the shape of each of the first five characters, and the length
    PREFIX_1, PREFIX_2, PREFIX_3, PREFIX_4, PREFIX_5 = 3, 4, 5, 6, 7
    SUFFIX_1, SUFFIX_2, SUFFIX_3, SUFFIX_4, SUFFIX_5 = 8, 9, 10, 11, 12
    POS = 13
    PLACE = 14  # what separates it from the previous token, and whether it may start a sentence
    LINE = 15  # whether its line is in capitals, in title case, or neither
    USUAL_CASE = 16  # this and the rest come from the pool's lexicon
    BROAD_CLASS = 17
    NARROW_CLASS = 18


_AFFIXES = 5
_PREFIXES, _SUFFIXES = int(Trait.PREFIX_1), int(Trait.SUFFIX_1)
_SPELLING = int(Trait.POS)  # the traits before this one follow from the spelling alone
_SENTENCE_ENDS = frozenset('.!?:。！？।؟"“(')


@dataclass
class Tokens:
    """The tokens of several items, concatenated."""

    offsets: Ints
    edges: Ints  # [token, start and end], in the unit of the item's spans
    traits: Hashes  # [token, Trait]
    lower: Flags
    capital: Flags  # capitalised, but not because it starts a sentence or is in a heading

    @classmethod
    def of(cls, items: Sequence[Item]) -> Self:
        words, edges, gaps, offsets = _split(items)
        spellings, numbers = _numbered(words)
        traits = np.zeros((len(words), len(Trait)), np.uint32)
        traits[:, :_SPELLING] = _spelling_traits(spellings)[numbers]
        traits[:, Trait.POS] = _parts_of_speech(items, offsets)

        def each(test: Sequence[bool]) -> Flags:
            return np.array(test, bool)[numbers]

        lower = each([word[:1].islower() for word in spellings])
        upper = each([word[:1].isupper() for word in spellings])
        opens = np.roll(each([word in _SENTENCE_ENDS for word in spellings]), 1) | (gaps == 2)
        traits[:, Trait.PLACE] = 1 + gaps + 3 * opens
        lines = np.cumsum(gaps == 2)
        small = each([word != word.upper() for word in spellings])
        has_lower, has_small = (np.bincount(lines, flags)[lines] > 0 for flags in (lower, small))
        traits[:, Trait.LINE] = 1 + has_lower.astype(np.uint32) + has_small
        return cls(offsets, edges, traits, lower, upper & ~opens & has_lower)


def _split(items: Sequence[Item]) -> tuple[list[str], Ints, Ints, Ints]:
    """Return the words, their edges, the gap before each, and the items' offsets.

    A gap is 0 for none, 1 for a space and 2 for a new line.
    """
    texts = [(item.text or "") if item.tokens is None else "" for item in items]
    found = list(map(tokenise, texts))
    words = [
        item.tokens or [text[start:end] for start, end in edges]
        for item, text, edges in zip(items, texts, found, strict=True)
    ]
    sizes = np.fromiter(map(len, words), np.int64, len(items))
    offsets = offsets_of(sizes)
    edges = join_ranges(np.zeros_like(sizes), sizes)[:, None] + np.arange(2)
    raw = np.repeat(np.array([item.tokens is None for item in items], bool), sizes)
    edges[raw] = np.fromiter(chain.from_iterable(chain.from_iterable(found)), "i8").reshape(-1, 2)
    characters, starts = code_points(texts)
    line_ends = np.flatnonzero((characters == ord("\n")) | (characters == ord("\r")))
    lines = np.searchsorted(line_ends, np.repeat(starts[:-1], sizes) + edges[:, 0])
    gaps = np.where(raw & (edges[:, 0] == np.roll(edges[:, 1], 1)), 0, 1)
    gaps[raw & (lines != np.roll(lines, 1))] = 2
    gaps[offsets[:-1][sizes > 0]] = 2
    return list(chain.from_iterable(words)), edges.astype(np.int32), gaps, offsets


def _numbered(words: list[str]) -> tuple[list[str], Ints]:
    numbers = {word: number for number, word in enumerate(dict.fromkeys(words))}
    return list(numbers), np.fromiter(map(numbers.__getitem__, words), np.int64, len(words))


def _parts_of_speech(items: Sequence[Item], offsets: Ints) -> Hashes:
    sizes = np.diff(offsets)
    tagged = [len(item.pos or ()) == size for item, size in zip(items, sizes.tolist(), strict=True)]
    tags = (item.pos or () for item, fits in zip(items, tagged, strict=True) if fits)
    names, numbers = _numbered(list(chain.from_iterable(tags)))
    hashes = np.zeros(offsets[-1], np.uint32)
    known = np.array([zlib.crc32(name.encode(errors="replace")) | 1 for name in names], np.uint32)
    hashes[np.repeat(np.array(tagged, bool), sizes)] = known[numbers]
    return hashes


def _spelling_traits(spellings: list[str]) -> Hashes:
    normal = [unicodedata.normalize("NFKC", word) for word in spellings]
    characters, offsets = code_points(normal)
    distinct, places = np.unique(characters, return_inverse=True)
    shapes = np.array([_shape(chr(code)) for code in distinct.tolist()], np.uint32)
    folded = np.array([_folded(chr(code)) for code in distinct.tolist()], np.uint32)
    return _hash_spellings(folded[places], shapes[places], offsets)


def _folded(character: str) -> int:
    return ord("0" if character.isdigit() else character.casefold()[0])


def _shape(character: str) -> int:
    category = unicodedata.category(character)
    if category[0] == "N":
        return ord("9")
    if category in ("Lu", "Lt"):
        return ord("X")
    if category == "Ll":
        return ord("x")
    if category[0] in "LM":  # without case, use the script, such as kanji or kana
        return zlib.crc32(unicodedata.name(character, "").partition(" ")[0].encode())
    return ord("☺" if category == "So" else "$" if category == "Sc" else character)


@compiled
def _mixed(state: int, value: int) -> int:
    product = (np.uint64(state) ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
    return int((product + np.uint64(1 << 40)) >> np.uint64(32))


@compiled
def _hash_spellings(folded: Hashes, shapes: Hashes, offsets: Ints) -> Hashes:
    traits = np.zeros((len(offsets) - 1, _SPELLING), np.uint32)
    for row in range(len(traits)):
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        word, suffix, shape, outline = 1, 1, 1, _mixed(1, min(length, 8))
        for step in range(length):
            at = start + step
            word = _mixed(word, folded[at])
            if step == 0 or shapes[at] != shapes[at - 1]:
                shape = _mixed(shape, shapes[at])
            if step < _AFFIXES:
                outline = _mixed(outline, shapes[at])
                suffix = _mixed(suffix, folded[start + length - 1 - step])
                if step < length - 1:
                    traits[row, _PREFIXES + step], traits[row, _SUFFIXES + step] = word, suffix
        traits[row, 0], traits[row, 1], traits[row, 2] = word, shape, outline
    return traits
