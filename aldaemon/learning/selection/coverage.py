"""Choosing a few items that stand for many: greedy facility location on their similarities."""

import numpy as np
from numpy.typing import NDArray

from aldaemon.learning.arrays import Floats, Ints
from aldaemon.learning.compiled import compiled, summing
from aldaemon.learning.matrix import Matrix


def similarities(matrix: Matrix) -> Floats:
    """The dot product of every two rows."""
    products = matrix.dense @ matrix.dense.T
    if matrix.width:
        rows, _ = matrix.compact()
        _add_sparse_products(rows.indptr, rows.indices, rows.values, rows.width, products)
    return products


def cover(similar: Floats, count: int, worth: Floats, covered: Floats | None = None) -> Ints:
    """Pick `count` items in turn, each the one that adds most to what the picks cover.

    An item is covered as far as it is like its nearest pick (or as `covered` says at the start),
    and counts for its `worth`. A near-duplicate of a pick adds next to nothing, so it comes last.
    """
    start = np.zeros(len(similar), np.float32) if covered is None else np.maximum(covered, 0)
    return _greedy(similar, min(count, len(similar)), worth.astype(np.float32), start)


@compiled
def _greedy(similar: Floats, count: int, worth: Floats, covered: Floats) -> Ints:
    # A gain can only shrink, so an old one is a bound, and few need to be worked out again.
    gains = np.full(len(similar), np.inf, np.float32)
    as_of = np.full(len(similar), -1)
    picks = np.empty(count, np.int64)
    for item in range(len(similar)):
        gains[item], as_of[item] = _gain(similar[item], worth, covered), 0
    for turn in range(count):
        best = _first_highest(gains)
        while as_of[best] != turn:
            gains[best], as_of[best] = _gain(similar[best], worth, covered), turn
            best = _first_highest(gains)
        picks[turn], gains[best] = best, -1
        for item in range(len(covered)):
            covered[item] = max(covered[item], similar[best, item])
    return picks


@summing
def _gain(similar: Floats, worth: Floats, covered: Floats) -> np.float32:
    gain = np.float32(0)
    for item in range(len(covered)):
        gain += worth[item] * max(similar[item] - covered[item], np.float32(0))
    return gain


@compiled
def _first_highest(gains: Floats) -> int:
    # Floats that are not negative sort as their bits do, and a maximum of integers vectorises.
    bits = gains.view(np.int32)
    highest, place = np.int32(0), np.int32(len(bits))
    for item in range(len(bits)):
        highest = max(highest, bits[item])
    for item in range(len(bits)):
        place = min(place, np.int32(item) if bits[item] == highest else np.int32(len(bits)))
    return int(place)


@compiled
def _add_sparse_products(
    indptr: Ints, indices: NDArray[np.uint32], values: Floats, width: int, products: Floats
) -> None:
    """Each row meets the earlier rows that share a column with it, in lists kept by column."""
    starts = np.zeros(width + 1, np.uint32)
    for column in indices:
        starts[column + 1] += 1
    starts = np.cumsum(starts).astype(np.uint32)
    ends = starts.copy()
    owners, owned = np.empty(len(indices), np.uint32), np.empty(len(indices), np.float32)
    sums = np.zeros(len(products), np.float32)
    for row in range(len(products)):
        for entry in range(indptr[row], indptr[row + 1]):
            column, value = indices[entry], values[entry]
            owners[ends[column]], owned[ends[column]] = row, value
            ends[column] += 1
            for place in range(starts[column], ends[column]):
                sums[owners[place]] += value * owned[place]
        for other in range(row + 1):
            products[row, other] += sums[other]
            products[other, row] = products[row, other]
            sums[other] = 0
