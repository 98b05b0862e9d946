"""One round: train, score the pool, select a batch and measure the model for the stopping rules.

Workers and the simulator both call `train` and then `conclude`.
"""

from aldaemon.config.settings import Recipe
from aldaemon.learning.corpus import Corpus
from aldaemon.learning.evidence import measure
from aldaemon.learning.label_names import NameSource
from aldaemon.learning.quality.audit import estimate
from aldaemon.learning.round_types import Pick, RoundOutcome, RoundRequest
from aldaemon.learning.selection.batch import Shortlist, select_batch, shortlist
from aldaemon.learning.trained import Trained


def train(
    recipe: Recipe, corpus: Corpus, request: RoundRequest, names: NameSource | None = None
) -> Trained:
    block = corpus.take(request.training.rows)
    return Trained.fit(recipe, block, request.training.labels, request.tuning, names)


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
    seen, previous = trained.among_seen(), previous and previous.among_seen()
    outcome = RoundOutcome(picks, list(seen.classes))
    if request.confidence_rows:
        first = best.rows[: len(rows)]
        outcome.evidence, outcome.decisions = measure(seen, previous, corpus, request, first)
    if request.audit.rows:
        predicted = trained.suggest(corpus.take(request.audit.rows))[0]
        outcome.audit = estimate(trained.task, seen.classes, request.audit.labels, predicted)
    return outcome
