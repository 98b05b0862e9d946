"""Rounds that need only a sample of the pool, so that no annotator waits for its features."""

from collections.abc import Sequence

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Embed
from aldaemon.learning.corpus import Corpus
from aldaemon.learning.defaults import diversifies
from aldaemon.learning.features import fit_space
from aldaemon.learning.round import conclude, train
from aldaemon.learning.round_types import Pick, RoundOutcome, RoundRequest
from aldaemon.learning.selection.batch import batch_length
from aldaemon.learning.selection.first_batches import first_picks
from aldaemon.learning.tasks import task_for
from aldaemon.records import Item


def sample_round(
    recipe: Recipe, items: Sequence[Item], request: RoundRequest, embed: Embed | None
) -> RoundOutcome:
    """Choose a batch from `items`, which the request's rows number.

    The rows that are not withheld are a random sample of the pool, in random order. The outcome
    has no evidence: its features are not the project's.
    """
    task = task_for(recipe)
    if not task.can_learn(request.training.labels):
        return RoundOutcome([Pick(row) for row in _seed(recipe, items, request, embed)])
    quick = recipe.model_copy(update={"features": recipe.features.without_embeddings()})
    corpus = Corpus([fit_space(quick, items).transform(items)])
    return conclude(train(quick, corpus, request), None, corpus, request)


def _seed(
    recipe: Recipe, items: Sequence[Item], request: RoundRequest, embed: Embed | None
) -> list[int]:
    task = task_for(recipe)
    rows = np.setdiff1d(np.arange(len(items)), request.withheld)
    length = batch_length(recipe, request, np.array([task.size(items[row]) for row in rows]))
    if not diversifies(recipe):
        return [int(row) for row in rows[:length]]
    seen = {name for label in request.training.labels for name in task.names(label)}
    missing = [text for name, text in recipe.features.descriptions.items() if name not in seen]
    candidates, known = ([items[row] for row in some] for some in (rows, request.withheld))
    picks = first_picks(recipe, candidates, known, missing, length, embed)
    return [int(rows[pick]) for pick in picks]
