"""What the unlabelled pool shows about each word: its usual case, and its word classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.arrays import Ints, Stored, offsets_of
from aldaemon.learning.compiled import compiled
from aldaemon.learning.features.token_traits import Hashes, Tokens, Trait

# Rarer words are treated as unknown, so that training meets unknown words as prediction will.
LEAST_COUNT = 2
_CLASSES = (24, 128)
_PASSES = 4


@dataclass
class Lexicon(Stored):
    words: Hashes  # ascending
    traits: NDArray[np.uint8]  # a row for each word, then one for unknown words; from USUAL_CASE on

    @classmethod
    def fit(cls, tokens: Tokens) -> Self:
        words, numbers, counts = np.unique(
            tokens.traits[:, Trait.WORD], return_inverse=True, return_counts=True
        )
        known = counts >= LEAST_COUNT
        lower, capital = (
            np.bincount(numbers, flags, len(words)) for flags in (tokens.lower, tokens.capital)
        )
        traits = np.zeros((len(words) + 1, 1 + len(_CLASSES)), np.uint8)
        share = lower / np.maximum(lower + capital, 1)
        traits[:-1, 0] = np.where(lower + capital, 2 + np.digitize(share, (0.01, 0.5, 0.95)), 1)
        traits[-1, 0] = 6
        # Unknown words are replaced by their shape, and one extra word marks the items' boundaries.
        _, shapes = np.unique(tokens.traits[:, Trait.SHAPE], return_inverse=True)
        numbers = np.where(known[numbers], numbers, len(words) + shapes)
        text = np.insert(numbers, tokens.offsets, numbers.max(initial=len(words)) + 1)
        for column, classes in enumerate(word_classes(text, _CLASSES), 1):
            traits[:-1, column] = 1 + classes[: len(words)]
        return cls(words[known], traits[np.append(known, True)])

    def describe(self, tokens: Tokens) -> None:
        """Fill in the traits that come from the lexicon."""
        words = tokens.traits[:, Trait.WORD]
        at = np.searchsorted(self.words, words)
        at[np.append(self.words, 0)[at] != words] = len(self.words)
        tokens.traits[:, Trait.USUAL_CASE :] = self.traits[at]


def word_classes(text: Ints, sizes: tuple[int, ...]) -> list[Ints]:
    """Cluster words that have similar neighbours, once for each number of classes in `sizes`.

    This is the exchange algorithm, which moves one word at a time to the class that makes the text
    most likely under a class bigram model.
    """
    words = int(text.max()) + 1
    counts = np.bincount(text, minlength=words)
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    pairs, times = np.unique(text[:-1] * words + text[1:], return_counts=True)
    left, right = np.divmod(pairs, words)
    by_right = np.argsort(right, kind="stable")
    following = (offsets_of(np.bincount(left, minlength=words)), right, times)
    preceding = (offsets_of(np.bincount(right, minlength=words)), left[by_right], times[by_right])
    whole = np.arange(2 * len(text) + 1, dtype=np.float64)
    entropies = whole * np.log(np.maximum(whole, 1))
    found = []
    for size in sizes:
        classes = np.full(words, size - 1)
        classes[order[: size - 1]] = np.arange(len(order[: size - 1]))
        table = np.bincount(classes[left] * size + classes[right], times, size * size)
        table = table.astype(np.int64).reshape(size, size)
        _exchange(order, counts, following, preceding, entropies, classes, table, table.T.copy())
        found.append(classes)
    return found


@compiled
def _exchange(
    order: Ints,
    counts: Ints,
    following: tuple[Ints, Ints, Ints],
    preceding: tuple[Ints, Ints, Ints],
    entropies: NDArray[np.float64],
    classes: Ints,
    table: Ints,
    mirror: Ints,
) -> None:
    """`table[a, b]` counts class a followed by class b, and `mirror` is its transpose."""
    size = len(table)
    totals = np.zeros(size, np.int64)
    for word in order:
        totals[classes[word]] += counts[word]
    after, before, gains = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size)
    for _ in range(_PASSES):
        for word in order:
            _neighbours(word, following, classes, after)
            repeats = _neighbours(word, preceding, classes, before)
            _move(table, mirror, classes[word], after, before, repeats, -1)
            totals[classes[word]] -= counts[word]
            for to in range(size):
                gains[to] = 2 * (entropies[totals[to]] - entropies[totals[to] + counts[word]])
                # The diagonal cell gains from both sides, so correct what `_add_gains` adds.
                own = table[to, to]
                gains[to] += entropies[own + after[to] + before[to] + repeats] + entropies[own]
                gains[to] -= entropies[own + after[to]] + entropies[own + before[to]]
            _add_gains(mirror, after, entropies, gains)
            _add_gains(table, before, entropies, gains)
            classes[word] = np.argmax(gains)
            _move(table, mirror, classes[word], after, before, repeats, 1)
            totals[classes[word]] += counts[word]


@compiled
def _neighbours(word: int, pairs: tuple[Ints, Ints, Ints], classes: Ints, found: Ints) -> int:
    """Count a word's neighbours by class, and return how often it is its own neighbour."""
    offsets, others, times = pairs
    found[:] = 0
    repeats = 0
    for entry in range(offsets[word], offsets[word + 1]):
        if others[entry] == word:
            repeats = times[entry]
        else:
            found[classes[others[entry]]] += times[entry]
    return repeats


@compiled
def _move(
    table: Ints, mirror: Ints, own: int, after: Ints, before: Ints, repeats: int, sign: int
) -> None:
    for other in range(len(table)):
        if after[other] or before[other]:
            table[own, other] += sign * after[other]
            table[other, own] += sign * before[other]
            mirror[other, own], mirror[own, other] = table[own, other], table[other, own]
    table[own, own] += sign * repeats
    mirror[own, own] = table[own, own]


@compiled
def _add_gains(
    table: Ints, found: Ints, entropies: NDArray[np.float64], gains: NDArray[np.float64]
) -> None:
    for other in range(len(table)):
        if found[other]:
            for to in range(len(table)):
                gains[to] += (
                    entropies[table[other, to] + found[other]] - entropies[table[other, to]]
                )
