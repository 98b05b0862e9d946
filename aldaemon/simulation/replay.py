"""The loop of rounds, with a corpus's own labels standing in for annotators."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from msgspec import Struct

from aldaemon.config import Recipe
from aldaemon.learning.arrays import Floats
from aldaemon.learning.corpus import Block, Corpus
from aldaemon.learning.curve import Point, current_era, is_point, reference_points
from aldaemon.learning.features import fit_space
from aldaemon.learning.plan import SAMPLE_ITEMS, Labelled, RoundRequest
from aldaemon.learning.round import conclude, train
from aldaemon.learning.sampling import Embed, sample_round
from aldaemon.learning.tasks import task_for
from aldaemon.learning.trained import Trained
from aldaemon.records import Item, Label


@dataclass
class Material:
    """A featurised pool and test set. The test inputs are also the confidence set."""

    items: Sequence[Item]
    labels: Sequence[Label]
    pool: Block
    test: Block
    test_labels: Sequence[Label]
    embed: Embed | None = None

    @classmethod
    def featurise(
        cls,
        recipe: Recipe,
        pool: Sequence[tuple[Item, Label]],
        test: Sequence[tuple[Item, Label]],
        embed: Embed | None = None,
    ) -> Self:
        def embedded(items: Sequence[Item]) -> Floats | None:
            return embed([item.display_text for item in items]) if embed else None

        items, test_items = [item for item, _ in pool], [item for item, _ in test]
        embeddings = embedded(items)
        space = fit_space(recipe, items, embeddings)
        return cls(
            items,
            [label for _, label in pool],
            space.transform(items, embeddings),
            space.transform(test_items, embedded(test_items)),
            [label for _, label in test],
            embed,
        )

    def score(self, trained: Trained) -> float:
        return trained.task.score(self.test_labels, trained.suggest(self.test)[0])

    def full_score(self, recipe: Recipe) -> float:
        return self.score(Trained.fit(recipe, self.pool, list(self.labels)))


class Step(Struct):
    point: Point
    score: float


def replay(recipe: Recipe, material: Material) -> Iterator[Step]:
    """Yield each point of the curve until the pool or the budget is spent; the caller stops."""
    task, pool_rows = task_for(recipe), len(material.pool)
    corpus = Corpus([material.pool, material.test])
    sizes = material.pool.sizes
    rows: list[int] = []
    fresh: list[int] = []
    points: list[Point] = []
    decisions: dict[int, bytes] = {}
    previous: Trained | None = None

    def labelled(chosen: list[int]) -> Labelled:
        return Labelled(chosen, [material.labels[row] for row in chosen])

    for number in range(1, pool_rows + 2):
        budget = recipe.stopping.budget
        request = RoundRequest(
            round=number,
            training=labelled(rows),
            withheld=rows,
            confidence_rows=list(range(pool_rows, len(corpus))),
            wanted=recipe.selection.batch,
            most_items=None if budget is None else budget - len(rows),
        )
        if not task.can_learn(request.training.labels):
            picked = _seed(recipe, material, request)
        else:
            size = int(sizes[rows].sum())
            same_era = previous and previous.classes == task.classes(request.training.labels)
            earlier = current_era(points) if same_era else []
            references = reference_points(earlier, size)
            request.references = {name: decisions[at.round] for name, at in references.items()}
            request.fresh = labelled(fresh)
            request.previous_confidence = points[-1].confidence if points else None
            trained = train(recipe, corpus, request)
            outcome = conclude(trained, previous, corpus, request)
            picked = [pick.row for pick in outcome.picks]
            amount = int(sizes[fresh].sum()) if recipe.selection.batch_words else len(fresh)
            if outcome.evidence and (is_point(amount, recipe.selection.batch) or not picked):
                era = earlier[-1].era if earlier else number
                points.append(Point(number, len(rows), size, era, outcome.evidence))
                decisions[number], previous, fresh = outcome.decisions, trained, []
                yield Step(points[-1], material.score(trained))
        if not picked:
            return
        rows, fresh = sorted(rows + picked), fresh + picked


def _seed(recipe: Recipe, material: Material, request: RoundRequest) -> list[int]:
    known = request.training.rows
    free = np.setdiff1d(np.arange(len(material.pool)), known)
    shuffled = np.random.default_rng([recipe.seed, len(known)]).permutation(free)
    rows = known + shuffled[: max(SAMPLE_ITEMS, request.wanted)].tolist()
    first = list(range(len(known)))
    training = Labelled(first, request.training.labels)
    within = RoundRequest(request.round, training, first, [], request.wanted, request.most_items)
    outcome = sample_round(recipe, [material.items[row] for row in rows], within, material.embed)
    return [rows[pick.row] for pick in outcome.picks]
