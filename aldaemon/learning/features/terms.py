"""Texts to hashed words and word pairs, in one pass and in any script."""

import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from aldaemon.learning.arrays import Floats, Ints, offsets_of
from aldaemon.learning.compiled import compiled

_BITS = 20
WORDS = 1 << (_BITS - 1)  # the columns below this are single words, and the rest are pairs
WIDTH = WORDS + (1 << _BITS)

_GAP, _LETTER, _ALONE = 0, 1, 2
_LAST_CHARACTER = 0x32400  # the end of the CJK extensions
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"


def count_terms(texts: Sequence[str]) -> tuple[Ints, NDArray[np.uint32], Floats]:
    """Compressed sparse rows of term counts.

    A word is a run of letters and digits. An emoji, a currency sign, `?`, `!` and each character
    of a script without spaces is a word alone, so the pairs give character bigrams there.
    """
    folded = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
    characters = np.frombuffer("".join(folded).encode("utf-32-le", "replace"), np.uint32)
    offsets = offsets_of(np.fromiter(map(len, folded), np.int64, len(folded)))
    return _count(characters, offsets, _character_kinds())


@cache
def _character_kinds() -> NDArray[np.uint8]:
    every = np.arange(_LAST_CHARACTER, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    kinds = np.full(_LAST_CHARACTER + 1, _GAP, np.uint8)
    for kind, pattern in (
        (_LETTER, r"[\p{L}\p{N}\p{M}]+"),
        (_ALONE, rf"[?!\p{{Sc}}\p{{So}}{_UNSPACED}]+"),
        (_GAP, r"\p{Variation_Selector}+"),
    ):
        for match in regex.finditer(pattern, every):
            kinds[match.start() : match.end()] = kind
    return kinds


@compiled
def _hash_words(
    text: NDArray[np.uint32], kinds: NDArray[np.uint8], words: NDArray[np.uint64]
) -> int:
    """FNV-1a over each word's code points."""
    count, previous = 0, _GAP
    for character in text:
        kind = kinds[min(character, _LAST_CHARACTER)]
        if kind != _GAP:
            if kind == _ALONE or previous != _LETTER:
                words[count] = np.uint64(0xCBF29CE484222325)
                count += 1
            words[count - 1] = (words[count - 1] ^ np.uint64(character)) * np.uint64(0x100000001B3)
        previous = kind
    return count


@compiled
def _count(
    characters: NDArray[np.uint32], offsets: Ints, kinds: NDArray[np.uint8]
) -> tuple[Ints, NDArray[np.uint32], Floats]:
    indptr = np.zeros(len(offsets), np.int64)
    # Only the pages that are written to take memory.
    indices = np.empty(2 * len(characters), np.uint32)
    counts = np.empty(2 * len(characters), np.float32)
    words = np.empty(len(characters), np.uint64)
    last_entry = np.zeros(WIDTH, np.uint32)  # 1 + where each term was last stored
    used = 0
    for row in range(len(offsets) - 1):
        length = _hash_words(characters[offsets[row] : offsets[row + 1]], kinds, words)
        for term in range(2 * length - 1):
            key = words[term // 2]
            if term % 2:
                key = key * np.uint64(0xFF51AFD7ED558CCD) + words[term // 2 + 1]
            column = (key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - _BITS)
            column = column + np.uint64(WORDS) if term % 2 else column >> np.uint64(1)
            if last_entry[column] > indptr[row]:
                counts[last_entry[column] - 1] += 1
            else:
                indices[used], counts[used] = column, 1
                used += 1
                last_entry[column] = used
        indptr[row + 1] = used
    return indptr, indices[:used].copy(), counts[:used].copy()
