"""Selection by two maximum-entropy classifiers that see different data or different features.

After Madnani, Jing, Kambhatla and Roukos, "Active Learning for Mention Detection". In a project
without spans, the labels that a member gives an item stand for its mentions.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aldaemon.config.sections import Model, Selection
from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Flags, Floats, Ints, offsets_of
from aldaemon.learning.corpus import Block
from aldaemon.learning.matrix import Matrix
from aldaemon.learning.models import fit_classifier
from aldaemon.learning.models.classifier import Classifier
from aldaemon.learning.models.scores import Scores
from aldaemon.learning.spans import tagging
from aldaemon.learning.spans.decoding import best_paths
from aldaemon.learning.spans.features import INSIDE, OUTSIDE, VIEWS
from aldaemon.learning.tasks.spans import item_means

_MEMBER = Model(kind="maxent")
_TIE_BREAK = 1e-4  # many items share an F-measure; among them the least confident goes first


def fit_committee(
    recipe: Recipe, block: Block, members: Flags, *, exclusive: bool
) -> tuple[Classifier, ...]:
    """Each member scores whole rows: it has no weights for the columns that it did not see."""
    matrix = block.matrix
    if recipe.selection.views == "data":
        halves = _halves(block, members, recipe.seed)
        views = [(matrix.take(units), members[units]) for units in halves]
    elif recipe.task == "spans":
        views = [(_every(matrix, VIEWS, view), members) for view in (INSIDE, OUTSIDE)]
    else:
        views = [(_every(matrix, 2, view), members) for view in range(2)]
    return tuple(
        fit_classifier(_MEMBER, *view, exclusive=exclusive, seed=recipe.seed) for view in views
    )


def _halves(block: Block, members: Flags, seed: int) -> list[Ints]:
    """Deal the items out in turn, like with like, so that each half gets its share of a class."""
    likeness = members.argmax(axis=1) if block.offsets is None else block.sizes
    order = np.lexsort((np.random.default_rng(seed).permutation(len(block)), likeness))
    half = np.repeat(np.argsort(order) % 2, block.sizes)
    return [np.flatnonzero(half == number) for number in range(2)]


def _every(matrix: Matrix, step: int, first: int) -> Matrix:
    """Blank all but every `step`-th column."""
    kept = matrix.indices % step == first
    dense = matrix.dense * (np.arange(matrix.dense.shape[1]) % step == first)
    indptr = offsets_of(kept.astype(np.int8))[matrix.indptr]
    return Matrix(indptr, matrix.indices[kept], matrix.values[kept], matrix.width, dense)


@dataclass
class Weighing:
    """For each kind of mention: the number of its category, and the two weights."""

    category: Ints
    of_category: Floats
    of_level: Floats

    @classmethod
    def of(cls, kinds: Sequence[tagging.Kind], settings: Selection) -> "Weighing":
        labels = [label for label, _ in kinds]
        return cls(
            np.unique(labels, return_inverse=True)[1],
            np.array([settings.category_weights.get(label, 1) for label in labels], np.float32),
            np.array([settings.level_weights.get(level or "", 1) for _, level in kinds], "f4"),
        )

    @property
    def weights(self) -> Floats:
        """The product of the two, scaled so that the heaviest kind weighs 1."""
        product = self.of_category * self.of_level
        return np.asarray(product / (product.max() or 1), np.float32)


@dataclass
class Opinions:
    """What the two members say of some items."""

    confidence: Floats  # [member, item], from 0 to 1
    found: Ints  # [member, item, kind]: how many mentions
    shared: Ints  # [item, kind]: how many of them both found


def committee_priority(
    committee: Sequence[Classifier], recipe: Recipe, block: Block, classes: Sequence[str]
) -> Floats:
    scores = [member.scores(block.matrix) for member in committee]
    return priority_of_scores(scores, recipe, block, classes)


def priority_of_scores(
    scores: Sequence[Scores], recipe: Recipe, block: Block, classes: Sequence[str]
) -> Floats:
    """Lowest first. Items with too few mentions come after all the others."""
    settings = recipe.selection
    whole_items = recipe.task != "spans" or settings.unit == "token"
    kinds = [(name, None) for name in classes] if whole_items else tagging.kinds_of(classes)
    weighing = Weighing.of(kinds, settings)
    if whole_items:
        opinions = _on_items(scores, weighing.weights, exclusive=recipe.task != "multi-label")
    else:
        opinions = _on_spans(scores, weighing.weights, block)
    one, other = opinions.confidence
    if settings.metric == "confidence-sum":
        priority = (one + other) / 2
    elif settings.metric == "confidence-difference":
        priority = 1 - np.abs(one - other)
    else:
        measure = _f_measure if settings.metric == "f-measure" else _macro_f_measure
        priority = measure(opinions, weighing) + _TIE_BREAK * (one + other) / 2
    if settings.min_mentions:
        mentions = opinions.found[:, :, weighing.weights > 0].sum(axis=2).max(axis=0)
        priority += 2 * (mentions < settings.min_mentions)
    return np.asarray(priority, np.float32)


def _on_spans(scores: Sequence[Scores], weights: Floats, block: Block) -> Opinions:
    """A member's confidence is the mean probability of the classes that it gives the tokens.

    The doubt at a token weighs as its mention does or, outside mentions, as the likeliest would.
    """
    assert block.offsets is not None
    owners = np.repeat(np.arange(len(block)), block.sizes)

    def counted(mentions: tagging.Mentions, which: Flags | slice) -> Ints:
        cells = (owners[mentions.first] * len(weights) + mentions.kind)[which]
        return np.bincount(cells, minlength=len(block) * len(weights)).reshape(-1, len(weights))

    confidence, found = [], []
    for member in scores:
        decisions, _ = best_paths(member, block.offsets)
        doubt = 1 - member.values[np.arange(len(decisions)), decisions]
        if weights.min() < 1:
            in_question = np.where(decisions, decisions - 1, member.values[:, 1:].argmax(axis=1))
            doubt *= weights[in_question // tagging.POSITIONS]
        confidence.append(1 - item_means(doubt, block))
        found.append(tagging.mentions_of_classes(decisions))
    return Opinions(
        np.array(confidence, np.float32),
        np.array([counted(mentions, slice(None)) for mentions in found]),
        counted(found[0], found[0].shared_with(found[1])),
    )


def _on_items(scores: Sequence[Scores], weights: Floats, *, exclusive: bool) -> Opinions:
    """A member's confidence is the probability of its class, or of its least sure yes or no."""
    values = np.array([member.values for member in scores])
    if exclusive:
        found = values.argmax(axis=2)[:, :, None] == np.arange(len(weights))
        # Two classes are one question, which is worth asking if either of them counts.
        doubt = (1 - values) * found * (1 if len(weights) == 2 else weights)
    else:
        found, doubt = values > 0.5, np.minimum(values, 1 - values) * weights
    counts = found.astype(np.int8)
    return Opinions(1 - doubt.max(axis=2), counts, counts[0] * counts[1])


def _f_measure(opinions: Opinions, weighing: Weighing) -> Floats:
    weights = weighing.weights
    total = (opinions.found.sum(axis=0) * weights).sum(axis=1)
    return _ratio(2 * (opinions.shared * weights).sum(axis=1), total)


def _macro_f_measure(opinions: Opinions, weighing: Weighing) -> Floats:
    """The weighted mean of the F-measures of the categories that either member found."""
    order = np.argsort(weighing.category, kind="stable")
    starts = np.unique(weighing.category[order], return_index=True)[1]
    shared, total = (
        np.add.reduceat((counts * weighing.of_level)[:, order], starts, axis=1)
        for counts in (opinions.shared, opinions.found.sum(axis=0))
    )
    weights = (total > 0) * weighing.of_category[order][starts]
    return _ratio((weights * _ratio(2 * shared, total)).sum(axis=1), weights.sum(axis=1))


def _ratio(part: Floats, whole: Floats) -> Floats:
    """1 where there is nothing to disagree on."""
    return np.divide(part, whole, out=np.ones(part.shape, np.float32), where=whole > 0)
