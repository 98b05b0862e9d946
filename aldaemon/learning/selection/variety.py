"""A batch of sentences whose doubts differ, so that one unknown name is not bought ten times."""

import heapq

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Floats, Ints
from aldaemon.learning.corpus import Block
from aldaemon.learning.round_types import RoundRequest
from aldaemon.learning.tasks.spans import ITEM_COST, token_doubts
from aldaemon.learning.trained import Trained

_CHOICE = 5  # the batch is chosen from the head of the shortlist, this many times its length


def varies(recipe: Recipe) -> bool:
    selection = recipe.selection
    by_sentence = recipe.task == "spans" and selection.unit == "sentence"
    return by_sentence and selection.diversify and selection.strategy == "uncertainty"


def varied_batch(trained: Trained, shortlist: Block, request: RoundRequest, plain: int) -> Ints:
    """Places in the shortlist, best first. `plain` of its first items would fill the batch."""
    if not plain:
        return np.arange(0)
    block = shortlist.take(np.arange(min(_CHOICE * plain, len(shortlist))))
    amounts = block.sizes if trained.recipe.selection.batch_words else np.ones(len(block), int)
    most = len(block) if request.most_items is None else request.most_items
    doubts = token_doubts(trained.predict(block))
    return _greedy(block, doubts, amounts, request.wanted, most)


def _greedy(block: Block, doubts: Floats, amounts: Ints, wanted: int, most: int) -> Ints:
    """Take the item with the most new doubt for its cost, again and again.

    A token's doubt is spread over its features, and a feature is worth the less the more doubt
    the batch already holds on it. Worth only falls, so few items need be weighed again.
    """
    assert block.offsets is not None
    tokens = np.flatnonzero(doubts)
    doubtful = block.matrix.take(tokens).compact()[0]
    features, weights = doubtful.indices, np.repeat(doubts[tokens], np.diff(doubtful.indptr))
    edges = doubtful.indptr[np.searchsorted(tokens, block.offsets)].tolist()
    costs = (block.sizes + ITEM_COST).tolist()
    held = np.ones(doubtful.width)
    # Minus the worth, the item, and the length of the batch when it was weighed.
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
            worth = float(np.sum(weights[own] / held[features[own]])) / costs[item]
            heapq.heappush(queue, (-worth, item, len(batch)))
    return np.array(batch, np.int64)
