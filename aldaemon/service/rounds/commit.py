"""Committing a round: its result, its batch or its stop, and its events, in one transaction."""

import time
from collections.abc import Sequence

import structlog
from msgspec.structs import replace

from aldaemon.artifacts.checksum import stated_checksum
from aldaemon.artifacts.manifests import model_of
from aldaemon.artifacts.store import Store
from aldaemon.config.limits import FEWEST_CONFIDENCE_ITEMS
from aldaemon.config.project import Project
from aldaemon.config.settings import Settings
from aldaemon.events import Batch
from aldaemon.formats.batches import offer_record
from aldaemon.formats.options import ReadOptions
from aldaemon.learning.round_types import Pick, RoundOutcome
from aldaemon.learning.stopping.curve import Curve
from aldaemon.learning.stopping.rule import Verdict, decide
from aldaemon.learning.tasks import task_for
from aldaemon.ledger import Ledger
from aldaemon.ledger.items import StoredItem
from aldaemon.records import Offer
from aldaemon.service import state
from aldaemon.service.rounds.plan import RoundPlan, budget_left

log = structlog.get_logger()


class Committer:
    def __init__(self, project: Project, settings: Settings, ledger: Ledger, store: Store) -> None:
        self._project, self._settings, self._ledger, self._store = project, settings, ledger, store

    def commit(self, plan: RoundPlan, outcome: RoundOutcome) -> None:
        model = model_of(plan.order_name) if plan.can_learn and plan.sample_rows is None else None
        curve, verdict = self._judge(plan, outcome)
        with self._ledger.transaction():
            classes = outcome.classes if model else None
            state.record_round(self._ledger, plan.seq, seeding=not plan.can_learn, classes=classes)
            self._keep_model(plan, model, outcome)
            if model and verdict:
                state.record_point(self._ledger, curve, verdict, outcome.decisions, model, plan.seq)
            self._log(plan, outcome)
            if verdict and verdict.settled:
                state.advise_stopping(self._ledger, curve.points)
            if reason := self._reason_to_stop(plan, verdict):
                state.stop(self._ledger, self._project, reason, curve.points)
            elif batch := self._batch(plan, outcome.picks):
                state.record_batch(self._ledger)
                publish_batch(self._settings, self._ledger, plan.request.round, batch)

    def would_stop(self, plan: RoundPlan, outcome: RoundOutcome) -> bool:
        return self._reason_to_stop(plan, self._judge(plan, outcome)[1]) is not None

    def _judge(self, plan: RoundPlan, outcome: RoundOutcome) -> tuple[Curve, Verdict | None]:
        """The curve after this round, and the rule's verdict if the round counts towards it."""
        curve = self._ledger.progress.curve()
        if not (plan.counts_as_point and outcome.evidence):
            return curve, None
        curve = curve.for_classes(outcome.classes)
        curve = curve.with_point(curve.point(plan.request.round, *plan.training, outcome.evidence))
        verdict = decide(curve.points, self._settings.stopping)
        if len(plan.request.confidence_rows) < FEWEST_CONFIDENCE_ITEMS:
            verdict.stop, verdict.settled = None, False
        return curve, verdict

    def _reason_to_stop(self, plan: RoundPlan, verdict: Verdict | None) -> str | None:
        if verdict and verdict.stop:
            return verdict.stop
        ledger = self._ledger
        finished = plan.seq == ledger.labels.last_seq() and not ledger.outstanding.awaited().items
        return plan.out_of if finished else None

    def _keep_model(self, plan: RoundPlan, model: str | None, outcome: RoundOutcome) -> None:
        delivered = self._ledger.progress.state().delivered
        delivered_seq = delivered.seq if delivered else -1  # a refit may be ahead of this round
        if plan.delivers and plan.seq >= delivered_seq:
            checksum = checksum_of(self._store, model)
            state.deliver_model(self._ledger, model, checksum, plan.seq, outcome.audit)
        elif model and plan.seq > delivered_seq:
            state.offer_interim_model(self._ledger, model, outcome.audit)

    def _log(self, plan: RoundPlan, outcome: RoundOutcome) -> None:
        fields = {
            "round": plan.request.round,
            "labelled": plan.training.items,
            "point": plan.counts_as_point,
            "confidence": outcome.evidence.confidence if outcome.evidence else None,
            "kappa": outcome.evidence.kappa if outcome.evidence else {},
            "change": outcome.evidence.change if outcome.evidence else {},
            "contradiction": outcome.evidence.contradiction if outcome.evidence else None,
            "falls": self._ledger.progress.state().falls,
            "features": "sample" if plan.sample_rows is not None else "pool",
        }
        self._ledger.after_commit(
            lambda: log.info("round", **fields, seconds=round(time.monotonic() - plan.started, 4))
        )

    def _batch(self, plan: RoundPlan, picks: list[Pick]) -> list[tuple[StoredItem, Offer]]:
        if plan.sample_rows is not None:
            picks = [Pick(plan.sample_rows[p.row], p.suggestion, p.confidence) for p in picks]
        # Audit items are spread evenly, so that a batch that is left unfinished has its share.
        stride = (len(picks) + len(plan.audit_rows)) / max(len(plan.audit_rows), 1)
        for number, row in enumerate(plan.audit_rows):
            picks.insert(int((number + 0.5) * stride), Pick(row))
        # Answers keep coming while a round runs, and some are for items that were never sent.
        taken = self._ledger.outstanding.taken([pick.row for pick in picks])
        allowed = budget_left(self._settings, self._ledger)
        picks = [pick for pick in picks if pick.row not in taken][:allowed]
        batch = []
        items = self._ledger.items.at_rows([pick.row for pick in picks])
        for pick, stored in zip(picks, items, strict=True):
            offer = Offer(stored.item, plan.request.round, pick.suggestion, pick.confidence)
            if pick.row in plan.audit_rows:
                offer.purpose = "audit"
            batch.append((stored, offer))
        return batch


def checksum_of(store: Store, model: str | None) -> bytes:
    return stated_checksum(store.path(model)) if model else b""


def publish_batch(
    settings: Settings,
    ledger: Ledger,
    number: int,
    batch: Sequence[tuple[StoredItem, Offer]],
    *,
    review: bool = False,
) -> None:
    """Mark the items as outstanding and emit their event, inside the caller's transaction."""
    if not settings.connector:  # a tool's answers always carry their text
        batch = _under_unambiguous_ids(ledger, batch)
    task, options = task_for(settings), ReadOptions.of(settings)
    sized = [(stored, offer, task.size(offer.item)) for stored, offer in batch]
    ledger.outstanding.send(sized, time.time())
    items = [offer_record(offer, options) for _, offer in batch]
    ledger.events.emit(Batch(round=number, items=items, review=review))
    ledger.log_after_commit("batch", round=number, count=len(items), review=review)


def _under_unambiguous_ids(
    ledger: Ledger, batch: Sequence[tuple[StoredItem, Offer]]
) -> Sequence[tuple[StoredItem, Offer]]:
    """An id that has named two texts is replaced by one that can be answered without the text."""
    ambiguous, cleared = ledger.ambiguous_ids.among(offer.item.id for _, offer in batch), []
    for stored, offer in batch:
        if offer.item.id in ambiguous:
            stored, _ = ledger.items.under_stable_id(offer.item, in_pool=False)
            offer = replace(offer, item=stored.item)
        cleared.append((stored, offer))
    return cleared
