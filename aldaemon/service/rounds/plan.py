"""Planning a round: a snapshot of the ledger becomes the order that a worker carries out."""

import secrets
import time
from dataclasses import dataclass, field

import numpy as np

from aldaemon.artifacts.manifests import RoundOrder, bundle_items
from aldaemon.config.settings import Settings
from aldaemon.learning.arrays import draw, space_sample
from aldaemon.learning.round_types import SAMPLE_ITEMS, RoundRequest
from aldaemon.learning.tasks import task_for
from aldaemon.ledger import Ledger
from aldaemon.ledger.labels import Amount
from aldaemon.service.jobs.featurising import Featurising

_BATCHES_AHEAD_IN_A_TOOL = 2
_MOST_SAMPLE_LABELS = 10_000


@dataclass
class RoundPlan:
    request: RoundRequest
    seq: int  # the last annotation that it has seen
    segment: int
    training: Amount
    can_learn: bool
    audit_rows: list[int]
    out_of: str | None  # "budget" or "pool_exhausted", if nothing more can be sent
    # False if users' model has more: the confidence set's labels, or a fine-tuned encoder.
    is_complete: bool
    started: float
    counts_as_point: bool = False
    sample_rows: list[int] | None = None
    parts: int = 1  # how many jobs share the scoring of the pool
    name: str = field(default_factory=lambda: secrets.token_hex(4))

    @property
    def order_name(self) -> str:
        return f"round-{self.request.round}-{self.name}"

    @property
    def delivers(self) -> bool:
        """Whether it settles which model users get, so that no refit is needed for its labels."""
        return self.is_complete and not (self.can_learn and self.sample_rows is not None)


def budget_left(settings: Settings, ledger: Ledger) -> int | None:
    """How many more items may be sent, if there is a budget. Those that are out are spent."""
    if (budget := settings.stopping.budget) is None:
        return None
    return max(budget - ledger.labels.count() - ledger.outstanding.awaited().items, 0)


class Planner:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings, self._ledger, self._task = settings, ledger, task_for(settings)
        self._selection = settings.selection

    def plan(self, *, is_tuned: bool = False) -> RoundPlan:
        ledger, selection = self._ledger, self._selection
        started, state = time.monotonic(), ledger.progress.state()
        training, amount = ledger.labels.training()
        withheld, confidence_rows = ledger.items.withheld(), ledger.items.reserved("confidence")
        free = ledger.items.row_count() - len({*withheld, *confidence_rows})
        ahead = _BATCHES_AHEAD_IN_A_TOOL if self._settings.connector else 1
        wanted = max(ahead * selection.batch - ledger.outstanding.awaited().in_unit(selection), 0)
        allowed = budget_left(self._settings, ledger)
        audit_rows, audit_amount = self._audit_share(wanted, allowed, pool_is_empty=not free)
        request = RoundRequest(
            round=state.round + 1,
            training=training,
            withheld=withheld,
            confidence_rows=confidence_rows,
            wanted=max(wanted - audit_amount, 0),
            most_items=None if allowed is None else allowed - len(audit_rows),
            audit=ledger.labels.audited(),
        )
        plan = RoundPlan(
            request,
            seq=ledger.labels.last_seq(),
            segment=state.segment,
            training=amount,
            can_learn=self._task.can_learn(training.labels),
            audit_rows=audit_rows,
            out_of="budget" if allowed == 0 else None if free or audit_rows else "pool_exhausted",
            is_complete=not (is_tuned or ledger.statistics.has_confidence_labels()),
            started=started,
        )
        if plan.can_learn and confidence_rows:
            self._compare_with_curve(plan, state.point_seq)
        return plan

    def whole_pool_order(self, plan: RoundPlan, features: Featurising) -> RoundOrder:
        parts: list[list[int]] = [[]]
        for number, shard in enumerate(features.setup.shards):
            first = features.setup.shards[parts[-1][0]] if parts[-1] else shard
            if parts[-1] and shard.stop - first.start > self._settings.workers.items_per_job:
                parts.append([])
            parts[-1].append(number)
        plan.parts, models = len(parts), self._ledger.progress.state().models
        previous = models.get("point") if plan.counts_as_point else None
        return RoundOrder(features.name, plan.request, previous, parts if len(parts) > 1 else [])

    def sample_order(self, plan: RoundPlan, features: Featurising) -> RoundOrder:
        """The same round, on some labelled items and a random sample of the others."""
        request, items, seed = plan.request, self._ledger.items, self._settings.seed
        training = request.training
        known = sorted(draw(range(len(training.rows)), (), _MOST_SAMPLE_LABELS, seed))
        taken = request.withheld + request.confidence_rows
        count = max(SAMPLE_ITEMS, request.wanted)
        if self._settings.features.is_projected:
            # The feature space is fitted on these same items, so they are embedded first.
            rows = space_sample(items.row_count(), seed)
            candidates = rows[~np.isin(rows, taken)][:count].tolist()
        else:
            candidates = draw(range(items.row_count()), taken, count, seed, 3, len(taken))
        plan.sample_rows = [training.rows[number] for number in known] + candidates
        plan.counts_as_point = False
        on_sample = request.on_sample([training.labels[number] for number in known])
        bodies = [stored.body for stored in items.at_rows(plan.sample_rows)]
        return RoundOrder(features.name, on_sample, sample=bundle_items(bodies))

    def _audit_share(
        self, wanted: int, allowed: int | None, *, pool_is_empty: bool
    ) -> tuple[list[int], int]:
        audit, items = self._settings.audit, self._ledger.items
        if not audit.items:
            return [], 0
        share = wanted if pool_is_empty else wanted * audit.share
        rows: list[int] = []
        amount = 0
        for stored in items.at_rows(items.audit_waiting()[:wanted][:allowed]):
            if amount >= share:
                break
            rows.append(stored.row)
            amount += Amount(1, self._task.size(stored.item)).in_unit(self._selection)
        return rows, amount

    def _compare_with_curve(self, plan: RoundPlan, point_seq: int) -> None:
        progress, request, size = self._ledger.progress, plan.request, plan.training.size
        curve = progress.curve()
        fresh, amount = self._ledger.labels.training(since=point_seq)
        request.tuning = curve.tuning
        plan.counts_as_point = curve.counts(
            size, amount.in_unit(self._selection), self._selection.batch
        )
        if plan.counts_as_point:
            classes = self._task.classes(request.training.labels)
            curve.for_classes(classes).add_comparisons(request, size, fresh, progress.decisions)
