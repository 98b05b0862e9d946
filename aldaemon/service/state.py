"""The only writer of the project's state. Each function is one transition, with its events.

Call it inside a transaction, so that it is committed with what caused it.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import structlog
from msgspec.structs import replace

from aldaemon.config.project import Project
from aldaemon.events import Resumed, Settled, Stop
from aldaemon.learning.round_types import Estimate
from aldaemon.learning.stopping.criteria import EXPLANATIONS
from aldaemon.learning.stopping.curve import Curve, Point, current_segment
from aldaemon.learning.stopping.rule import Verdict
from aldaemon.ledger import Ledger
from aldaemon.ledger.progress import RAN_OUT, Delivered, ProjectState, Tuning

log = structlog.get_logger()

_REASONS = {
    "confidence_fell": (
        "the model's confidence has fallen {falls} rounds in a row, which suggests that the rest "
        "of the pool has little left to teach it"
    ),
    "settled": "the model's predictions have stopped changing as labels are added",
    "budget": "the budget is spent",
    "pool_exhausted": "nothing is left in the pool to label",
    **EXPLANATIONS,
}


def want_round(ledger: Ledger) -> None:
    _change(ledger, ledger.progress.state(), round_wanted=True)


def restart_curve(ledger: Ledger, cause: str) -> None:
    """Start counting falls again, because later confidences cannot be compared with earlier."""
    state = ledger.progress.state()
    segment = state.segment + 1
    causes = state.restart_causes | {segment: cause}
    _change(ledger, state, segment=segment, restart_causes=causes, falls=0, settled=None)
    if state.round:
        ledger.log_after_commit("curve_restarted", cause=cause)


def record_round(ledger: Ledger, seq: int, *, seeding: bool, classes: list[str] | None) -> None:
    """`classes` are given if the round trained the project's model."""
    state = ledger.progress.state()
    restarts = classes is not None and ledger.progress.curve().restarts_with(classes)
    _change(
        ledger,
        state,
        round=state.round + 1,
        round_seq=seq,
        round_wanted=False,
        seeding=seeding,
        classes=state.classes if classes is None else classes,
    )
    if restarts:
        restart_curve(ledger, "the set of labels changed")


def record_point(
    ledger: Ledger, curve: Curve, verdict: Verdict, decisions: bytes, model: str, seq: int
) -> None:
    """Store the last point of this curve, and what the stopping rule made of it."""
    state, point = ledger.progress.state(), curve.points[-1]
    ledger.progress.add_point(point, decisions, curve.oldest_reference())
    is_peak = verdict.peak_round == point.round
    _change(
        ledger,
        state,
        falls=verdict.falls,
        peak_round=verdict.peak_round,
        point_seq=seq,
        rise_seq=state.rise_seq if verdict.falls else seq,
        peak_seq=seq if is_peak else state.peak_seq,
        models=state.models | {"point": model} | ({"peak": model} if is_peak else {}),
    )


def record_batch(ledger: Ledger) -> None:
    state = ledger.progress.state()
    _change(ledger, state, batch_round=state.round)


def record_review(ledger: Ledger) -> int:
    """A batch for review takes a round's number, which is returned, but trains nothing."""
    state = ledger.progress.state()
    _change(ledger, state, round=state.round + 1)
    return state.round + 1


def deliver_model(
    ledger: Ledger,
    model: str | None,
    checksum: bytes,
    seq: int,
    audit: Estimate | None,
    tuned: str | None = None,
) -> None:
    """Make this the model that users get. It is None if the labels are too few for one."""
    state = ledger.progress.state()
    others = {which: name for which, name in state.models.items() if which != "last"}
    models = others | {"last": model} if model else others
    delivered = Delivered(seq, state.segment, checksum, tuned)
    _change(ledger, state, models=models, delivered=delivered, audit=audit)


def record_tuning(ledger: Ledger, tuning: Tuning, seconds: float) -> None:
    if cause := tuning.outcome.failure:
        _change(ledger, ledger.progress.state(), failed_tuning=tuning)
        ledger.after_commit(lambda: log.warning("fine_tuning_failed", cause=cause))
        return
    _change(ledger, ledger.progress.state(), tuning=tuning, failed_tuning=None)
    if trial := tuning.outcome.trial:
        ledger.log_after_commit(
            "fine_tuned",
            labelled=tuning.labelled,
            without=trial.without,
            tuned=trial.tuned,
            used=trial.is_better,
            seconds=round(seconds, 1),
        )


def offer_interim_model(ledger: Ledger, model: str, audit: Estimate | None) -> None:
    """A model that lacks some labels serves only until there is one that has them all."""
    state = ledger.progress.state()
    _change(ledger, state, models={"last": model} | state.models, audit=audit)


def advise_stopping(ledger: Ledger, points: Sequence[Point]) -> None:
    if (state := ledger.progress.state()).settled:
        return
    event = Settled(**_evidence(ledger, state, points))
    _change(ledger, state, settled=event.body())
    ledger.events.emit(event)
    ledger.log_after_commit("settled", round=event.round, labelled=points[-1].labelled)


def stop(ledger: Ledger, project: Project, reason: str, points: Sequence[Point]) -> None:
    state = ledger.progress.state()
    evidence = _evidence(ledger, state, points)
    paths = {which: str(project.model(which)) for which in state.models}
    event = Stop(
        reason=reason,
        message=_stop_message(reason, evidence["labelled"], state.falls),
        pool=ledger.items.pool_size(),
        model=paths.get("last"),
        peak_model=paths.get("peak"),
        **evidence,
    )
    _change(ledger, state, stop=event.body())
    ledger.events.emit(event)
    logged = {
        key: getattr(event, key)
        for key in ("reason", "round", "labelled", "peak_round", "falls", "message")
    }
    ledger.log_after_commit("stop", **logged)


def resume(ledger: Ledger, cause: str) -> None:
    state = ledger.progress.state()
    _change(ledger, state, stop=None, round_wanted=True)
    ledger.events.emit(Resumed(round=state.round, cause=cause))
    ledger.log_after_commit("resumed", cause=cause)


def _change(ledger: Ledger, state: ProjectState, **fields: Any) -> None:
    ledger.progress.save_state(replace(state, **fields))


def _evidence(ledger: Ledger, state: ProjectState, points: Sequence[Point]) -> dict[str, Any]:
    """The fields that the `settled` and `stop` events share."""
    last = points[-1].evidence if points else None
    return {
        "round": state.round,
        "labelled": ledger.labels.count(),
        "confidence": [point.confidence for point in points],
        "comparable_from_round": current_segment(points)[0].round if points else None,
        "peak_round": state.peak_round,
        "falls": state.falls,
        "kappa": last.kappa if last else {},
        "change": last.change if last else {},
        "signals": last.signals if last else {},
        "audit": msgspec.to_builtins(state.audit),
    }


def _stop_message(reason: str, labelled: int, falls: int) -> str:
    labels = "1 label" if labelled == 1 else f"{labelled:,} labels"
    why = _REASONS[reason].format(falls=falls)
    if reason in RAN_OUT:
        return f"Labelling has ended at {labels}: {why}. No stopping rule had been met."
    scope = "This holds for this pool, model and features only."
    return f"Labelling can stop at {labels}: {why}. {scope}"
