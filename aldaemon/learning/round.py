"""One round: retrain, rescore, measure and choose. The daemon and the simulator both run this."""

from aldaemon.config.settings import Recipe
from aldaemon.learning.corpus import Corpus
from aldaemon.learning.evidence import measure
from aldaemon.learning.quality.audit import estimate
from aldaemon.learning.round_types import RoundOutcome, RoundRequest
from aldaemon.learning.selection.batch import Shortlist, choose, shortlist
from aldaemon.learning.trained import Trained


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
    """`previous` is the last point's model; `best`, the shortlist if others scored the pool."""
    if best is None:
        best = shortlist(trained, corpus, request, range(len(corpus.blocks)))
    outcome = RoundOutcome(choose(trained, corpus, request, best), list(trained.classes))
    if request.confidence_rows:
        least_sure = best.rows[: len(outcome.picks)]
        outcome.evidence, outcome.decisions = measure(
            trained, previous, corpus, request, least_sure
        )
    if request.audit.rows:
        predicted = trained.suggest(corpus.take(request.audit.rows))[0]
        outcome.audit = estimate(trained.task, trained.classes, request.audit.labels, predicted)
    return outcome
