"""Stands in for the dispatcher, and makes up what workers would compute."""

from aldaemon.artifacts.manifests import RoundOrder, model_of
from aldaemon.learning.round_types import Evidence, Pick, RoundOutcome
from aldaemon.service.jobs.dispatcher import Dispatcher


class PretendWorkers(Dispatcher):
    def __init__(self, desk):
        self._desk, self._job = desk, None
        self.failure_count = 0

    def require(self, jobs):
        self._job = None
        for job in jobs:
            if job.name == "refit":
                self._desk.store.write(model_of(job.manifest), job.manifest)
                self._desk.store.write(job.target, RoundOutcome([]))
            elif job.background:
                self._desk.store.write(job.target, None)
            else:
                self._job = job

    def note_made(self, target):
        pass

    def is_backing_off(self):
        return False

    def finish_round(self, confidence, kappa=0.0):
        """`kappa` is the new model's agreement with every earlier one."""
        if self._job is None:
            return
        store, (job, self._job) = self._desk.store, (self._job, None)
        order = store.read(job.manifest, RoundOrder)
        request, outcome = order.request, RoundOutcome([])
        if order.sample is None:
            rows = self._desk.ledger.items.row_count()
            outcome.classes = sorted(set(request.training.labels))
            outcome.evidence = Evidence(confidence, dict.fromkeys(request.references, kappa))
            outcome.decisions = b"decisions"
            store.write(model_of(job.manifest), job.manifest)
        else:
            rows = len(order.sample["offsets"]) - 1
        free = sorted(set(range(rows)) - {*request.withheld, *request.confidence_rows})
        outcome.picks = [Pick(row) for row in free[: request.wanted][: request.most_items]]
        store.write(job.target, outcome)
