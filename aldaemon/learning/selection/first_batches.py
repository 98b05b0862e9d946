"""Batches before there is a model: they cover the pool, and look for each described label."""

from collections.abc import Sequence

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Embed, Floats
from aldaemon.learning.features import fit_space
from aldaemon.learning.features.words import WordSpace
from aldaemon.learning.round_types import SAMPLE_ITEMS
from aldaemon.learning.selection.coverage import cover, similarities
from aldaemon.records import Item

# An annotator is waiting, so the work is bounded; by size and not by a clock, to be repeatable.
_CHARACTERS_READ = 2000
_CHARACTERS_EMBEDDED = 256
_BYTES_EMBEDDED = 100_000
_BYTES_A_TEXT = 60  # what a call to the model costs, however short the text
_MOST_KNOWN = 100
_LEAST_CHOICE = 3  # candidates for each place in the batch


def first_picks(
    recipe: Recipe,
    candidates: Sequence[Item],
    known: Sequence[Item],
    missing: Sequence[str],
    count: int,
    embed: Embed | None,
) -> list[int]:
    """Choose `count` of the candidates, which come in random order.

    `known` are items that have been sent before; `missing` describes the labels not seen so far.
    """
    if count == 0 or count * _LEAST_CHOICE > SAMPLE_ITEMS:
        return list(range(count))  # so large a random batch covers the pool as it is
    sought = [Item("", text) for text in missing[:count]]
    context = [*sought, *known[-_MOST_KNOWN:]]
    items = [_shortened(item) for item in (*context, *candidates[:SAMPLE_ITEMS])]
    each = max(count // (2 * len(sought)), 1) if sought else 0
    by_words = np.zeros((0, len(items) - len(context)), np.float32)
    if sought:
        words = WordSpace.fit(items).transform(items).matrix
        by_words = similarities(words)[: len(sought), len(context) :]
    # Only some candidates are embedded, so those with a label's keywords go to the front.
    order = list(dict.fromkeys([*_best_matches(by_words, 2 * each), *range(by_words.shape[1])]))
    items = items[: len(context)] + [items[len(context) + number] for number in order]
    similar = _similarities(recipe, items, len(context) + _LEAST_CHOICE * count, embed)
    to_candidates = similar[:, len(context) :]
    keywords = by_words[:, order[: to_candidates.shape[1]]]  # so they count twice
    picks = _best_matches(to_candidates[: len(sought)] + keywords, each)
    taken = [*range(len(sought), len(context)), *(len(context) + pick for pick in picks)]
    among = np.ascontiguousarray(to_candidates[len(context) :])
    covered = to_candidates[taken].max(axis=0, initial=0)
    spread = cover(among, count, np.ones(len(among), np.float32), covered).tolist()
    return [order[pick] for pick in dict.fromkeys(picks + spread)][:count]


def _shortened(item: Item) -> Item:
    return item if item.vector else Item(item.id, item.display_text[:_CHARACTERS_READ])


def _similarities(recipe: Recipe, items: list[Item], least: int, embed: Embed | None) -> Floats:
    """Among the first items: as many as there is time to embed, and at least `least`."""
    embeddings = None
    if embed and recipe.features.uses_embeddings:
        texts = [item.display_text[:_CHARACTERS_EMBEDDED] for item in items]
        costs = np.cumsum([_BYTES_A_TEXT + len(text.encode(errors="replace")) for text in texts])
        affordable = int(np.searchsorted(costs, _BYTES_EMBEDDED))
        if affordable >= min(least, len(items)):
            items = items[:affordable]
            embeddings = embed([Item("", text) for text in texts[:affordable]])
    if embeddings is None:
        recipe = recipe.model_copy(update={"features": recipe.features.without_embeddings()})
    return similarities(fit_space(recipe, items, embeddings).transform(items, embeddings).matrix)


def _best_matches(similar: Floats, each: int) -> list[int]:
    """The columns most like each row, the rows taking turns."""
    ranked = np.argsort(-similar, axis=1, kind="stable")[:, :each]
    alike = np.take_along_axis(similar, ranked, axis=1) > 0
    return list(dict.fromkeys(ranked.T[alike.T].tolist()))
