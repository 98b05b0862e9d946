"""Sublinear TF-IDF of words and word pairs, in rows of unit length."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.arrays import Floats, Ints, State
from aldaemon.learning.compiled import compiled
from aldaemon.learning.corpus import Block
from aldaemon.learning.features.terms import WIDTH, WORDS, count_terms
from aldaemon.learning.matrix import Matrix
from aldaemon.records import Item

_TEXTS_AT_ONCE = 4096
_OVERFLOW = 1 << 15  # columns shared by the words that the sample did not have


@dataclass
class WordSpace:
    """Every word, and the pairs in two or more sampled texts.

    The commonest terms come first, so that their weights stay in cache.
    """

    form: ClassVar[str] = "words"

    terms: NDArray[np.uint32]
    idf: Floats  # for each term, and last for the words that the sample did not have

    @classmethod
    def fit(cls, items: Sequence[Item], idf_power: float = 1) -> Self:
        texts_with = np.zeros(WIDTH, np.int64)
        for start in range(0, len(items), _TEXTS_AT_ONCE):
            texts = [item.display_text for item in items[start : start + _TEXTS_AT_ONCE]]
            texts_with += np.bincount(count_terms(texts)[1], minlength=WIDTH)
        terms = np.flatnonzero(texts_with > (np.arange(WIDTH) >= WORDS))
        terms = terms[np.argsort(-texts_with[terms], kind="stable")]
        idf = 1 + np.log((1 + len(items)) / (1 + np.append(texts_with[terms], 0)))
        return cls(terms.astype(np.uint32), (idf**idf_power).astype(np.float32))

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(**state)

    def state(self) -> State:
        return {"terms": self.terms, "idf": self.idf}

    def transform(self, items: Sequence[Item], embeddings: Floats | None = None) -> Block:
        starts = range(0, max(len(items), 1), _TEXTS_AT_ONCE)
        return Block(Matrix.stack([self._rows(items[at : at + _TEXTS_AT_ONCE]) for at in starts]))

    def _rows(self, items: Sequence[Item]) -> Matrix:
        counted = count_terms([item.display_text for item in items])
        return Matrix.of_sparse(
            *_weigh(*counted, self._columns, np.array(self.idf)), len(self.terms) + _OVERFLOW
        )

    @cached_property
    def _columns(self) -> Ints:
        columns = np.full(WIDTH, -1, np.int32)
        columns[:WORDS] = len(self.terms) + np.arange(WORDS) % _OVERFLOW
        columns[self.terms] = np.arange(len(self.terms))
        return columns


@compiled
def _weigh(
    indptr: Ints, terms: NDArray[np.uint32], counts: Floats, columns: Ints, idf: Floats
) -> tuple[Ints, NDArray[np.uint32], Floats]:
    """Overwrites `terms` and `counts`."""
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
