"""A round's result, its decision and its events, in one transaction."""

import time

import structlog

from aldaemon.artifacts.manifests import model_of
from aldaemon.config.limits import FEWEST_CONFIDENCE_ITEMS
from aldaemon.learning.round_types import Pick, RoundOutcome
from aldaemon.learning.stopping.curve import Point
from aldaemon.learning.stopping.rule import Verdict, decide
from aldaemon.ledger.progress import ProjectState
from aldaemon.records import Offer
from aldaemon.service.context import Context
from aldaemon.service.rounds.plan import RoundPlan, budget_left
from aldaemon.service.rounds.publishing import publish_batch
from aldaemon.service.rounds.refits import deliver
from aldaemon.service.stops import evidence_of, stop

log = structlog.get_logger()


def commit_round(context: Context, plan: RoundPlan, outcome: RoundOutcome) -> None:
    ledger = context.ledger
    with ledger.progress.changing_loop() as loop:
        loop.round += 1
        loop.round_seq, loop.round_wanted, loop.seeding = plan.seq, False, not plan.can_learn
        points, verdict = ledger.progress.points(), Verdict()
        _note_model(context, loop, plan, outcome)
        if plan.counts_as_point and outcome.evidence:
            point = Point(loop.round, *plan.training, loop.era, outcome.evidence)
            points = [*points, point]
            verdict = _judge(context, loop, plan, points, outcome.decisions)
        fields = {
            "round": loop.round,
            "labelled": plan.training.items,
            "point": plan.counts_as_point,
            "confidence": outcome.evidence.confidence if outcome.evidence else None,
            "kappa": outcome.evidence.kappa if outcome.evidence else {},
            "change": outcome.evidence.change if outcome.evidence else {},
            "contradiction": outcome.evidence.contradiction if outcome.evidence else None,
            "falls": loop.falls,
            "features": "sample" if plan.sample_rows is not None else "pool",
        }
        ledger.after_commit(
            lambda: log.info("round", **fields, seconds=round(time.monotonic() - plan.started, 4))
        )
        if verdict.settled and not loop.settled:
            loop.settled = evidence_of(context, loop, points)
            ledger.events.emit("settled", loop.settled)
            ledger.after_commit(
                lambda: log.info("settled", round=loop.round, labelled=plan.training.items)
            )
        if reason := verdict.stop or _ran_out(context, plan):
            stop(context, loop, reason, evidence_of(context, loop, points))
        else:
            _send(context, loop, plan, outcome.picks)


def would_stop(context: Context, plan: RoundPlan, outcome: RoundOutcome) -> bool:
    """Whether committing this round now would stop the project."""
    if plan.counts_as_point and outcome.evidence:
        history = context.ledger.progress
        era = plan.era + _changes_classes(history.state(), outcome)
        point = Point(plan.request.round, *plan.training, era, outcome.evidence)
        if _verdict(context, plan, [*history.points(), point]).stop:
            return True
    return _ran_out(context, plan) is not None


def _ran_out(context: Context, plan: RoundPlan) -> str | None:
    ledger = context.ledger
    finished = plan.seq == ledger.labels.last_seq() and not ledger.outstanding.awaited().items
    return plan.out_of if finished else None


def _changes_classes(loop: ProjectState, outcome: RoundOutcome) -> bool:
    return bool(loop.classes) and outcome.classes != loop.classes


def _note_model(
    context: Context, loop: ProjectState, plan: RoundPlan, outcome: RoundOutcome
) -> None:
    model = model_of(plan.order_name) if plan.can_learn and plan.sample_rows is None else None
    if model:
        if _changes_classes(loop, outcome):
            context.start_era(loop, "the set of labels changed")
        loop.classes = outcome.classes
    delivered_seq = loop.delivered.seq if loop.delivered else -1  # a refit may be ahead
    if plan.delivers and plan.seq >= delivered_seq:
        deliver(context, loop, model, plan.seq, outcome.audit)
    elif model and plan.seq > delivered_seq:
        loop.models.setdefault("last", model)
        loop.audit = outcome.audit


def _verdict(context: Context, plan: RoundPlan, points: list[Point]) -> Verdict:
    verdict = decide(points, context.settings.stopping)
    if len(plan.request.confidence_rows) < FEWEST_CONFIDENCE_ITEMS:
        verdict.stop, verdict.settled = None, False
    return verdict


def _judge(
    context: Context, loop: ProjectState, plan: RoundPlan, points: list[Point], decisions: bytes
) -> Verdict:
    verdict = _verdict(context, plan, points)
    if "half" in plan.references:
        oldest_needed = min(point.round for point in plan.references.values())
    else:
        oldest_needed = 0 if plan.references else loop.round
    context.ledger.progress.add_point(points[-1], decisions, oldest_needed)
    loop.point_seq, loop.falls, loop.peak_round = plan.seq, verdict.falls, verdict.peak_round
    loop.models["point"] = model_of(plan.order_name)
    if not verdict.falls:
        loop.rise_seq = plan.seq
    if verdict.peak_round == loop.round:
        loop.models["peak"], loop.peak_seq = loop.models["point"], plan.seq
    return verdict


def _send(context: Context, loop: ProjectState, plan: RoundPlan, picks: list[Pick]) -> None:
    ledger = context.ledger
    if plan.sample_rows is not None:
        picks = [Pick(plan.sample_rows[p.row], p.suggestion, p.confidence) for p in picks]
    # Spread evenly, so that a batch that is left unfinished holds its share of each.
    stride = (len(picks) + len(plan.audit_rows)) / max(len(plan.audit_rows), 1)
    for number, row in enumerate(plan.audit_rows):
        picks.insert(int((number + 0.5) * stride), Pick(row))
    # Answers keep coming while a round runs, and some were never asked for.
    taken = ledger.outstanding.taken([pick.row for pick in picks])
    picks = [pick for pick in picks if pick.row not in taken]
    picks = picks[: budget_left(context)]
    if not picks:
        return
    batch = []
    for pick, stored in zip(picks, ledger.items.at_rows([pick.row for pick in picks]), strict=True):
        offer = Offer(stored.item, loop.round, pick.suggestion, pick.confidence)
        if pick.row in plan.audit_rows:
            offer.purpose = "audit"
        batch.append((stored, offer))
    loop.batch_round = loop.round
    publish_batch(context, loop.round, batch)
