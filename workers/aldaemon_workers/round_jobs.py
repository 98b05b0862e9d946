"""Jobs that run a round, whole or in parts. Running one twice gives the same artifact."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property

import numpy as np

from aldaemon.artifacts.manifests import (
    RoundOrder,
    model_of,
    outcome_of,
    shortlist_of,
    unbundle_items,
)
from aldaemon.errors import DamagedArtifact
from aldaemon.learning import round as learning_round
from aldaemon.learning import sampling
from aldaemon.learning.corpus import Corpus
from aldaemon.learning.plan import RoundOutcome
from aldaemon.learning.selection.batch import Shortlist, shortlist
from aldaemon.learning.trained import Trained
from aldaemon_workers.cache import WorkerCache

_saver = ThreadPoolExecutor(1, thread_name_prefix="saver")


class _Round:
    def __init__(self, cache: WorkerCache, name: str) -> None:
        self._bench, self._name = cache, name
        self._order: RoundOrder = cache.store.read(name, RoundOrder)
        self._request = self._order.request
        self._setup, self._recipe = cache.setup(self._order.setup)

    @cached_property
    def _corpus(self) -> Corpus:
        return self._bench.corpus(self._setup)

    def sample(self) -> None:
        items = unbundle_items(self._order.sample)
        embed = self._bench.embed(self._setup, self._recipe)
        self.finish(sampling.sample_round(self._recipe, items, self._request, embed))

    def train(self) -> Trained:
        return learning_round.train(self._recipe, self._corpus, self._request)

    def save(self, trained: Trained) -> None:
        about = {"round": self._request.round, "labelled": len(self._request.training.rows)}
        self._bench.save_model(model_of(self._name), trained, self._setup, **about)

    def saved(self) -> Trained:
        return self._bench.model(model_of(self._name))

    def previous(self) -> Trained | None:
        # It serves only to measure contradiction, which is not worth failing a round for.
        with suppress(DamagedArtifact):
            if self._order.previous_model:
                return self._bench.model(self._order.previous_model)
        return None

    def score(self, part: int) -> None:
        best = shortlist(self.saved(), self._corpus, self._request, self._order.parts[part])
        self._bench.store.write(shortlist_of(self._name, part), vars(best))

    def conclude(self, trained: Trained, previous: Trained | None) -> RoundOutcome:
        parts = [
            Shortlist(**self._bench.store.read(shortlist_of(self._name, part)))
            for part in range(len(self._order.parts))
        ]
        best = Shortlist.merge(parts, self._request) if parts else None
        return learning_round.conclude(trained, previous, self._corpus, self._request, best)

    def conclude_unscored(self, trained: Trained) -> RoundOutcome:
        nothing = Shortlist(np.empty(0, np.int64), np.empty(0, np.float32))
        return learning_round.conclude(trained, None, self._corpus, self._request, nothing)

    def finish(self, outcome: RoundOutcome) -> None:
        self._bench.store.write(outcome_of(self._name), outcome)


def sample_round(cache: WorkerCache, name: str, _: int) -> None:
    _Round(cache, name).sample()


def whole_round(cache: WorkerCache, name: str, _: int) -> None:
    this_round = _Round(cache, name)
    previous = this_round.previous()
    trained = this_round.train()
    saving = _saver.submit(this_round.save, trained)
    outcome = this_round.conclude(trained, previous)
    saving.result()
    this_round.finish(outcome)


def train(cache: WorkerCache, name: str, _: int) -> None:
    this_round = _Round(cache, name)
    this_round.save(this_round.train())


def refit(cache: WorkerCache, name: str, _: int) -> None:
    """A model and its score on the audit, with no look at the pool."""
    this_round = _Round(cache, name)
    trained = this_round.train()
    this_round.save(trained)
    this_round.finish(this_round.conclude_unscored(trained))


def score_part(cache: WorkerCache, name: str, part: int) -> None:
    _Round(cache, name).score(part)


def conclude(cache: WorkerCache, name: str, _: int) -> None:
    this_round = _Round(cache, name)
    this_round.finish(this_round.conclude(this_round.saved(), this_round.previous()))
