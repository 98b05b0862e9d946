"""A snapshot of the ledger, turned into the order that workers carry out."""

import secrets
import time
from dataclasses import dataclass, field

from aldaemon.artifacts.manifests import RoundOrder, bundle_items
from aldaemon.learning.round_types import SAMPLE_ITEMS, Labelled, RoundRequest
from aldaemon.learning.stopping.curve import Point, current_era, is_point, reference_points
from aldaemon.ledger.labels import Amount
from aldaemon.service.context import Context
from aldaemon.service.jobs.featurising import Featurising
from aldaemon.service.pool.holdout import draw

_BATCHES_AHEAD_IN_A_TOOL = 2
_MOST_SAMPLE_LABELS = 10_000


@dataclass
class RoundPlan:
    request: RoundRequest
    seq: int  # the last annotation that it has seen
    era: int
    training: Amount
    can_learn: bool
    audit_rows: list[int]
    out_of: str | None  # "budget" or "pool_exhausted", if nothing more can be sent
    has_every_label: bool  # outside the audit: the confidence set has none
    counts_as_point: bool = False
    references: dict[str, Point] = field(default_factory=dict)
    sample_rows: list[int] | None = None
    name: str = field(default_factory=lambda: secrets.token_hex(4))
    started: float = field(default_factory=time.monotonic)

    @property
    def order_name(self) -> str:
        return f"round-{self.request.round}-{self.name}"

    @property
    def delivers(self) -> bool:
        """Whether it settles which model users get, so that no refit is needed for its labels."""
        return self.has_every_label and not (self.can_learn and self.sample_rows is not None)


def plan_round(context: Context) -> RoundPlan:
    ledger, settings = context.ledger, context.settings
    started, loop = time.monotonic(), ledger.progress.state()
    training, amount = ledger.labels.training()
    withheld, confidence_rows = ledger.items.withheld(), ledger.items.reserved("confidence")
    free = ledger.items.row_count() - len({*withheld, *confidence_rows})
    ahead = _BATCHES_AHEAD_IN_A_TOOL if settings.connector else 1
    wanted = max(
        ahead * settings.selection.batch - context.measure(ledger.outstanding.awaited()), 0
    )
    allowed = budget_left(context)
    audit_rows, audit_amount = _audit_share(context, wanted, allowed, pool_is_empty=not free)
    request = RoundRequest(
        round=loop.round + 1,
        training=training,
        withheld=withheld,
        confidence_rows=confidence_rows,
        wanted=max(wanted - audit_amount, 0),
        most_items=None if allowed is None else allowed - len(audit_rows),
        audit=ledger.labels.audited(),
    )
    out_of = "budget" if allowed == 0 else None if free or audit_rows else "pool_exhausted"
    can_learn = context.task.can_learn(training.labels)
    seq, has_all = ledger.labels.last_seq(), not ledger.statistics.has_confidence_labels()
    plan = RoundPlan(request, seq, loop.era, amount, can_learn, audit_rows, out_of, has_all)
    plan.started = started
    if can_learn and confidence_rows:
        _add_comparisons(context, plan)
    return plan


def budget_left(context: Context) -> int | None:
    """How many more items may be sent, counting those that are out as spent. None: no budget."""
    ledger, budget = context.ledger, context.settings.stopping.budget
    if budget is None:
        return None
    return max(budget - ledger.labels.count() - ledger.outstanding.awaited().items, 0)


def whole_pool_order(context: Context, plan: RoundPlan, features: Featurising) -> RoundOrder:
    parts: list[list[int]] = [[]]
    for number, shard in enumerate(features.setup.shards):
        first = features.setup.shards[parts[-1][0]] if parts[-1] else shard
        if parts[-1] and shard.stop - first.start > context.settings.workers.items_per_job:
            parts.append([])
        parts[-1].append(number)
    previous = context.ledger.progress.state().models.get("point") if plan.counts_as_point else None
    return RoundOrder(features.name, plan.request, previous, parts if len(parts) > 1 else [])


def sample_order(context: Context, plan: RoundPlan, features: Featurising) -> RoundOrder:
    """The same round on the labelled items and a random sample, numbered afresh."""
    request, items, seed = plan.request, context.ledger.items, context.settings.seed
    training = request.training
    known = sorted(draw(range(len(training.rows)), (), _MOST_SAMPLE_LABELS, seed))
    taken = request.withheld + request.confidence_rows
    candidates = draw(
        range(items.row_count()), taken, max(SAMPLE_ITEMS, request.wanted), seed, 3, len(taken)
    )
    plan.sample_rows = [training.rows[number] for number in known] + candidates
    plan.counts_as_point = False
    first = list(range(len(known)))
    labelled = Labelled(first, [training.labels[number] for number in known])
    within = RoundRequest(request.round, labelled, first, [], request.wanted, request.most_items)
    bodies = [stored.body for stored in items.at_rows(plan.sample_rows)]
    return RoundOrder(features.name, within, sample=bundle_items(bodies))


def _audit_share(
    context: Context, wanted: int, allowed: int | None, *, pool_is_empty: bool
) -> tuple[list[int], int]:
    if not context.settings.audit.items:
        return [], 0
    share = wanted if pool_is_empty else wanted * context.settings.audit.share
    waiting = context.ledger.items.audit_waiting()[:wanted][:allowed]
    rows: list[int] = []
    amount = 0
    for stored in context.ledger.items.at_rows(waiting):
        if amount >= share:
            break
        rows.append(stored.row)
        amount += context.measure(Amount(1, context.task.size(stored.item)))
    return rows, amount


def _add_comparisons(context: Context, plan: RoundPlan) -> None:
    history, request = context.ledger.progress, plan.request
    loop, points = history.state(), history.points()
    if points:
        request.tuning = points[-1].evidence.tuning
    fresh, amount = context.ledger.labels.training(since=loop.point_seq)
    # Confidence that drops because labels were retracted is no fall.
    has_shrunk = points and points[-1].era == loop.era and plan.training.size <= points[-1].size
    plan.counts_as_point = not has_shrunk and is_point(
        context.measure(amount), context.settings.selection.batch
    )
    same_classes = list(context.task.classes(request.training.labels)) == loop.classes
    if plan.counts_as_point and points:
        request.fresh, request.previous_confidence = fresh, points[-1].confidence
        if same_classes and points[-1].era == loop.era:
            plan.references = reference_points(current_era(points), plan.training.size)
    for name, point in plan.references.items():
        if packed := history.decisions(point):
            request.references[name] = packed
