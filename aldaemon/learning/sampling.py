"""Rounds that need only a sample of the pool, so that no annotator waits for its features."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from aldaemon.config import Recipe
from aldaemon.learning.arrays import Floats
from aldaemon.learning.corpus import Corpus
from aldaemon.learning.features import fit_space
from aldaemon.learning.plan import Pick, RoundOutcome, RoundRequest
from aldaemon.learning.round import conclude, train
from aldaemon.learning.selection import batch_length
from aldaemon.learning.tasks import task_for
from aldaemon.records import Item

Embed: TypeAlias = Callable[[Sequence[str]], Floats]


def sample_round(
    recipe: Recipe, items: Sequence[Item], request: RoundRequest, embed: Embed | None
) -> RoundOutcome:
    """Choose a batch from `items`, which the request's rows number.

    The rows that are not withheld are a random sample of the pool, in random order. The outcome
    has no evidence: its features are not the project's.
    """
    task = task_for(recipe)
    if not task.can_learn(request.training.labels):
        rows = np.setdiff1d(np.arange(len(items)), request.withheld)
        length = batch_length(recipe, request, np.array([task.size(items[row]) for row in rows]))
        return RoundOutcome([Pick(row) for row in rows[:length].tolist()])
    quick = recipe.model_copy(update={"features": recipe.features.without_embeddings()})
    corpus = Corpus([fit_space(quick, items).transform(items)])
    return conclude(train(quick, corpus, request), None, corpus, request)
