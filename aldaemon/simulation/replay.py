"""The loop of rounds, with a corpus's own labels standing in for annotators."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Self

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.encoders import Encoders
from aldaemon.encoders.fine_tuning import fine_tune
from aldaemon.learning.arrays import Embed, Ints, join_ranges, offsets_of
from aldaemon.learning.blending import blend
from aldaemon.learning.corpus import Block, Corpus
from aldaemon.learning.features import featurise, fit_space
from aldaemon.learning.features.space import FeatureSpace
from aldaemon.learning.label_names import LabelNames, NameSource
from aldaemon.learning.round import conclude, train
from aldaemon.learning.round_types import (
    SAMPLE_ITEMS,
    SPACE_SAMPLE_ITEMS,
    Labelled,
    RoundRequest,
)
from aldaemon.learning.sample_round import sample_round
from aldaemon.learning.spans.tagging import Mentions, mentions_of_spans
from aldaemon.learning.stopping.curve import Curve
from aldaemon.learning.tasks import task_for
from aldaemon.learning.tasks.spans import spans_in
from aldaemon.learning.trained import Trained
from aldaemon.records import Item, Label, Span
from aldaemon.simulation.runs import FineTuned, Step


@dataclass
class Material:
    """A featurised pool and test set. The test inputs are also the confidence set."""

    items: Sequence[Item]
    labels: Sequence[Label]
    pool: Block
    test: Block
    test_labels: Sequence[Label]
    embed: Embed | None = None
    space: FeatureSpace | None = None
    test_items: Sequence[Item] = ()

    @classmethod
    def featurise(
        cls,
        recipe: Recipe,
        pool: Sequence[tuple[Item, Label]],
        test: Sequence[tuple[Item, Label]],
        embed: Embed | None = None,
    ) -> Self:
        items, test_items = [item for item, _ in pool], [item for item, _ in test]
        # Corpora often come sorted by label. The order is fixed, so that all seeds share features.
        sample = np.random.default_rng(0).permutation(len(items))[:SPACE_SAMPLE_ITEMS]
        space = fit_space(recipe, [items[row] for row in sample], embed)
        return cls(
            items,
            [label for _, label in pool],
            featurise(recipe, space, items, embed),
            featurise(recipe, space, test_items, embed),
            [label for _, label in test],
            embed,
            space,
            test_items,
        )

    def names(self, recipe: Recipe) -> NameSource | None:
        if self.space is None:
            return None
        return cache(partial(LabelNames.of, recipe, space=self.space, embed=self.embed))

    def fine_tuned(
        self, trained: Trained, rows: list[int], on_step: Callable[[], None] = lambda: None
    ) -> FineTuned:
        """Tune an encoder for the model that was trained on these rows, as a project would."""
        recipe, examples = trained.recipe, [(self.items[row], self.labels[row]) for row in rows]
        encoders, block = Encoders(recipe, Path()), self.pool.take(np.array(rows))
        trial, tuned = fine_tune(recipe, encoders, examples, block, self.names(recipe), on_step)
        opinion = tuned.load(recipe, encoders)(self.test_items) if tuned else None
        predicted = trained.suggest(self.test, opinion and blend(trained, self.test, opinion))[0]
        return FineTuned(trained.task.score(self.test_labels, predicted), trial)

    def score(self, trained: Trained) -> float:
        return trained.task.score(self.test_labels, trained.suggest(self.test)[0])

    def full_score(self, recipe: Recipe) -> float:
        return self.score(Trained.fit(recipe.without_committee(), self.pool, list(self.labels)))


def replay(
    recipe: Recipe,
    material: Material,
    max_labels: int | None = None,
    *,
    past_budget: bool = False,
    on_model: Callable[[Trained, list[int]], None] = lambda *_: None,
) -> Iterator[Step]:
    """Yield each round until the pool, the budget or `max_labels` units are spent.

    No stopping rule is applied: the caller stops. `on_model` is given each step's model and rows.
    """
    task, pool_rows = task_for(recipe), len(material.pool)
    corpus = Corpus([material.pool, material.test])
    confidence_rows = list(range(pool_rows, len(corpus)))
    sizes, names = material.pool.sizes, material.names(recipe)
    rows: list[int] = []
    fresh: list[int] = []
    curve = Curve()
    decisions: dict[int, bytes] = {}
    previous: Trained | None = None

    def labelled(chosen: list[int]) -> Labelled:
        return Labelled(chosen, [material.labels[row] for row in chosen])

    for number in range(1, pool_rows + 2):
        size, budget = int(sizes[rows].sum()), recipe.stopping.budget
        allowed = (
            None if budget is None or (past_budget and len(rows) >= budget) else budget - len(rows)
        )
        request = RoundRequest(
            number, labelled(rows), rows, confidence_rows, recipe.selection.batch, allowed
        )
        if not task.can_learn(request.training.labels):
            picked = _within(_seed(recipe, material, request), sizes, size, max_labels)
        else:
            curve = curve.for_classes(task.classes(request.training.labels))
            request.tuning = curve.tuning
            curve.add_comparisons(request, size, labelled(fresh), decisions.get)
            trained = train(recipe, corpus, request, names)
            outcome = conclude(trained, previous, corpus, request)
            picked = _within([pick.row for pick in outcome.picks], sizes, size, max_labels)
            assert outcome.evidence
            point = curve.point(number, len(rows), size, outcome.evidence)
            amount = int(sizes[fresh].sum()) if recipe.selection.batch_words else len(fresh)
            on_curve = curve.counts(size, amount, recipe.selection.batch)
            if on_curve:
                curve = curve.with_point(point)
                decisions[number], previous, fresh = outcome.decisions, trained, []
            if on_curve or not picked or len(rows) == budget:
                on_model(trained, rows)
                yield Step(point, material.score(trained), on_curve)
        if not picked:
            return
        rows, fresh = sorted(rows + picked), fresh + picked


def _within(picked: list[int], sizes: Ints, size: int, max_labels: int | None) -> list[int]:
    """Cut a batch short after the item that brings the labelled units to `max_labels`."""
    if max_labels is None:
        return picked
    before = size + offsets_of(sizes[picked])[:-1]
    return picked[: int(np.searchsorted(before, max_labels))]


def _seed(recipe: Recipe, material: Material, request: RoundRequest) -> list[int]:
    known = request.training.rows
    free = np.setdiff1d(np.arange(len(material.pool)), known)
    shuffled = np.random.default_rng([recipe.seed, len(known)]).permutation(free)
    rows = known + shuffled[: max(SAMPLE_ITEMS, request.wanted)].tolist()
    within = request.on_sample(request.training.labels)
    outcome = sample_round(recipe, [material.items[row] for row in rows], within, material.embed)
    return [rows[pick.row] for pick in outcome.picks]


def by_token(recipe: Recipe, material: Material) -> Material:
    """Make each pool token an item, with its context's features, as Vlachos does.

    Test items stay whole.
    """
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
