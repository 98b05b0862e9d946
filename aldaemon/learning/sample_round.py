"""A round on a sample of the pool, so that no annotator waits for a model or for features."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Embed
from aldaemon.learning.corpus import Corpus
from aldaemon.learning.defaults import diversifies
from aldaemon.learning.features import embedding_cost, featurise, fit_space
from aldaemon.learning.label_names import LabelNames, names_suggest
from aldaemon.learning.round import conclude, train
from aldaemon.learning.round_types import Pick, RoundOutcome, RoundRequest
from aldaemon.learning.selection.batch import batch_length
from aldaemon.learning.selection.first_batches import first_picks
from aldaemon.learning.tasks import task_for
from aldaemon.records import Item

# How much text a round may embed, apart from what is embedded already.
_BYTES_FOR_LABELLED = 80_000
_BYTES_FOR_CANDIDATES = 20_000
_MIN_CANDIDATES_PER_PLACE = 2


def sample_round(
    recipe: Recipe,
    items: Sequence[Item],
    request: RoundRequest,
    embed: Embed | None,
    is_embedded: Callable[[Item], bool] | None = None,
) -> RoundOutcome:
    """Choose a batch from `items`, which the request's rows number.

    The labelled items come first, and then a random sample of the pool, in random order. The
    outcome has no evidence: its features are not the project's.
    """
    if not task_for(recipe).can_learn(request.training.labels):
        return RoundOutcome(_seed(recipe, items, request, embed))
    rows = _affordable_rows(recipe, items, request, embed, is_embedded or (lambda _: False))
    if rows is None:
        recipe = recipe.model_copy(update={"features": recipe.features.without_embeddings()})
        rows, embed = list(range(len(items))), None
    items = [items[row] for row in rows]
    # Labelled items lie near the boundary, so the random ones come first in fitting an embedding.
    space = fit_space(recipe, items[::-1] if embed else items, embed)
    corpus = Corpus([featurise(recipe, space, items, embed)])
    trained = train(
        recipe, corpus, request, partial(LabelNames.of, recipe, space=space, embed=embed)
    )
    outcome = conclude(trained, None, corpus, request)
    for pick in outcome.picks:
        pick.row = rows[pick.row]
    return outcome


def _affordable_rows(
    recipe: Recipe,
    items: Sequence[Item],
    request: RoundRequest,
    embed: Embed | None,
    is_embedded: Callable[[Item], bool],
) -> list[int] | None:
    """Return the labelled rows and enough candidates, if they can all be embedded quickly."""
    if not (embed and recipe.features.is_projected):
        return None
    known = len(request.training.rows)
    costs = np.array([0 if is_embedded(item) else embedding_cost(recipe, item) for item in items])
    is_within = np.cumsum(costs[known:]) <= _BYTES_FOR_CANDIDATES
    candidates = known + np.flatnonzero(is_within | (costs[known:] == 0))
    sizes = np.array([task_for(recipe).size(item) for item in items[known:]])
    least = min(_MIN_CANDIDATES_PER_PLACE * batch_length(recipe, request, sizes), len(sizes))
    if len(candidates) < least:
        return None
    if costs[:known].sum() > _BYTES_FOR_LABELLED:
        # Embedding some of them now lets a later round afford the rest.
        embed(items[: int(np.searchsorted(np.cumsum(costs), _BYTES_FOR_LABELLED))])
        return None
    return [*range(known), *candidates.tolist()]


def _seed(
    recipe: Recipe, items: Sequence[Item], request: RoundRequest, embed: Embed | None
) -> list[Pick]:
    task = task_for(recipe)
    rows = np.setdiff1d(np.arange(len(items)), request.withheld)
    length = batch_length(recipe, request, np.array([task.size(items[row]) for row in rows]))
    picks: Sequence[int] = range(length)
    if diversifies(recipe):
        seen = {name for label in request.training.labels for name in task.names(label)}
        missing = [text for name, text in recipe.features.descriptions.items() if name not in seen]
        candidates, known = ([items[row] for row in some] for some in (rows, request.withheld))
        picks = first_picks(recipe, candidates, known, missing, length, embed)
    chosen = [int(rows[pick]) for pick in picks]
    # Labels that are all alike contradict the names, so those are used only before any label.
    if request.training.rows or not names_suggest(recipe):
        return [Pick(row) for row in chosen]
    return _suggested_by_names(recipe, [items[row] for row in chosen], chosen, embed)


def _suggested_by_names(
    recipe: Recipe, items: Sequence[Item], rows: Sequence[int], embed: Embed | None
) -> list[Pick]:
    costs = np.cumsum([embedding_cost(recipe, item) for item in items])
    items = items[: int(np.searchsorted(costs, _BYTES_FOR_LABELLED))]
    picks = []
    if len(items) > 1:
        space = fit_space(recipe, items, embed)
        names = LabelNames.of(recipe, (), space, embed)
        assert names
        block = featurise(recipe, space, items, embed)
        picks = list(map(Pick, rows, *names.suggest(block, exclusive=task_for(recipe).exclusive)))
    return picks + [Pick(row) for row in rows[len(picks) :]]
