"""Diverse batches, so that annotators do not label several items that teach the same thing."""

import heapq

import numpy as np
from numpy.typing import NDArray

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Floats, Ints, unit_length
from aldaemon.learning.compiled import compiled, summing
from aldaemon.learning.corpus import Block
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.round_types import RoundRequest
from aldaemon.learning.tasks.spans import ITEM_COST, token_uncertainties
from aldaemon.learning.trained import Trained

_NEAR_DUPLICATE = 0.75  # the cosine similarity of two texts
_SENTENCES_PER_PLACE = 5  # how many shortlisted sentences compete for each place in a batch


def diverse_items(recipe: Recipe, matrix: Matrix, priority: Floats, count: int, reach: int) -> Ints:
    """Select `count` rows that represent the first `reach` distinct rows.

    Uncertain rows count for more.
    """
    if matrix.dense.shape[1]:  # embeddings alone work as well as with words, and are faster
        matrix = Matrix.of(unit_length(matrix.dense) if matrix.step else matrix.dense)
    similar, rows = similarities(matrix), np.arange(len(matrix))
    if recipe.features.kind != "vectors":  # no one threshold suits every user's vectors
        repeats = (similar >= _NEAR_DUPLICATE).argmax(axis=1) < rows
        rows = np.argsort(repeats, kind="stable")[: max(np.count_nonzero(~repeats), count)]
    rows = rows[:reach]
    if len(rows) < len(similar):
        similar = similar.take(rows, axis=0).take(rows, axis=1)
    uncertainty = priority[rows].max() - priority[rows]
    value = uncertainty / uncertainty.max() if uncertainty.any() else np.ones_like(uncertainty)
    return np.sort(rows[cover(similar, count, value)])


def diverse_sentences(
    trained: Trained, shortlist: Block, request: RoundRequest, count: int
) -> Ints:
    """Select sentences that are uncertain for different reasons, such as different names.

    The result indexes the shortlist, whose first `count` items would fill a plain batch.
    """
    if not count:
        return np.arange(0)
    block = shortlist.take(np.arange(min(_SENTENCES_PER_PLACE * count, len(shortlist))))
    amounts = block.sizes if trained.recipe.selection.batch_words else np.ones(len(block), int)
    most = len(block) if request.most_items is None else request.most_items
    uncertainties = token_uncertainties(trained.predict(block))
    return _most_new_uncertainty(block, uncertainties, amounts, request.wanted, most)


def _most_new_uncertainty(
    block: Block, uncertainties: Floats, amounts: Ints, wanted: int, most: int
) -> Ints:
    """Repeatedly take the sentence that adds the most new uncertainty for its cost.

    A token's uncertainty is spread over its features, and a feature is worth less the more of it
    the batch already has. A sentence's value can only fall, so few need to be evaluated again.
    """
    assert block.offsets is not None
    tokens = np.flatnonzero(uncertainties)
    uncertain = block.matrix.take(tokens).compact()[0]
    features, weights = (
        uncertain.indices,
        np.repeat(uncertainties[tokens], np.diff(uncertain.indptr)),
    )
    edges = uncertain.indptr[np.searchsorted(tokens, block.offsets)].tolist()
    costs = (block.sizes + ITEM_COST).tolist()
    held = np.ones(uncertain.width)
    # Each entry is minus the value, the item, and the batch's length when it was evaluated.
    queue = [(-np.inf, item, -1) for item in range(len(block))]
    batch: list[int] = []
    while queue and wanted > 0 and len(batch) < most:
        _, item, weighed = heapq.heappop(queue)
        own = slice(edges[item], edges[item + 1])
        if weighed == len(batch):
            batch.append(item)
            wanted -= amounts[item]
            np.add.at(held, features[own], weights[own])
        else:
            value = float(np.sum(weights[own] / held[features[own]])) / costs[item]
            heapq.heappush(queue, (-value, item, len(batch)))
    return np.array(batch, np.int64)


def similarities(matrix: Matrix) -> Floats:
    """Return the dot product of every pair of rows."""
    dense = matrix.in_floats().dense
    products: Floats = dense @ dense.T
    if matrix.width:
        rows, _ = matrix.compact()
        _add_sparse_products(rows.indptr, rows.indices, rows.values, rows.width, products)
    return products


def cover(similar: Floats, count: int, weights: Floats, covered: Floats | None = None) -> Ints:
    """Select `count` items that represent the rest, by greedy facility location.

    An item's coverage is its similarity to the nearest selected item, starting from `covered`. Each
    step selects the item that adds the most weighted coverage, so near-duplicates come last.
    """
    start = np.zeros(len(similar), np.float32) if covered is None else np.maximum(covered, 0)
    return _cover_greedily(similar, min(count, len(similar)), weights.astype(np.float32), start)


@compiled
def _cover_greedily(similar: Floats, count: int, weights: Floats, covered: Floats) -> Ints:
    # A gain can only shrink, so an old one is an upper bound and few need to be computed again.
    gains = np.full(len(similar), np.inf, np.float32)
    as_of = np.full(len(similar), -1)
    picks = np.empty(count, np.int64)
    for item in range(len(similar)):
        gains[item], as_of[item] = _gain(similar[item], weights, covered), 0
    for turn in range(count):
        best = _first_highest(gains)
        while as_of[best] != turn:
            gains[best], as_of[best] = _gain(similar[best], weights, covered), turn
            best = _first_highest(gains)
        picks[turn], gains[best] = best, -1
        for item in range(len(covered)):
            covered[item] = max(covered[item], similar[best, item])
    return picks


@summing
def _gain(similar: Floats, weights: Floats, covered: Floats) -> np.float32:
    gain = np.float32(0)
    for item in range(len(covered)):
        gain += weights[item] * max(similar[item] - covered[item], np.float32(0))
    return gain


@compiled
def _first_highest(gains: Floats) -> int:
    # Non-negative floats sort like their bits, and a maximum over integers can be vectorised.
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
    """Multiply each row by the earlier rows that share a column, using an inverted index."""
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
