"""Selecting single tokens instead of sentences, as Vlachos does."""

from dataclasses import replace

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import join_ranges
from aldaemon.learning.spans.tagging import Mentions, mentions_of_spans
from aldaemon.learning.tasks.spans import spans_in
from aldaemon.records import Item, Span
from aldaemon.simulation.replay import Material


def by_token(recipe: Recipe, material: Material) -> Material:
    """Make each pool token an item, with its context's features. Test items stay whole."""
    if recipe.selection.unit != "token":
        return material
    answers = [
        [Span(span.start, span.end, span.label) for span in spans_in(label)]
        for label in material.labels
    ]
    names = sorted({span.label for spans in answers for span in spans})
    mentions = mentions_of_spans(material.pool, answers, [(name, None) for name in names])
    tokens = len(material.pool.matrix)
    tags = ["O", *(f"{prefix}-{name}" for name in names for prefix in "IB")]
    codes = np.zeros(tokens, np.int64)
    first, last, kind = mentions
    codes[join_ranges(first, last + 1)] = np.repeat(1 + 2 * kind, last + 1 - first)
    codes[_marked_as_first(mentions, material)] += 1
    return replace(
        material,
        items=[Item("", tokens=[""])] * tokens,  # only the random first batch looks at them
        labels=[tags[code] for code in codes.tolist()],
        pool=replace(material.pool, offsets=np.arange(tokens + 1)),
    )


def _marked_as_first(mentions: Mentions, material: Material) -> list[int]:
    """Return the tokens to tag `B-`.

    IOB1 is used, unless it would need more `B-` tags than IOB2 needs `I-` tags.
    """
    assert material.pool.offsets is not None
    first, last, kind = mentions
    touching = first[1:][(first[1:] == last[:-1] + 1) & (kind[1:] == kind[:-1])]
    touching = np.setdiff1d(touching, material.pool.offsets)
    return list((touching if len(touching) <= np.sum(last - first) else first).tolist())
