"""One round: train, score the pool, select a batch and measure the model for the stopping rules.

Workers and the simulator both call `train` and then `conclude`. Until there is a model, or while
the pool has no features yet, they call `sample_round`, so that no annotator has to wait.
"""

from collections.abc import Sequence

import numpy as np

from aldaemon.config.settings import Recipe
from aldaemon.learning.arrays import Embed
from aldaemon.learning.corpus import Corpus
from aldaemon.learning.defaults import diversifies
from aldaemon.learning.evidence import measure
from aldaemon.learning.features import fit_space
from aldaemon.learning.quality.audit import estimate
from aldaemon.learning.round_types import Pick, RoundOutcome, RoundRequest
from aldaemon.learning.selection.batch import Shortlist, batch_length, select_batch, shortlist
from aldaemon.learning.selection.first_batches import first_picks
from aldaemon.learning.tasks import task_for
from aldaemon.learning.trained import Trained
from aldaemon.records import Item


def train(recipe: Recipe, corpus: Corpus, request: RoundRequest) -> Trained:
    block = corpus.take(request.training.rows)
    return Trained.fit(recipe, block, request.training.labels, request.tuning)


def conclude(
    trained: Trained,
    previous: Trained | None,
    corpus: Corpus,
    request: RoundRequest,
    best: Shortlist | None = None,
) -> RoundOutcome:
    """Do the rest of a round with a trained model.

    `previous` is the model of the curve's last point. `best` is the shortlist, if other workers
    have already scored the pool.
    """
    if best is None:
        best = shortlist(trained, corpus, request, range(len(corpus.blocks)))
    rows = select_batch(trained, corpus, request, best)
    picks = list(map(Pick, rows.tolist(), *trained.suggest(corpus.take(rows))))
    outcome = RoundOutcome(picks, list(trained.classes))
    if request.confidence_rows:
        first = best.rows[: len(rows)]
        outcome.evidence, outcome.decisions = measure(trained, previous, corpus, request, first)
    if request.audit.rows:
        predicted = trained.suggest(corpus.take(request.audit.rows))[0]
        outcome.audit = estimate(trained.task, trained.classes, request.audit.labels, predicted)
    return outcome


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
