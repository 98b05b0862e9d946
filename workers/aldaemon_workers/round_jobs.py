"""Jobs that run a round, whole or in parts. Running one twice gives the same artifact."""

from contextlib import suppress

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
from aldaemon.learning.selection import Shortlist, shortlist
from aldaemon_workers.workbench import Workbench


class _Round:
    def __init__(self, bench: Workbench, name: str) -> None:
        self._bench, self._name = bench, name
        self._order: RoundOrder = bench.store.read(name, RoundOrder)
        self._request = self._order.request
        self._setup, self._recipe = bench.setup(self._order.setup)

    def sample(self) -> None:
        items = unbundle_items(self._order.sample)
        embed = self._bench.embed(self._setup, self._recipe)
        outcome = sampling.sample_round(self._recipe, items, self._request, embed)
        self._bench.store.write(outcome_of(self._name), outcome)

    def train(self) -> None:
        trained = learning_round.train(self._recipe, self._bench.corpus(self._setup), self._request)
        about = {"round": self._request.round, "labelled": len(self._request.training.rows)}
        self._bench.save_model(model_of(self._name), trained, self._setup, **about)

    def score(self, part: int) -> None:
        trained, corpus = self._bench.model(model_of(self._name)), self._bench.corpus(self._setup)
        best = shortlist(trained, corpus, self._request, self._order.parts[part])
        self._bench.store.write(shortlist_of(self._name, part), vars(best))

    def conclude(self) -> None:
        bench, request = self._bench, self._request
        parts = [
            Shortlist(**bench.store.read(shortlist_of(self._name, part)))
            for part in range(len(self._order.parts))
        ]
        previous = None
        if self._order.previous_model:
            # It serves only to measure contradiction, which is not worth failing a round for.
            with suppress(DamagedArtifact):
                previous = bench.model(self._order.previous_model)
        outcome = learning_round.conclude(
            bench.model(model_of(self._name)),
            previous,
            bench.corpus(self._setup),
            request,
            Shortlist.merge(parts, request) if parts else None,
        )
        bench.store.write(outcome_of(self._name), outcome)


def sample_round(bench: Workbench, name: str, _: int) -> None:
    _Round(bench, name).sample()


def whole_round(bench: Workbench, name: str, _: int) -> None:
    this_round = _Round(bench, name)
    this_round.train()
    this_round.conclude()


def train(bench: Workbench, name: str, _: int) -> None:
    _Round(bench, name).train()


def score_part(bench: Workbench, name: str, part: int) -> None:
    _Round(bench, name).score(part)


def conclude(bench: Workbench, name: str, _: int) -> None:
    _Round(bench, name).conclude()
