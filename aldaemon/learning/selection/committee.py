"""Query by committee: two maxent classifiers that see different data or different features.

This follows Madnani, Jing, Kambhatla and Roukos, "Active Learning for Mention Detection". In a
project without spans, an item's predicted labels take the place of its mentions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aldaemon.config.sections import Model, Selection
from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Flags, Floats, Ints, offsets_of
from aldaemon.learning.corpus import Block
from aldaemon.learning.features.tokens import INSIDE, OUTSIDE, VIEWS
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models import fit_classifier
from aldaemon.learning.models.classifier import Classifier, Scores
from aldaemon.learning.spans import tagging
from aldaemon.learning.spans.decoding import best_paths
from aldaemon.learning.tasks.spans import item_means

_MEMBER = Model(kind="maxent")
_TIE_BREAK = 1e-4  # many items share an F-measure, so confidence breaks ties


def fit_committee(
    recipe: Recipe, block: Block, members: Flags, *, exclusive: bool
) -> tuple[Classifier, ...]:
    """Train the two members. Each can score whole rows, as columns hidden from it get no weight."""
    matrix = block.matrix
    if recipe.selection.views == "data":
        halves = _halves(block, members, recipe.seed)
        views = [(matrix.take(units), members[units]) for units in halves]
    elif recipe.task == "spans":
        views = [(_keep_columns(matrix, VIEWS, view), members) for view in (INSIDE, OUTSIDE)]
    else:
        views = [(_keep_columns(matrix, 2, view), members) for view in range(2)]
    return tuple(
        fit_classifier(_MEMBER, *view, exclusive=exclusive, seed=recipe.seed) for view in views
    )


def _halves(block: Block, members: Flags, seed: int) -> list[Ints]:
    """Split the items into two halves, stratified by class or, for spans, by length."""
    strata = members.argmax(axis=1) if block.offsets is None else block.sizes
    order = np.lexsort((np.random.default_rng(seed).permutation(len(block)), strata))
    half = np.repeat(np.argsort(order) % 2, block.sizes)
    return [np.flatnonzero(half == number) for number in range(2)]


def _keep_columns(matrix: Matrix, step: int, first: int) -> Matrix:
    """Keep every `step`-th column, starting at `first`, and set the others to zero."""
    kept = matrix.indices % step == first
    dense = matrix.dense * (np.arange(matrix.dense.shape[1]) % step == first)
    indptr = offsets_of(kept.astype(np.int8))[matrix.indptr]
    return Matrix(
        indptr, matrix.indices[kept], matrix.values[kept], matrix.width, dense, matrix.step
    )


@dataclass
class _Weights:
    """For each kind of mention: its category's number, its category's weight and its level's."""

    category: Ints
    of_category: Floats
    of_level: Floats

    @classmethod
    def of(cls, kinds: Sequence[tagging.Kind], settings: Selection) -> "_Weights":
        labels = [label for label, _ in kinds]
        return cls(
            np.unique(labels, return_inverse=True)[1],
            np.array([settings.category_weights.get(label, 1) for label in labels], np.float32),
            np.array([settings.level_weights.get(level or "", 1) for _, level in kinds], "f4"),
        )

    @property
    def weights(self) -> Floats:
        """The product of the two weights, scaled so that the largest is 1."""
        product = self.of_category * self.of_level
        return np.asarray(product / (product.max() or 1), np.float32)


@dataclass
class _Votes:
    """The two members' predictions for some items."""

    confidence: Floats  # [member, item], from 0 to 1
    found: Ints  # [member, item, kind]: how many mentions
    shared: Ints  # [item, kind]: how many of them both found


