"""Selecting batches before there is a model: they cover the pool and seek each described label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Embed, Floats, unit_length
from aldaemon.learning.features import fit_space
from aldaemon.learning.features.words import WordSpace
from aldaemon.learning.round_types import SAMPLE_ITEMS
from aldaemon.learning.selection.diversity import cover, similarities
from aldaemon.records import Item

# An annotator is waiting, so the work is limited. The limits are sizes rather than times, so that
# the result is repeatable.
_CHARACTERS_READ = 2000
_CHARACTERS_EMBEDDED = 256
_BYTES_EMBEDDED = 100_000
_BYTES_PER_TEXT = 60  # the fixed cost of a call to the encoder
_MAX_KNOWN = 100
_MIN_CANDIDATES_PER_PLACE = 3


def first_picks(
    recipe: Recipe,
    candidates: Sequence[Item],
    known: Sequence[Item],
    missing: Sequence[str],
    count: int,
    embed: Embed | None,
) -> list[int]:
    """Select `count` of the candidates, which must be in random order.

    `known` holds the items that were sent before, and `missing` the descriptions of the labels that
    have not been seen yet.
    """
    if count == 0 or count * _MIN_CANDIDATES_PER_PLACE > SAMPLE_ITEMS:
        return list(range(count))  # a random batch this large covers the pool anyway
    sought = [Item("", text) for text in missing[:count]]
    context = [*sought, *known[-_MAX_KNOWN:]]
    items = [_shortened(item) for item in (*context, *candidates[:SAMPLE_ITEMS])]
    each = max(count // (2 * len(sought)), 1) if sought else 0
    by_words = np.zeros((0, len(items) - len(context)), np.float32)
    if sought:
        words = WordSpace.fit(items).transform(items).matrix
        by_words = similarities(words)[: len(sought), len(context) :]
    # Only some candidates are embedded, so those with a label's keywords go to the front.
    order = list(dict.fromkeys([*_best_matches(by_words, 2 * each), *range(by_words.shape[1])]))
    items = items[: len(context)] + [items[len(context) + number] for number in order]
    similar = _similarities(recipe, items, len(context) + _MIN_CANDIDATES_PER_PLACE * count, embed)
    to_candidates = similar[:, len(context) :]
    # Added below, so keyword matches count twice.
    keywords = by_words[:, order[: to_candidates.shape[1]]]
    picks = _best_matches(to_candidates[: len(sought)] + keywords, each)
    taken = [*range(len(sought), len(context)), *(len(context) + pick for pick in picks)]
    among = np.ascontiguousarray(to_candidates[len(context) :])
    covered = to_candidates[taken].max(axis=0, initial=0)
    spread = cover(among, count, np.ones(len(among), np.float32), covered).tolist()
    return [order[pick] for pick in dict.fromkeys(picks + spread)][:count]


def _shortened(item: Item) -> Item:
    return item if item.vector else Item(item.id, item.display_text[:_CHARACTERS_READ])


def _similarities(recipe: Recipe, items: list[Item], least: int, embed: Embed | None) -> Floats:
    """Compare as many of the first items as can be embedded quickly, and at least `least`."""
    if embed and recipe.features.uses_embeddings:
        texts = [item.display_text[:_CHARACTERS_EMBEDDED] for item in items]
        costs = np.cumsum([_BYTES_PER_TEXT + len(text.encode(errors="replace")) for text in texts])
        # Each further layer in use stands for about as much work again.
        affordable = int(np.searchsorted(costs, _BYTES_EMBEDDED / len(embed.parts)))
        if affordable >= min(least, len(items)):
            items = items[:affordable]
            embeddings = embed([Item("", text) for text in texts[:affordable]])
            space = fit_space(recipe, items, embed, embeddings)
            matrix = space.transform(items, space.project(embeddings)).matrix
            return similarities(
                replace(matrix, dense=unit_length(matrix.dense), step=0) if matrix.step else matrix
            )
    recipe = recipe.model_copy(update={"features": recipe.features.without_embeddings()})
    return similarities(fit_space(recipe, items).transform(items).matrix)


def _best_matches(similar: Floats, each: int) -> list[int]:
    """Return the columns most similar to each row, taking one for each row in turn."""
    ranked = np.argsort(-similar, axis=1, kind="stable")[:, :each]
    alike = np.take_along_axis(similar, ranked, axis=1) > 0
    return list(dict.fromkeys(ranked.T[alike.T].tolist()))
