"""Selecting a batch: score the pool, shortlist the best items, and then diversify among them.

The batch is the same however the pool is split into parts for scoring.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Floats, Ints
from aldaemon.learning.compiled import in_parallel
from aldaemon.learning.corpus import Block, Corpus
from aldaemon.learning.defaults import diversifies
from aldaemon.learning.features.tokens import least_sure_words
from aldaemon.learning.round_types import RoundRequest
from aldaemon.learning.selection.diversity import diverse_items, diverse_sentences
from aldaemon.learning.trained import Trained

_ITEMS_PER_PLACE = 10  # shortlisted items for each place in the batch
_USUAL_SHORTLIST = 500
_MAX_DIVERSE_BATCH = 2000
_SENTENCES_PER_WORD = 2


@dataclass(frozen=True)
class Shortlist:
    """Rows in order of priority, lowest first. Ties are broken by row number."""

    rows: Ints
    priority: Floats
    # For spans, each row's most uncertain word. Rows take turns by word, so that one name that is
    # all over the pool cannot fill a batch.
    words: Ints | None = None

    @classmethod
    def best_of(
        cls, rows: Ints, priority: Floats, length: int, words: Ints | None = None
    ) -> "Shortlist":
        order = np.lexsort((rows, priority))
        if words is not None:
            order = order[np.argsort(_turns(words[order]), kind="stable")]
        order = order[:length]
        return cls(rows[order], priority[order], None if words is None else words[order])

    @classmethod
    def merge(cls, parts: Sequence["Shortlist"], request: RoundRequest) -> "Shortlist":
        rows = np.concatenate([part.rows for part in parts])
        priority = np.concatenate([part.priority for part in parts])
        words = [part.words for part in parts if part.words is not None]
        length = _shortlist_length(request.wanted)
        return cls.best_of(rows, priority, length, np.concatenate(words) if words else None)


def shortlist(
    trained: Trained, corpus: Corpus, request: RoundRequest, blocks: Sequence[int]
) -> Shortlist:
    """Score every item in these blocks, and keep the best of those that may be selected."""
    withheld = np.sort(np.array(request.withheld + request.confidence_rows, np.int64))
    edges = np.searchsorted(withheld, corpus.starts)
    is_diverse = diversifies(trained.recipe) or _diversifies_sentences(trained.recipe)
    length = _shortlist_length(request.wanted) if is_diverse else request.wanted

    def scan(number: int) -> Shortlist:
        start = int(corpus.starts[number])
        priority, words = _priority(trained, corpus.blocks[number], start, request)
        corpus.release(number)
        priority[withheld[edges[number] : edges[number + 1]] - start] = np.inf
        worst_kept = np.finfo(np.float32).max
        if words is None and length < len(priority):
            worst_kept = min(worst_kept, np.partition(priority, length)[length])
        rows = np.flatnonzero(priority <= worst_kept)
        words = None if words is None else words[rows]
        return Shortlist.best_of(rows + start, priority[rows], length, words)

    return Shortlist.merge(in_parallel(scan, blocks), request)


def select_batch(trained: Trained, corpus: Corpus, request: RoundRequest, best: Shortlist) -> Ints:
    """Return the rows of the next batch."""
    recipe, block = trained.recipe, corpus.take(best.rows)
    chosen: Ints = np.arange(batch_length(recipe, request, block.sizes))
    if _diversifies_sentences(recipe):
        if best.words is not None and len(chosen):
            turns = _turns(best.words)
            block = block.take(np.flatnonzero(turns <= turns[chosen[-1]]))
        chosen = diverse_sentences(trained, block, request, len(chosen))
    elif diversifies(recipe) and 0 < len(chosen) < len(block) <= 2 * _MAX_DIVERSE_BATCH:
        # In a small pool, the full shortlist would include items that the model is sure of.
        free = len(corpus) - len({*request.withheld, *request.confidence_rows})
        reach = max(free // _ITEMS_PER_PLACE, 2 * len(chosen))
        chosen = diverse_items(recipe, block.matrix, best.priority, len(chosen), reach)
    return best.rows[chosen]


def batch_length(recipe: Recipe, request: RoundRequest, sizes: Ints) -> int:
    """Return how many items of these sizes, taken in order, fill the batch."""
    length = request.wanted
    if recipe.selection.batch_words and length:
        length = int(np.searchsorted(np.cumsum(sizes), request.wanted)) + 1
    return min(length, len(sizes), len(sizes) if request.most_items is None else request.most_items)


def _diversifies_sentences(recipe: Recipe) -> bool:
    selection = recipe.selection
    by_sentence = recipe.task == "spans" and selection.unit == "sentence"
    return by_sentence and selection.diversify and selection.strategy == "uncertainty"


def _shortlist_length(wanted: int) -> int:
    """Limit the shortlist, since the time to diversify grows with the square of its length."""
    if wanted > _MAX_DIVERSE_BATCH:
        return wanted
    return max(min(_ITEMS_PER_PLACE * wanted, _USUAL_SHORTLIST), 2 * wanted)


def _priority(
    trained: Trained, block: Block, first_row: int, request: RoundRequest
) -> tuple[Floats, Ints | None]:
    """Return finite priorities, lowest first, that do not depend on how the pool is split.

    The items' most uncertain words are returned too, if the shortlist uses them.
    """
    recipe = trained.recipe
    if recipe.selection.strategy == "random":
        generator = np.random.PCG64([recipe.seed, len(request.training.rows)]).advance(first_row)
        return np.random.Generator(generator).random(len(block)).astype(np.float32), None
    if not (_diversifies_sentences(recipe) and recipe.features.is_projected):
        return trained.priority(block), None
    prediction = trained.predict(block)
    words = least_sure_words(block, prediction.confidence)
    return trained.task.item_confidence(prediction, block), words


def _turns(words: Ints) -> Ints:
    """Return 0 for the first few sentences with each word, 1 for the next few, and so on."""
    order = np.argsort(words, kind="stable")
    earlier = np.empty(len(words), np.int64)
    earlier[order] = np.arange(len(words)) - np.searchsorted(words[order], words[order])
    return earlier // _SENTENCES_PER_WORD