def committee_priority(
    scores: Sequence[Scores], recipe: Recipe, block: Block, classes: Sequence[str]
) -> Floats:
    """Return priorities, lowest first. Items with too few mentions come after all the others."""
    settings = recipe.selection
    whole_items = recipe.task != "spans" or settings.unit == "token"
    kinds = [(name, None) for name in classes] if whole_items else tagging.kinds_of(classes)
    weighing = _Weights.of(kinds, settings)
    if whole_items:
        votes = _on_items(scores, weighing.weights, exclusive=recipe.task != "multi-label")
    else:
        votes = _on_spans(scores, weighing.weights, block)
    one, other = votes.confidence
    if settings.metric == "confidence-sum":
        priority = (one + other) / 2
    elif settings.metric == "confidence-difference":
        priority = 1 - np.abs(one - other)
    else:
        measure = _f_measure if settings.metric == "f-measure" else _macro_f_measure
        priority = measure(votes, weighing) + _TIE_BREAK * (one + other) / 2
    if settings.min_mentions:
        mentions = votes.found[:, :, weighing.weights > 0].sum(axis=2).max(axis=0)
        priority += 2 * (mentions < settings.min_mentions)
    return np.asarray(priority, np.float32)


def _on_spans(scores: Sequence[Scores], weights: Floats, block: Block) -> _Votes:
    """A member's confidence is the mean probability of the classes that it gives the tokens.

    A token's uncertainty has the weight of its mention or, outside mentions, of its most likely
    mention.
    """
    assert block.offsets is not None
    owners = block.owners

    def counted(mentions: tagging.Mentions, which: Flags | slice) -> Ints:
        cells = (owners[mentions.first] * len(weights) + mentions.kind)[which]
        return np.bincount(cells, minlength=len(block) * len(weights)).reshape(-1, len(weights))

    confidence, found = [], []
    for member in scores:
        decisions, _ = best_paths(member, block.offsets)
        uncertainty = 1 - member.values[np.arange(len(decisions)), decisions]
        if weights.min() < 1:
            in_question = np.where(decisions, decisions - 1, member.values[:, 1:].argmax(axis=1))
            uncertainty *= weights[in_question // tagging.POSITIONS]
        confidence.append(1 - item_means(uncertainty, block))
        found.append(tagging.mentions_of_classes(decisions))
    return _Votes(
        np.array(confidence, np.float32),
        np.array([counted(mentions, slice(None)) for mentions in found]),
        counted(found[0], found[0].shared_with(found[1])),
    )


def _on_items(scores: Sequence[Scores], weights: Floats, *, exclusive: bool) -> _Votes:
    """A member's confidence is the probability of its class, or of its least certain label."""
    values = np.array([member.values for member in scores])
    if exclusive:
        found = values.argmax(axis=2)[:, :, None] == np.arange(len(weights))
        # Two classes make a single decision, so their weights are not used.
        uncertainty = (1 - values) * found * (1 if len(weights) == 2 else weights)
    else:
        found, uncertainty = values > 0.5, np.minimum(values, 1 - values) * weights
    counts = found.astype(np.int8)
    return _Votes(1 - uncertainty.max(axis=2), counts, counts[0] * counts[1])


def _f_measure(votes: _Votes, weighing: _Weights) -> Floats:
    weights = weighing.weights
    total = (votes.found.sum(axis=0) * weights).sum(axis=1)
    return _ratio(2 * (votes.shared * weights).sum(axis=1), total)


def _macro_f_measure(votes: _Votes, weighing: _Weights) -> Floats:
    """Return the weighted mean F-measure over the categories that either member found."""
    order = np.argsort(weighing.category, kind="stable")
    starts = np.unique(weighing.category[order], return_index=True)[1]
    shared, total = (
        np.add.reduceat((counts * weighing.of_level)[:, order], starts, axis=1)
        for counts in (votes.shared, votes.found.sum(axis=0))
    )
    weights = (total > 0) * weighing.of_category[order][starts]
    return _ratio((weights * _ratio(2 * shared, total)).sum(axis=1), weights.sum(axis=1))


def _ratio(part: Floats, whole: Floats) -> Floats:
    """Divide, giving 1 where there is nothing to disagree about."""
    return np.divide(part, whole, out=np.ones(part.shape, np.float32), where=whole > 0)
