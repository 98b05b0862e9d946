"""Choosing the next batch. Shortlists of any parts of the pool merge to the same batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Floats, Ints
from aldaemon.learning.compiled import in_parallel
from aldaemon.learning.corpus import Block, Corpus
from aldaemon.learning.defaults import diversifies
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.round_types import Pick, RoundRequest
from aldaemon.learning.selection.coverage import cover, similarities
from aldaemon.learning.selection.variety import varied_batch, varies
from aldaemon.learning.trained import Trained

_CHOICE = 10  # shortlisted items for each place in the batch
_USUAL_SHORTLIST = 500
_LARGEST_SPREAD = 2000
_NEAR_DUPLICATE = 0.75  # the cosine of two texts


@dataclass(frozen=True)
class Shortlist:
    """Rows in order of priority, lowest first, and by row among equals."""

    rows: Ints
    priority: Floats

    @classmethod
    def best_of(cls, rows: Ints, priority: Floats, length: int) -> "Shortlist":
        order = np.lexsort((rows, priority))[:length]
        return cls(rows[order], priority[order])

    @classmethod
    def merge(cls, parts: Sequence["Shortlist"], request: RoundRequest) -> "Shortlist":
        rows = np.concatenate([part.rows for part in parts])
        priority = np.concatenate([part.priority for part in parts])
        return cls.best_of(rows, priority, _with_choice(request.wanted))


def shortlist(
    trained: Trained, corpus: Corpus, request: RoundRequest, blocks: Sequence[int]
) -> Shortlist:
    """Score every item of these blocks, and keep the best that may be picked."""
    withheld = np.sort(np.array(request.withheld + request.confidence_rows, np.int64))
    edges = np.searchsorted(withheld, corpus.starts)
    has_choice = diversifies(trained.recipe) or varies(trained.recipe)
    length = _with_choice(request.wanted) if has_choice else request.wanted

    def scan(number: int) -> Shortlist:
        start = int(corpus.starts[number])
        priority = _priority(trained, corpus.blocks[number], start, request)
        priority[withheld[edges[number] : edges[number + 1]] - start] = np.inf
        worst_kept = np.partition(priority, length)[length] if length < len(priority) else np.inf
        rows = np.flatnonzero(priority <= min(worst_kept, np.finfo(np.float32).max))
        return Shortlist.best_of(rows + start, priority[rows], length)

    return Shortlist.merge(in_parallel(scan, blocks), request)


def choose(trained: Trained, corpus: Corpus, request: RoundRequest, best: Shortlist) -> list[Pick]:
    recipe, block = trained.recipe, corpus.take(best.rows)
    chosen: Ints = np.arange(batch_length(recipe, request, block.sizes))
    if varies(recipe):
        chosen = varied_batch(trained, block, request, len(chosen))
    elif diversifies(recipe) and 0 < len(chosen) < len(block) <= 2 * _LARGEST_SPREAD:
        # In a small pool the whole shortlist would reach items that the model is sure of.
        free = len(corpus) - len({*request.withheld, *request.confidence_rows})
        reach = max(free // _CHOICE, 2 * len(chosen))
        chosen = _spread(recipe, block.matrix, best.priority, len(chosen), reach)
    suggestions, confidences = trained.suggest(block.take(chosen))
    return list(map(Pick, best.rows[chosen].tolist(), suggestions, confidences))


def batch_length(recipe: Recipe, request: RoundRequest, sizes: Ints) -> int:
    """How many of the items with these sizes, taken in order, fill the batch."""
    length = request.wanted
    if recipe.selection.batch_words and length:
        length = int(np.searchsorted(np.cumsum(sizes), request.wanted)) + 1
    return min(length, len(sizes), len(sizes) if request.most_items is None else request.most_items)


def _with_choice(wanted: int) -> int:
    """How long a shortlist a spread-out batch is chosen from. The work grows with its square."""
    if wanted > _LARGEST_SPREAD:
        return wanted
    return max(min(_CHOICE * wanted, _USUAL_SHORTLIST), 2 * wanted)


def _spread(recipe: Recipe, matrix: Matrix, priority: Floats, count: int, reach: int) -> Ints:
    """Rows that stand for the first `reach` distinct ones, and for the most uncertain above all."""
    if matrix.dense.shape[1]:  # embeddings alone do as well as with the words, and faster
        matrix = Matrix.of(matrix.dense)
    similar, rows = similarities(matrix), np.arange(len(matrix))
    if recipe.features.kind != "vectors":  # how near is near depends on the user's vectors
        repeats = (similar >= _NEAR_DUPLICATE).argmax(axis=1) < rows
        rows = np.argsort(repeats, kind="stable")[: max(np.count_nonzero(~repeats), count)]
    rows = rows[:reach]
    if len(rows) < len(similar):
        similar = similar.take(rows, axis=0).take(rows, axis=1)
    doubt = priority[rows].max() - priority[rows]
    worth = doubt / doubt.max() if doubt.any() else np.ones_like(doubt)
    return np.sort(rows[cover(similar, count, worth)])


def _priority(trained: Trained, block: Block, first_row: int, request: RoundRequest) -> Floats:
    """Lowest first. Must be finite, and must not depend on how the pool is cut into blocks."""
    if trained.recipe.selection.strategy == "random":
        generator = np.random.PCG64([trained.recipe.seed, len(request.training.rows)])
        return np.random.Generator(generator.advance(first_row)).random(len(block)).astype("f4")
    return trained.priority(block)
