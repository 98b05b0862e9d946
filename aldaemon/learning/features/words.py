"""Word features: sublinear TF-IDF of hashed words and word pairs, in any script."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar, Self

import numpy as np
import regex
from numpy.typing import NDArray

from aldaemon.learning.arrays import Floats, Ints, code_points
from aldaemon.learning.compiled import compiled
from aldaemon.learning.corpus import Block
from aldaemon.learning.features.space import FeatureSpace
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.spans.tokens import UNSPACED_SCRIPTS
from aldaemon.records import Item

_BITS = 20
_WORDS = 1 << (_BITS - 1)  # the columns below this are single words, and the rest are pairs
_WIDTH = _WORDS + (1 << _BITS)

_SEPARATOR, _LETTER, _ALONE = 0, 1, 2
_LAST_CHARACTER = 0x32400  # the end of the CJK extensions

_TEXTS_AT_ONCE = 4096
_UNSEEN_COLUMNS = 1 << 15  # columns shared by the words that were not in the sample


@dataclass
class WordSpace(FeatureSpace):
    """Every word, and each word pair that occurs in two or more sampled texts.

    Rows have unit length. The commonest terms come first, so that their weights stay in the CPU's
    cache.
    """

    form: ClassVar[str] = "words"

    terms: NDArray[np.uint32]
    idf: Floats  # one for each term, then one for the words that were not in the sample

    @classmethod
    def fit(cls, items: Sequence[Item], idf_power: float = 1) -> Self:
        texts_with = np.zeros(_WIDTH, np.int64)
        for start in range(0, len(items), _TEXTS_AT_ONCE):
            texts = [item.display_text for item in items[start : start + _TEXTS_AT_ONCE]]
            texts_with += np.bincount(_count_terms(texts)[1], minlength=_WIDTH)
        terms = np.flatnonzero(texts_with > (np.arange(_WIDTH) >= _WORDS))
        terms = terms[np.argsort(-texts_with[terms], kind="stable")]
        idf = 1 + np.log((1 + len(items)) / (1 + np.append(texts_with[terms], 0)))
        return cls(terms.astype(np.uint32), (idf**idf_power).astype(np.float32))

    def transform(self, items: Sequence[Item], embeddings: Floats | None = None) -> Block:
        starts = range(0, max(len(items), 1), _TEXTS_AT_ONCE)
        return Block(Matrix.stack([self._rows(items[at : at + _TEXTS_AT_ONCE]) for at in starts]))

    def _rows(self, items: Sequence[Item]) -> Matrix:
        counted = _count_terms([item.display_text for item in items])
        return Matrix.of_sparse(
            *_weigh(*counted, self._columns, np.array(self.idf)), len(self.terms) + _UNSEEN_COLUMNS
        )

    @cached_property
    def _columns(self) -> Ints:
        columns = np.full(_WIDTH, -1, np.int32)
        columns[:_WORDS] = len(self.terms) + np.arange(_WORDS) % _UNSEEN_COLUMNS
        columns[self.terms] = np.arange(len(self.terms))
        return columns


@compiled
def _weigh(
    indptr: Ints, terms: NDArray[np.uint32], counts: Floats, columns: Ints, idf: Floats
) -> tuple[Ints, NDArray[np.uint32], Floats]:
    """Turn term counts into TF-IDF rows, overwriting `terms` and `counts`."""
    kept = np.zeros_like(indptr)
    used = 0
    for row in range(len(indptr) - 1):
        squares = np.float32(0)
        for entry in range(indptr[row], indptr[row + 1]):
            column, count = columns[terms[entry]], counts[entry]
            if column >= 0:
                rarity = idf[min(column, len(idf) - 1)]
                weight = rarity if count == 1 else rarity * (1 + np.log(count))
                terms[used], counts[used] = column, weight
                squares += counts[used] ** 2
                used += 1
        for entry in range(kept[row], used):
            counts[entry] /= np.sqrt(squares)
        kept[row + 1] = used
    return kept, terms[:used], counts[:used]


def _count_terms(texts: Sequence[str]) -> tuple[Ints, NDArray[np.uint32], Floats]:
    """Count each text's terms, as a CSR matrix.

    A word is a run of letters and digits. An emoji, a currency sign, `?`, `!` and each character of
    a script without spaces count as words too, so those scripts get character bigrams.
    """
    folded = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
    return _count(*code_points(folded), _character_kinds())


@cache
def _character_kinds() -> NDArray[np.uint8]:
    every = np.arange(_LAST_CHARACTER, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    kinds = np.full(_LAST_CHARACTER + 1, _SEPARATOR, np.uint8)
    for kind, pattern in (
        (_LETTER, r"[\p{L}\p{N}\p{M}]+"),
        (_ALONE, rf"[?!\p{{Sc}}\p{{So}}{UNSPACED_SCRIPTS}]+"),
        (_SEPARATOR, r"\p{Variation_Selector}+"),
    ):
        for match in regex.finditer(pattern, every):
            kinds[match.start() : match.end()] = kind
    return kinds


@compiled
def _hash_words(
    text: NDArray[np.uint32], kinds: NDArray[np.uint8], words: NDArray[np.uint64]
) -> int:
    """Hash each word's code points with FNV-1a, and return the number of words."""
    count, previous = 0, _SEPARATOR
    for character in text:
        kind = kinds[min(character, _LAST_CHARACTER)]
        if kind != _SEPARATOR:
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
    # These are large, but only the pages that are written to take memory.
    indices = np.empty(2 * len(characters), np.uint32)
    counts = np.empty(2 * len(characters), np.float32)
    words = np.empty(len(characters), np.uint64)
    last_entry = np.zeros(_WIDTH, np.uint32)  # 1 + where each term was last stored
    used = 0
    for row in range(len(offsets) - 1):
        length = _hash_words(characters[offsets[row] : offsets[row + 1]], kinds, words)
        for term in range(2 * length - 1):
            key = words[term // 2]
            if term % 2:
                key = key * np.uint64(0xFF51AFD7ED558CCD) + words[term // 2 + 1]
            column = (key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - _BITS)
            column = column + np.uint64(_WORDS) if term % 2 else column >> np.uint64(1)
            if last_entry[column] > indptr[row]:
                counts[last_entry[column] - 1] += 1
            else:
                indices[used], counts[used] = column, 1
                used += 1
                last_entry[column] = used
        indptr[row + 1] = used
    return indptr, indices[:used].copy(), counts[:used].copy()
